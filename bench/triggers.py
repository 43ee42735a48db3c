"""The requests of a tick and of a delivery.

Fails if a tick's grow with the number of sleeping installs, or if a delivery takes more than three (four with
a blob).
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.support.hooks import receive
from wakeful.manifest.triggers import Trigger
from wakeful.runs.platform import Platform
from wakeful.store.installs import Install
from wakeful.store.tick import tick
from wakeful.store.transaction import Transaction
from wakeful.triggers.sync import sync_triggers
from wakeful.triggers.webhook.endpoints import make_endpoint
from wakeful.triggers.webhook.receiving import HookRequest
from wakeful.wiring.local import local_platform
from wakeful.wiring.settings import Config

SLEEPING = (100, 10_000)
HOUR, USER = 3600, "user_bench"


class MovedClock:
    def __init__(self) -> None:
        self.instant = 1_800_000_000.0  # On the hour.

    def now(self) -> float:
        return self.instant

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Counted:
    """A port. Each call to one is one request to AWS, up to ten rings or a megabyte of results."""

    def __init__(self, port: object, calls: list[str]) -> None:
        self._port, self._calls = port, calls

    def __getattr__(self, name: str) -> Any:
        self._calls.append(name)
        return getattr(self._port, name)


@contextmanager
def fresh() -> Iterator[tuple[Platform, MovedClock]]:
    with TemporaryDirectory() as folder:
        clock = MovedClock()
        yield local_platform(Path(folder), Config({}), clock), clock


def install(platform: Platform, trigger: dict[str, Any], count: int = 1) -> str:
    declared, store = {"t": Trigger.model_validate(trigger)}, platform.store
    for _ in range(count):
        made = Install(id=store.new_id("inst"), user=USER, agent="@bench/agent", release="r", created_at=0)
        store.transact(partial(Transaction.put, record=made))
        sync_triggers(store, made, declared)
    return made.id


def counting(platform: Platform) -> list[str]:
    calls: list[str] = []
    for port in ("table", "blobs", "queue"):
        setattr(platform.store, port, Counted(getattr(platform.store, port), calls))
    return calls


def tick_requests(sleeping: int) -> int:
    with fresh() as (platform, clock):
        install(platform, {"schedule": {"every": "24h"}}, sleeping)
        install(platform, {"schedule": {"every": "hour"}})
        clock.instant += HOUR
        calls = counting(platform)
        assert tick(platform.store).rung == 1
        return len(calls)


def delivery_requests(size: int) -> int:
    with fresh() as (platform, _):
        path = make_endpoint(platform.store, platform.vault, install(platform, {"webhook": {}}), "t")
        calls = counting(platform)
        assert receive(platform, HookRequest(path.removeprefix("/hooks/"), {}, b"x" * size)).status == 202
        return len(calls)


def main() -> bool:
    ticks = [tick_requests(sleeping) for sleeping in SLEEPING]
    small, large = delivery_requests(1000), delivery_requests(100_000)
    for sleeping, requests in zip(SLEEPING, ticks, strict=True):
        print(f"a tick with one slot due and {sleeping:,} sleeping installs: {requests} requests")
    print(f"a delivery of 1 KB: {small} requests; of 100 KB: {large} requests")
    return len(set(ticks)) == 1 and small <= 3 and large <= 4


if __name__ == "__main__":
    sys.exit(not main())
