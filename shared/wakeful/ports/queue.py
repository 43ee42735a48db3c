"""Queue messages. A ring only names a due row in the table, so it may be lost, doubled, early or late."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from wakeful.ports.table import Key

QueueName = Literal["dispatch", "watch", "chat", "wake", "jobs"]
QUEUES: tuple[QueueName, ...] = ("dispatch", "watch", "chat", "wake", "jobs")
MAX_DELAY = 900


@dataclass(frozen=True)
class Ring:
    queue: QueueName
    key: Key
    delay: int = 0


class Queue(Protocol):
    def ring(self, rings: Sequence[Ring]) -> None:
        """Raises Unavailable if any was not taken, and ValueError for a delay outside 0 to `MAX_DELAY`."""
