"""Counting what may happen only so often in an hour."""

import math

from wakeful.errors import TooFrequent
from wakeful.store.record import Expiring
from wakeful.store.transaction import Transaction

HOUR = 3600


class Meter(Expiring):
    key_format = "meter#{name}", "meter"
    name: str
    count: int = 0


def count(tx: Transaction, name: str, most: int, complaint: str) -> None:
    """Counts one event. The hour starts at the first event, not on the clock's hour."""
    fresh = Meter(name=name, expires_at=tx.now + HOUR)
    meter = tx.get(fresh.ref) or fresh
    if meter.count >= most:
        wait = max(math.ceil((meter.expires_at or 0) - tx.now), 1)
        raise TooFrequent(f"{complaint} Try again in {math.ceil(wait / 60)} min.", retry_after=wait)
    tx.put(meter.but(count=meter.count + 1))


def move_count(tx: Transaction, source: str, target: str) -> None:
    """Carries what one meter has counted this hour over to another. The higher of the two counts stays."""
    if meter := tx.get(Meter.at(source)):
        tx.delete(meter.ref)
        if (other := tx.get(Meter.at(target))) is None or other.count < meter.count:
            tx.put(meter.but(name=target))
