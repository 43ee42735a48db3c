"""Firing a trigger by hand. It works while the trigger is off or paused, so that a fix can be tried."""

import logging
from dataclasses import replace

from wakeful.errors import TooFrequent
from wakeful.store.lanes import Lane
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.triggers import InstalledTrigger, Occurrence
from wakeful.triggers import planning
from wakeful.triggers.kind import Sent, kind_of
from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.wakes import lane_of, record, start_wake

log = logging.getLogger(__name__)
MAX_QUEUED = 20


def fire_now(
    store: Store,
    settings: TriggerSettings,
    installed: InstalledTrigger,
    sent: Sent | None = None,
    dry_run: bool = False,
) -> Occurrence:
    """No window is waited out, but the wake still queues behind those of its trigger."""
    wake = replace(kind_of(installed).manual_wake(store, installed, sent), dry_run=dry_run)

    def change(tx: Transaction) -> Occurrence:
        now = planning.reread(tx, installed)
        if (lane := tx.get(Lane.at(lane_of(now, dry_run)))) and lane.waiting >= MAX_QUEUED:
            raise TooFrequent(f"{MAX_QUEUED} wakes of this trigger already wait their turn.", retry_after=30)
        start_wake(tx, settings, now, wake)
        return record(tx, now.id, "woke", "Fired by hand.", run_id=wake.run_id, dry_run=dry_run)

    occurrence = store.transact(change)
    log.info("A trigger was fired by hand.", extra={"run_id": wake.run_id, "trigger": installed.name})
    return occurrence
