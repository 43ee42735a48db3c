"""AWS's limits, checked alike on every backend, so that what works on a laptop works in a deployment."""

import re
from collections.abc import Sequence

from wakeful.ports import table
from wakeful.ports.queue import MAX_DELAY, QUEUES, Ring
from wakeful.ports.table import Attributes, Check, Key, Put, Update, Write

_MAX_DIGITS = 38
_MAX_BLOB_KEY_BYTES = 1024
_BLOB_SEGMENT = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,240}")
_NUMERIC = frozenset({table.SHARD, table.RING_AT, table.EXPIRES_AT})


def check_key(key: Key) -> int:
    """Returns the bytes that the key adds to an item."""
    pk, sk = len(key.pk.encode()), len(key.sk.encode())
    if not (0 < pk <= table.MAX_PARTITION_KEY_BYTES and 0 < sk <= table.MAX_SORT_KEY_BYTES):
        raise ValueError(f"A key of {pk} and {sk} bytes is empty or too long.")
    return len("pksk") + pk + sk


def check_item(key: Key, attributes: Attributes) -> int:
    """Returns the item's size as DynamoDB counts it."""
    size = check_key(key)
    for name, value in attributes.items():
        if name in ("", "pk", "sk"):
            raise ValueError(f"An attribute cannot be named {name!r}.")
        size += len(name.encode())
        if isinstance(value, str) and name not in _NUMERIC:
            size += len(value) if value.isascii() else len(value.encode())
        elif type(value) is int and (digits := len(str(abs(value)))) <= _MAX_DIGITS:
            size += (digits + 1) // 2 + 1
        else:
            raise ValueError(f"The attribute {name!r} cannot hold this {type(value).__name__}.")
    if size > table.MAX_ITEM_BYTES:
        raise ValueError(f"An item of {size} bytes is over the limit of {table.MAX_ITEM_BYTES}.")
    return size


def check_writes(writes: Sequence[Write]) -> None:
    if len(writes) > table.MAX_TRANSACTION_ITEMS:
        raise ValueError(f"{len(writes)} writes are over the limit of {table.MAX_TRANSACTION_ITEMS}.")
    if len({write.key for write in writes}) < len(writes):
        raise ValueError("A transaction names one item twice.")
    size = sum(map(_check_write, writes))
    if size > table.MAX_TRANSACTION_BYTES:
        raise ValueError(f"A transaction of {size} bytes is over the limit of {table.MAX_TRANSACTION_BYTES}.")


def _check_write(write: Write) -> int:
    if isinstance(write, Put):
        return check_item(write.key, write.attributes)
    if isinstance(write, Update):
        if not (write.set or write.add) or write.set.keys() & write.add.keys():
            raise ValueError("An update must change at least one attribute, and each only once.")
        return check_item(write.key, {**write.set, **write.add})
    if isinstance(write, Check) and not write.when:
        raise ValueError("A check needs a condition.")
    return check_key(write.key)


def check_query(pk: str, prefix: str, after: str | None) -> None:
    if after is not None and not after.startswith(prefix):
        raise ValueError("`after` must start with the prefix.")
    check_key(Key(pk, after or prefix or "-"))


def check_rings(rings: Sequence[Ring]) -> None:
    for ring in rings:
        if ring.queue not in QUEUES:
            raise ValueError(f"There is no queue {ring.queue!r}.")
        if not 0 <= ring.delay <= MAX_DELAY:
            raise ValueError(f"A delay of {ring.delay} s is outside 0 to {MAX_DELAY}.")


def check_blob_key(key: str) -> str:
    if len(key) > _MAX_BLOB_KEY_BYTES or not all(map(_BLOB_SEGMENT.fullmatch, key.split("/"))):
        raise ValueError(f"{key!r} is not a blob key.")
    return key


def check_blob_prefix(prefix: str) -> str:
    if not prefix.endswith("/"):
        raise ValueError(f"The prefix {prefix!r} must end with a slash.")
    check_blob_key(prefix[:-1])
    return prefix
