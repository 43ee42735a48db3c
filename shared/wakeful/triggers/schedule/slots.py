"""A schedule's slot has come."""

from collections import deque
from datetime import datetime
from itertools import chain, takewhile

from wakeful.manifest.zones import zone
from wakeful.ports.clock import iso
from wakeful.store.due import Claim
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.triggers import InstalledTrigger, Slot
from wakeful.triggers import planning
from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.wakes import Wake, has_room, record, start_wake

LISTED_MISSES = 48  # Earlier ones share one line, so that any outage fits one transaction.
_MISSED = "Wakeful was not running, and a later slot ran in its place."


def take_slot(store: Store, settings: TriggerSettings, claim: Claim[Slot]) -> None:
    """Starts the wake and plans the next slot in one transaction, so a slot is neither lost nor doubled."""
    job, run_id = claim.job, store.new_id("run")

    def change(tx: Transaction) -> None:
        tx.finish(claim)
        installed = planning.current(tx, job.install, job.name, job.trigger_id)
        if installed is None or not installed.live:
            return
        instant, missed = _catch_up(tx, installed, job.instant)
        if has_room(tx, installed):
            cause = {"slot": iso(instant), "missed": str(missed)}
            start_wake(tx, settings, installed, Wake(run_id, _why(tx, installed, instant, missed), cause))
            record(tx, installed.id, "woke", "The slot ran.", at=instant, run_id=run_id)
        else:
            record(tx, installed.id, "skipped", "The wake before it had not finished.", at=instant)
        planning.plan_slot(tx, installed)

    store.transact(change)


def _catch_up(tx: Transaction, installed: InstalledTrigger, planned: float) -> tuple[float, int]:
    """Gives the latest slot that has come, and how many before it were missed."""
    assert installed.trigger.schedule
    later = installed.trigger.schedule.slots(
        planned, anchor=installed.anchor, user_zone=planning.user_zone(tx, installed)
    )
    come = chain([planned], takewhile(lambda instant: instant <= tx.now, later))
    *listed, (missed, latest) = deque(enumerate(come), LISTED_MISSES + 1)
    if earlier := missed - len(listed):
        record(tx, installed.id, "missed", _MISSED, at=planned, count=earlier)
    for _, instant in listed:
        record(tx, installed.id, "missed", _MISSED, at=instant)
    return latest, missed


def _why(tx: Transaction, installed: InstalledTrigger, instant: float, missed: int) -> str:
    schedule = installed.trigger.schedule
    assert schedule
    place = schedule.zone_for(planning.user_zone(tx, installed))
    when = f"{datetime.fromtimestamp(instant, zone(place)):%A %Y-%m-%d %H:%M} {place}"
    why = f"It is a schedule, {schedule.describe()}, and this wake is for {when}."
    return f"{why} Earlier slots that were missed and will not run: {missed:,}." if missed else why
