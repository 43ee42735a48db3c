"""The ports behind the store, and reading records. `Store` adds the way to write."""

import random
import threading
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from wakeful.errors import Invalid
from wakeful.ports.blobs import BlobMissing, Blobs
from wakeful.ports.clock import Clock
from wakeful.ports.queue import Queue
from wakeful.ports.table import EXPIRES_AT, MAX_SORT_KEY_BYTES, Item, Key, Table
from wakeful.store.blob_cache import BlobCache
from wakeful.store.codec import decode
from wakeful.store.due import Due, as_due
from wakeful.store.record import J, R, Ref, Span

T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next: str | None


def merged(
    pages: Collection[Page[T]], name: Callable[[T], str], limit: int, reverse: bool = False
) -> Page[T]:
    """One page from those that several lists gave for one cursor. `name` gives the cursor of an item."""
    ends = sorted((page.next for page in pages if page.next), reverse=reverse)
    items = sorted((item for page in pages for item in page.items), key=name, reverse=reverse)
    if ends:  # Beyond the first end, one list has not been read.
        items = [item for item in items if (name(item) >= ends[0] if reverse else name(item) <= ends[0])]
    return Page(items[:limit], name(items[limit - 1]) if len(items) > limit else next(iter(ends), None))


class Reader:
    """All that code inside a transaction can do with the store, since it must not begin another."""

    def __init__(
        self,
        table: Table,
        blobs: Blobs,
        queue: Queue,
        clock: Clock,
        retention_days: int = 90,
        chance: random.Random | None = None,
    ) -> None:
        self.table, self.blobs, self.queue, self.clock = table, blobs, queue, clock
        self.cache = BlobCache(blobs)
        self.retention = retention_days * 24 * 3600
        self.chance = chance or random.SystemRandom()
        self._last_tick = 0
        self._ids = threading.Lock()

    def new_id(self, prefix: str) -> str:
        """Ids sort by age, and strictly so within one process. They are no secrets."""
        with self._ids:
            self._last_tick = tick = max(int(self.clock.now() * 1e6), self._last_tick + 1)
        return f"{prefix}_{tick:014x}{self.chance.getrandbits(40):010x}"

    def new_token(self) -> str:
        return f"{self.chance.getrandbits(96):024x}"

    def back_off(self, attempt: int) -> None:
        self.clock.sleep(self.chance.uniform(0, min(0.002 * 2**attempt, 0.25)))

    def get(self, ref: Ref[R]) -> R | None:
        return self.read(ref)[1]

    def due(self, ref: Ref[J]) -> Due[J] | None:
        return as_due(*self.read(ref))

    def read(self, ref: Ref[R]) -> tuple[Item | None, R | None]:
        return self.open(ref.type, _item_at(self.table, ref.key))

    def fetch(self, *refs: Ref[Any]) -> "Fetched":
        return Fetched(self, refs)

    def page(
        self, span: Span[R], after: str | None = None, limit: int = 50, reverse: bool = False
    ) -> Page[R]:
        """Up to `limit` records. `after` is an earlier page's `next`, or a name as `Span.at` takes it."""
        start = span.at(after).key if after else None
        if start and not _is_possible(start):
            raise Invalid("The cursor is not one that this list gave. Start again without it.")
        if not _is_possible(Key(span.pk, span.prefix)):
            return Page([], None)
        items = self.table.query(
            span.pk, span.prefix, after=start.sk if start else None, limit=limit + 1, reverse=reverse
        )
        records = [record for item in items[:limit] if (record := self.open(span.type, item)[1])]
        more = len(items) > limit
        return Page(records, items[limit - 1].key.sk.removeprefix(span.prefix) if more else None)

    def all(self, span: Span[R], after: str | None = None, reverse: bool = False) -> Iterator[R]:
        while True:
            page = self.page(span, after, 500, reverse)
            yield from page.items
            if (after := page.next) is None:
                return

    def open(self, kind: type[R], item: Item | None) -> tuple[Item | None, R | None]:
        if item is None or float(item.attributes.get(EXPIRES_AT, "inf")) <= self.clock.now():
            return item, None
        try:
            return item, decode(kind, item, self.blobs)
        except BlobMissing:
            # A writer replaced the record and removed its blob between our two reads.
            newer = self.table.get(item.key)
            if newer and newer.attributes["rev"] == item.attributes["rev"]:
                if EXPIRES_AT in item.attributes:
                    return item, None  # The retention period was shortened.
                raise
            return self.open(kind, newer)


class Fetched:
    """A few records that were read in one request, in no order. Any other is read when it is asked for."""

    def __init__(self, store: Reader, refs: Collection[Ref[Any]] = ()) -> None:
        keys = [key for key in dict.fromkeys(ref.key for ref in refs) if _is_possible(key)]
        found = store.table.get_many(keys) if keys else {}
        self._store, self._items = store, {key: found.get(key) for key in keys}

    def get(self, ref: Ref[R]) -> R | None:
        return self.read(ref)[1]

    def read(self, ref: Ref[R]) -> tuple[Item | None, R | None]:
        return self._store.open(ref.type, self.item(ref))

    def item(self, ref: Ref[Any]) -> Item | None:
        if (key := ref.key) not in self._items:
            self._items[key] = _item_at(self._store.table, key)
        return self._items[key]


def first_id(prefix: str, instant: float) -> str:
    """Sorts before the ids that `new_id` makes from `instant` on, and after the earlier ones."""
    return f"{prefix}_{min(max(int(instant * 1e6), 0), 16**14 - 1):014x}"


def _item_at(table: Table, key: Key) -> Item | None:
    return table.get(key) if _is_possible(key) else None


def _is_possible(key: Key) -> bool:
    """Keys are often made from what a caller typed, and no record has a key that the table would refuse."""
    try:
        return max(len(key.pk.encode()), len(key.sk.encode())) <= MAX_SORT_KEY_BYTES
    except UnicodeEncodeError:
        return False
