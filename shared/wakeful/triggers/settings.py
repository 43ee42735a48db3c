"""What an operator can set for triggers."""

from pydantic import Field

from wakeful.ports.data import Data


class TriggerSettings(Data):
    webhook_per_minute: int = Field(6000, ge=1)  # For each URL.
    wakes_per_user: int = Field(8, ge=1, le=1000)  # Running at the same time.
    own_triggers: int = Field(20, ge=0, le=1000)  # How many an installed agent may make for itself.
