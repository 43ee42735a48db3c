"""What is stored, and how it is addressed."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

from wakeful.ports.data import Data
from wakeful.ports.queue import QueueName
from wakeful.ports.table import Key

R = TypeVar("R", bound="Record")
J = TypeVar("J", bound="Job")


@dataclass(frozen=True)
class Ref(Generic[R]):
    """The address of one record."""

    type: type[R]
    pk: str
    sk: str

    @property
    def key(self) -> Key:
        return Key(self.pk, self.sk)


@dataclass(frozen=True)
class Span(Generic[R]):
    """Records of one type that can be listed in order."""

    type: type[R]
    pk: str
    prefix: str

    def at(self, name: str) -> Ref[R]:
        return Ref(self.type, self.pk, self.prefix + name)


class Record(Data):
    """A field with a default can be added freely. For other changes, raise `format` and extend `upgrade`."""

    format: ClassVar[int] = 1

    @property
    @abstractmethod
    def ref(self) -> Ref[Any]: ...

    def expiry(self) -> float | None:
        """When the record stops being readable. A large record must expire within the retention period."""
        return None

    @classmethod
    def upgrade(cls, data: dict[str, Any], stored_format: int) -> dict[str, Any]:
        return data

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Expiring(Record):
    expires_at: float | None = None

    def expiry(self) -> float | None:
        return self.expires_at


class Job(Record):
    """Pending work: a due row. `kind` is stored, and tells `runs.jobs` which use case takes it."""

    kind: ClassVar[str]
    lease_seconds: ClassVar[int] = 60

    def queue(self) -> QueueName:
        return "dispatch"
