"""What is stored, and how it is addressed."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Generic, Self, TypeVar

from wakeful.ports.data import Data
from wakeful.ports.queue import QueueName
from wakeful.ports.table import Key

R = TypeVar("R", bound="BaseRecord")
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


class BaseRecord(Data):
    """A field with a default can be added freely. For other changes, raise `format` and extend `upgrade`."""

    format: ClassVar[int] = 1
    # Stored without the fields that have their defaults, since each kilobyte of an item is paid for.
    # A union is told apart by a field that has a default, so a record that holds one cannot simply set this.
    sparse: ClassVar[bool] = False
    # Read far more often than it is written, so a worker keeps the parsed record while its JSON is the same.
    # All threads then share that object, so its dictionaries and lists must never be changed in place.
    read_mostly: ClassVar[bool] = False
    key_format: ClassVar[tuple[str, str]]  # The partition key and the sort key, with fields in braces.

    @classmethod
    def of(cls, *values: str) -> Span[Self]:
        """All records whose keys begin with these values."""
        pk, sk, in_pk, _ = _formats(cls.key_format)
        prefix = "{}".join(sk.split("{}")[: len(values) - in_pk + 1])
        return Span(cls, pk.format(*values), prefix.format(*values[in_pk:]))

    @property
    def ref(self) -> Ref[Self]:
        pk, sk = self.key_format
        return Ref(type(self), pk.replace("{", "{0.").format(self), sk.replace("{", "{0.").format(self))

    def stored_json(self) -> bytes:
        return self.model_dump_json(by_alias=True, exclude_defaults=self.sparse).encode()

    def expiry(self) -> float | None:
        """When the record stops being readable. A large record must expire within the retention period."""
        return None

    def vault_contexts(self) -> list[str]:
        """The contexts of its sealed values, which a backup needs in order to move them to another vault.

        A record whose values share one context need only have the property `vault_context`.
        """
        return [self.vault_context] if hasattr(self, "vault_context") else []

    @classmethod
    def upgrade(cls, data: dict[str, Any], stored_format: int) -> dict[str, Any]:
        return data

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Record(BaseRecord):
    @classmethod
    def at(cls, *values: str) -> Ref[Self]:
        """The address of the record that has these values for the fields in `key_format`, in their order."""
        pk, sk, in_pk, in_all = _formats(cls.key_format)
        if len(values) != in_all:
            raise TypeError(f"The key of a {cls.__name__} is {cls.key_format}.")
        return Ref(cls, pk.format(*values), sk.format(*values[in_pk:]))


class Timed(BaseRecord):
    """A line in a history. It is not a `Record`, because its field `at` would hide the method `Record.at`."""

    at: float
    expires_at: float | None = None

    def expiry(self) -> float | None:
        return self.expires_at


class Expiring(Record):
    expires_at: float | None = None

    def expiry(self) -> float | None:
        return self.expires_at


class Job(Record):
    """Pending work: a due row. `kind` is stored, and tells `runs.jobs` which use case takes it."""

    kind: ClassVar[str]
    # 0 for a job that two workers may safely begin, since all it does is commit transactions. Its claim
    # writes nothing, and the first worker to finish it wins.
    lease_seconds: ClassVar[int] = 60
    punctual: ClassVar[bool] = True  # False if it may be as late as the tick is, which saves a write.

    def queue(self) -> QueueName:
        return "dispatch"


@cache
def _formats(key_format: tuple[str, str]) -> tuple[str, str, int, int]:
    """Both keys with `{}` for each field, then how many fields the partition key has, and how many in all."""
    pk, sk = (re.sub(r"\{.*?\}", "{}", key) for key in key_format)
    return pk, sk, pk.count("{}"), (pk + sk).count("{}")
