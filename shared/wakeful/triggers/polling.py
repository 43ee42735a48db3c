"""What the kinds that poll have in common: the due row, counting failures, and starting the wake."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

from wakeful.errors import NotFound, Refused
from wakeful.net import Net
from wakeful.store.due import Claim
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.triggers import InstalledTrigger, Occurrence, Outcome, Poll
from wakeful.triggers import failures, planning
from wakeful.triggers.kind import D, Kind, kind_of
from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.wakes import Wake, record, start_wake

log = logging.getLogger(__name__)
Permit = Callable[[str], bool] | None  # Says whether a URL may be read. None allows every public one.
MAX_DEATHS = 2


class Overtaken(Refused):
    """The trigger was changed, or polled by another worker, while this poll was reading."""

    def __init__(self) -> None:
        super().__init__("This trigger was changed or read while the page was loading. Try again.")


@dataclass(frozen=True)
class Look:
    """What one poll found. All but `wake` and `save` goes into the trigger's history."""

    outcome: Outcome
    detail: str
    wake: Wake | None = None
    match: str | None = None
    number: float | None = None
    save: Callable[[Transaction], None] = lambda _: None  # Stores what the next poll must know.


class PolledKind(Kind[D], ABC):
    @abstractmethod
    def interval(self, installed: InstalledTrigger) -> float:
        """The seconds between two polls."""

    @abstractmethod
    def look(self, store: Store, net: Net, installed: InstalledTrigger, permit: Permit) -> Look:
        """Reads the outside, on the watch queue and in no transaction."""

    def start(self, tx: Transaction, installed: InstalledTrigger) -> None:
        tx.plan(installed.job(Poll))

    def stop(self, tx: Transaction, installed: InstalledTrigger) -> None:
        tx.delete(Poll.at(installed.id))

    def next_times(
        self, store: Store, installed: InstalledTrigger, user_zone: str, count: int
    ) -> list[float]:
        due = store.due(Poll.at(installed.id))
        return [store.clock.now() if due.leased else due.at] if due else []


def take_poll(
    store: Store,
    net: Net,
    settings: TriggerSettings,
    claim: Claim[Poll],
    permit_for: Callable[[InstalledTrigger], Permit],
) -> None:
    def begin(tx: Transaction) -> InstalledTrigger | None:
        installed = planning.current(tx, claim.job)
        if installed and installed.live:
            return installed
        tx.finish(claim)
        return None

    def again(tx: Transaction) -> None:
        tx.finish(claim)
        tx.plan(claim.job)

    if installed := store.transact(begin):
        try:
            poll(store, net, settings, installed, permit_for(installed), claim)
        except (Overtaken, NotFound):
            store.transact(again)


def poll(
    store: Store,
    net: Net,
    settings: TriggerSettings,
    installed: InstalledTrigger,
    permit: Permit,
    claim: Claim[Poll] | None = None,
) -> Occurrence:
    """Without a claim it is a poll by hand, which counts like any other and does not move the next one."""
    kind = cast(PolledKind[Any], kind_of(installed))
    if claim and claim.lapses >= MAX_DEATHS:
        look = Look("failed", "Reading the page took more time or memory than a worker has.")
    else:
        look = kind.look(store, net, installed, permit)
    wake = look.wake
    if wake and claim is None:
        wake = replace(wake, cause={**wake.cause, "by": "hand"})

    def change(tx: Transaction) -> Occurrence:
        now = planning.reread(tx, installed)
        if now.trigger.definition != installed.trigger.definition:
            raise Overtaken
        if claim:
            tx.finish(claim)
            tx.plan(claim.job, tx.now + kind.interval(now))
        look.save(tx)
        if look.outcome == "failed":
            failures.poll_failed(tx, now, look.detail)
        else:
            planning.save(tx, now.but(failed_polls=0))
        run_id = start_wake(tx, settings, now, wake).id if wake else None
        return record(
            tx, now.id, look.outcome, look.detail, run_id=run_id, match=look.match, number=look.number
        )

    occurrence = store.transact(change)
    about = {"install": installed.install, "trigger": installed.name, "outcome": occurrence.outcome}
    log.info("A watch looked.", extra=about | ({"run_id": occurrence.run_id} if occurrence.run_id else {}))
    return occurrence
