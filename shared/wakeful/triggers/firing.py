"""Firing a schedule or a webhook by hand. It works while off or paused, so a mend can be tried."""

import logging
from collections.abc import Mapping, Sequence

from wakeful.errors import NotFound, TooFrequent
from wakeful.ports.clock import iso
from wakeful.store.lanes import Lane
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.triggers import InstalledTrigger, Occurrence
from wakeful.triggers import planning
from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.wakes import Wake, record, start_wake
from wakeful.triggers.webhook.bundles import bundle
from wakeful.triggers.webhook.payloads import read_body
from wakeful.triggers.webhook.receiving import as_payload

log = logging.getLogger(__name__)
MAX_QUEUED = 20
Sent = tuple[bytes, Mapping[str, str]]  # A body, and its headers with their names in lower case.


def fire_now(
    store: Store, settings: TriggerSettings, installed: InstalledTrigger, deliveries: Sequence[Sent]
) -> Occurrence:
    """No window is waited out, but the wake still queues behind those of its trigger."""
    if schedule := installed.trigger.schedule:
        why = f"It is a schedule, {schedule.describe()}, and was fired by hand."
        wake = Wake(store.new_id("run"), why, {"slot": iso(store.clock.now()), "missed": "0", "by": "hand"})
    else:
        sent = deliveries or [(b"", {})]
        payloads = [as_payload(store, read_body(raw, headers), headers) for raw, headers in sent]
        wake = bundle(store, payloads, by_hand=True)

    def change(tx: Transaction) -> Occurrence:
        if (now := planning.current(tx, installed.install, installed.name, installed.id)) is None:
            raise NotFound(f"The trigger {installed.name} has just been removed.")
        if (lane := tx.get(Lane.at(now.id))) and lane.waiting >= MAX_QUEUED:
            raise TooFrequent(f"{MAX_QUEUED} wakes of this trigger already wait their turn.", retry_after=30)
        start_wake(tx, settings, now, wake)
        return record(tx, now.id, "woke", "Fired by hand.", run_id=wake.run_id)

    occurrence = store.transact(change)
    log.info("A trigger was fired by hand.", extra={"run_id": wake.run_id, "trigger": installed.name})
    return occurrence
