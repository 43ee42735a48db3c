"""The table in dictionaries, for simulations. It passes the same tests as the real ones, in less time."""

import threading
from collections import defaultdict

from wakeful.backends.limits import check_item, check_key, check_query, check_writes
from wakeful.ports.table import INDEXED, RING_AT, SHARD, ConditionFailed, Delete, Item, Put, Update


class MemoryTable:
    has_snapshots = True

    def __init__(self):
        self._items = {}
        self._partitions = defaultdict(dict)  # The same items, by partition key and sort key.
        self._shards = defaultdict(dict)  # The ring index.
        self._lock = threading.Lock()

    def get(self, key):
        if (item := self._items.get(key)) is None:
            check_key(key)
        return item

    def get_many(self, keys):
        return {key: item for key in keys if (item := self.get(key))}

    def query(self, pk, prefix="", *, after=None, limit=None, reverse=False):
        check_query(pk, prefix, after)
        with self._lock:
            partition = self._partitions[pk]
            names = sorted((sk for sk in partition if sk.startswith(prefix)), reverse=reverse)
            if after:
                names = [sk for sk in names if (sk < after if reverse else sk > after)]
            return [partition[sk] for sk in names[:limit]]

    def scan(self, after, limit):
        return [item for item in self.dump() if not after or item.key > after][:limit]

    def dump(self):
        with self._lock:
            return iter(sorted(self._items.values()))

    def ringing(self, shard, until, limit):
        with self._lock:
            rows = [row for row in self._shards[shard].values() if row.attributes[RING_AT] <= until]
        return sorted(rows, key=lambda row: row.attributes[RING_AT])[:limit]

    def write(self, writes):
        self._apply(writes)

    def update(self, update):
        return self._apply([update])[0]

    def close(self):
        """Frees the items at once, which the garbage collector would do slowly."""
        self.__init__()

    def _apply(self, writes):
        check_writes(writes)
        with self._lock:
            if failed := [write.key for write in writes if write.when and not self._allows(write)]:
                raise ConditionFailed(failed)
            items = [self._item_after(write) for write in writes if isinstance(write, (Put, Update))]
            for write in writes:
                if isinstance(write, Delete):
                    self._remove(write.key)
            for item in items:
                self._store(item)
            return items

    def _attributes(self, key):
        return item.attributes if (item := self._items.get(key)) else {}

    def _allows(self, write):
        stored = self._attributes(write.key)
        return {name: stored.get(name) for name in write.when} == write.when

    def _item_after(self, write):
        if isinstance(write, Put):
            return Item(write.key, dict(write.attributes))
        stored = self._attributes(write.key)
        if any(isinstance(stored.get(name), str) for name in write.add):
            raise ValueError("The attribute is not a number.")
        sums = {name: stored.get(name, 0) + amount for name, amount in write.add.items()}
        item = Item(write.key, {**stored, **write.set, **sums})
        check_item(*item)
        return item

    def _store(self, item):
        key, attributes = item
        if SHARD in attributes and RING_AT in attributes:
            indexed = {name: attributes[name] for name in INDEXED if name in attributes}
            self._shards[attributes[SHARD]][key] = Item(key, indexed)
        else:
            self._unindex(key)
        self._items[key] = self._partitions[key.pk][key.sk] = item

    def _remove(self, key):
        self._unindex(key)
        self._items.pop(key, None)
        self._partitions[key.pk].pop(key.sk, None)

    def _unindex(self, key):
        self._shards[self._attributes(key).get(SHARD)].pop(key, None)
