"""`expect` in wakeful.json: how often a trigger must do its job."""

from pydantic import Field, field_validator

from wakeful.manifest.reading.duration import Duration, format_duration
from wakeful.manifest.reading.written import Written

LEAST_GRACE = 5 * 60
MOST_GRACE = 2 * 3600  # Covers a change of the clocks together with a model's outage.


class Expectation(Written):
    """The installer is notified when the trigger has not done its job for this long."""

    every: Duration = Field(description='The longest time between two successes, such as "168h".')
    call: str | None = Field(None, description="A function that a wake must call, in place of succeeding.")
    grace: Duration | None = Field(None, description="How late it may be. A tenth of every, within 5m to 2h.")

    @field_validator("every")
    @classmethod
    def _every(cls, seconds: float) -> float:
        if seconds < 60:
            raise ValueError('This is too short. The shortest is "1m".')
        return seconds

    @property
    def overdue_after(self) -> float:
        usual = min(max(self.every / 10, LEAST_GRACE), MOST_GRACE)
        return self.every + (usual if self.grace is None else self.grace)

    def describe(self) -> str:
        """Such as `succeed at least every 168h`."""
        return (
            f"{f'call {self.call}' if self.call else 'succeed'} at least every {format_duration(self.every)}"
        )
