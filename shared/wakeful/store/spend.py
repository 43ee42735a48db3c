"""What each user has spent in a month (UTC), by install and day.

These counters are shared by concurrent runs, so they are added to outside any transaction.
"""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from wakeful.errors import Unavailable
from wakeful.ports.table import Delete, Key, Update
from wakeful.store.store import Store
from wakeful.store.transaction import SENDS

_UNITS = 10**9  # Spend is counted in whole units, this many to the dollar.


@dataclass(frozen=True)
class DaySpend:
    day: str
    install: str
    usd: float


def month_of(instant: float) -> str:
    return f"{datetime.fromtimestamp(instant, UTC):%Y-%m}"


def add_spend(store: Store, user: str, install: str, usd: float) -> None:
    if not (units := math.ceil(round(usd * _UNITS, 3))):
        return
    now = store.clock.now()
    day = f"day{datetime.fromtimestamp(now, UTC):%d}"
    update = Update(_key(user, month_of(now), install), {"format": 1}, add={"total": units, day: units})
    for attempt in range(SENDS):
        try:
            store.table.update(update)
            return
        except Unavailable:
            # After an unknown outcome this may count a call twice. For a cap, that is the safe error.
            if attempt == SENDS - 1:
                raise
            store.back_off(attempt)


def spent(store: Store, user: str, install: str | None = None) -> float:
    """Dollars so far this month, by one install or by all."""
    key = _key(user, month_of(store.clock.now()), install or "")
    items = filter(None, [store.table.get(key)]) if install else store.table.query(*key)
    return sum(int(item.attributes["total"]) for item in items) / _UNITS


def spend_by_day(store: Store, user: str, month: str = "") -> list[DaySpend]:
    """For one month, such as `2027-01`, or for all."""
    days = []
    for item in store.table.query(f"spend#{user}", month):
        of_month, _, install = item.key.sk.partition("#")
        days += [
            DaySpend(f"{of_month}-{name[3:]}", install, int(units) / _UNITS)
            for name, units in item.attributes.items()
            if name.startswith("day")
        ]
    return sorted(days, key=lambda spend: (spend.day, spend.install))


def forget_spend(store: Store, user: str) -> None:
    for item in store.table.query(f"spend#{user}"):
        store.table.write([Delete(item.key)])


def _key(user: str, month: str, install: str) -> Key:
    return Key(f"spend#{user}", f"{month}#{install}")
