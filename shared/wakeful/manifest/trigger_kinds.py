"""The kinds of trigger, and what each must tell the code that only reads a manifest.

A kind is a folder of `wakeful.triggers`. Its `definition.py` holds its model, which imports nothing above
`manifest` so that `wakeful validate` stays quick. Its `kind.py` holds what it does once it is installed.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal

from wakeful.kinds import Kinds
from wakeful.manifest.reading.written import Fault, Written
from wakeful.remedies import Remedy


@dataclass(frozen=True)
class Words:
    """What the console, the CLI and notifications say about a kind."""

    icon: str = "schedule"  # One of the console's icons.
    fire: str = "Run now"  # The button that fires the trigger by hand.
    turn: str = "wake"  # What happens at each of its times, as in "Next wake in 5 minutes".
    paused: str = ""  # What a pause means for this kind, beyond the absence of wakes.
    setup: Remedy | None = None  # What the installer has yet to do. Its subject becomes "INSTALL TRIGGER".


class Definition(Written):
    """What stands under a kind's key in a trigger."""

    words: ClassVar[Words] = Words()
    # The outside data that it wakes for, which a test or a person firing it by hand can supply.
    takes: ClassVar[Literal["deliveries", "pages"] | None] = None

    @abstractmethod
    def describe(self) -> str:
        """When it wakes the agent, such as `on each delivery`."""

    @property
    def concurrent_wakes(self) -> int:
        return 1

    def doubts(self) -> Iterator[Fault]:
        """What is legal, but probably not what the author meant."""
        return iter(())

    def urls(self) -> list[str]:
        """What it reads by itself. An update that adds a host needs the installer's consent."""
        return []

    def preview(self, after: float, user_zone: str) -> Iterator[datetime]:
        """When it would fire if it were switched on at `after`, as far as the definition alone can say."""
        return iter(())


DEFINITIONS = Kinds[type[Definition]](
    {
        "schedule": "wakeful.triggers.schedule.definition:Schedule",
        "webhook": "wakeful.triggers.webhook.definition:Webhook",
        "watch": "wakeful.triggers.watch.definition:Watch",
    }
)
