"""Turning stored deliveries into wakes.

A delivery becomes part of a run only once its trigger has room for that run. So a backlog is a queue of
deliveries, which a pause keeps and a removal drops, and not a queue of runs that would all have to fail.

Two jobs do the work: `take_delivery` plans the trigger's closer, and `close_windows` is that closer.
"""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import islice, takewhile
from typing import cast

from wakeful.store.deliveries import Closer, Delivery, Payload, Sealed, drop
from wakeful.store.due import Claim
from wakeful.store.store import DAY, Store
from wakeful.store.transaction import Transaction
from wakeful.store.triggers import InstalledTrigger
from wakeful.triggers import planning
from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.wakes import has_room, record, start_wake
from wakeful.triggers.webhook.bundles import bundle
from wakeful.triggers.webhook.definition import Webhook

log = logging.getLogger(__name__)
KEPT_DAYS = 7
MAX_PER_WAKE = 10_000
CHUNK = 35  # Each takes two of a transaction's 100 items, and a new run takes most of the rest.
ROOM_SECONDS = 300  # Between checks for room. A wake that settles plans the closer sooner.


def kept_seconds(store: Store) -> float:
    """How long a delivery waits for a trigger that is paused or switched off."""
    return min(KEPT_DAYS * DAY, store.retention)


def take_delivery(store: Store, claim: Claim[Delivery]) -> None:
    """Makes sure that the closer will see this delivery."""
    job, payload = claim.job, claim.job.payload
    kept_until = payload.received_at + kept_seconds(store)

    def change(tx: Transaction) -> None:
        tx.finish(claim)
        installed = planning.current(tx, job)
        if installed is None:
            drop(tx, job)
        elif tx.now >= (payload.received_at + store.retention if installed.live else kept_until):
            drop(tx, job)
            _record(tx, job, None)
        elif installed.live and not _closer_will_see(tx, installed, payload):
            tx.plan(job, tx.now + 1)  # Try again once the closer has finished.
        else:
            tx.plan(job, kept_until if tx.now < kept_until else tx.now + DAY)

    store.transact(change)


def _closer_will_see(tx: Transaction, installed: InstalledTrigger, payload: Payload) -> bool:
    """Plans the closer if there is none. A planned closer is left alone: it waits for an earlier window."""
    if due := tx.due(Closer.at(installed.id)):
        return not due.leased  # A running closer may already have listed the deliveries.
    schedule_window_close(tx, installed, _window_end(installed, payload))
    return True


def schedule_window_close(tx: Transaction, installed: InstalledTrigger, at: float) -> None:
    """Plans the closer for `at` or earlier. Skipped while it runs: it rereads the trigger before it ends."""
    due, at = tx.due(Closer.at(installed.id)), max(at, tx.now)
    if due is None or (not due.leased and due.at > at):
        tx.plan(installed.job(Closer), at)


def close_windows(store: Store, settings: TriggerSettings, claim: Claim[Closer]) -> None:
    """Starts a wake for each window that has closed, oldest first, for as long as there is room."""
    while True:
        _finish_last_wake(store, claim)
        installed = store.transact(partial(_ready_to_wake, claim))
        if installed is None:
            return
        _wake_for_oldest_window(store, settings, claim, installed)


def _ready_to_wake(claim: Claim[Closer], tx: Transaction) -> InstalledTrigger | None:
    """Returns the trigger if a wake can start now. Otherwise ends the closer, or plans it for later."""
    job = claim.job
    installed = planning.current(tx, job)
    first = tx.store.page(Delivery.of(job.trigger_id), limit=1).items
    if installed is None or not installed.live or not first:
        tx.finish(claim)
    elif (closes := _window_end(installed, first[0].payload)) > tx.now:
        tx.finish(claim)
        tx.plan(job, closes)
    elif not has_room(tx, installed):
        tx.finish(claim)
        tx.plan(job, tx.now + ROOM_SECONDS)
    else:
        tx.hold(claim)
        return installed
    return None


def _wake_for_oldest_window(
    store: Store, settings: TriggerSettings, claim: Claim[Closer], installed: InstalledTrigger
) -> None:
    if not (window := _oldest_window(store, installed)):
        return
    wake = bundle(store, [delivery.payload for delivery in window])
    ids = tuple(delivery.payload.id for delivery in window)

    def change(tx: Transaction) -> bool:
        tx.hold(claim)
        now = planning.current(tx, claim.job)
        if now is None or not now.live:
            return False
        start_wake(tx, settings, now, wake)
        _assign(tx, window[:CHUNK], wake.run_id)
        if ids[CHUNK:]:
            tx.put(Sealed(trigger_id=installed.id, run_id=wake.run_id, deliveries=ids[CHUNK:]))
        return True

    if store.transact(change):
        for start in range(0, len(ids), 1000):
            about = {"run_id": wake.run_id, "delivery_ids": ids[start : start + 1000]}
            log.info("Deliveries woke an agent.", extra=about)


def _oldest_window(store: Store, installed: InstalledTrigger) -> list[Delivery]:
    span = Delivery.of(installed.id)
    first = store.page(span, limit=1).items
    if not first or (closes := _window_end(installed, first[0].payload)) == first[0].payload.received_at:
        return first
    rest = takewhile(lambda d: d.payload.received_at < closes, store.all(span, first[0].payload.id))
    return [*first, *islice(rest, MAX_PER_WAKE - 1)]


def _finish_last_wake(store: Store, claim: Claim[Closer]) -> None:
    """Deletes the deliveries that the last wake holds but that did not fit into its transaction."""
    if (sealed := store.get(Sealed.at(claim.job.trigger_id))) is None:
        return

    def assign(chunk: Sequence[Delivery], tx: Transaction) -> None:
        tx.hold(claim)
        _assign(tx, chunk, sealed.run_id)

    def end(tx: Transaction) -> None:
        tx.hold(claim)
        if tx.get(sealed.ref):
            tx.delete(sealed.ref)

    ids, stored = set(sealed.deliveries), store.all(Delivery.of(sealed.trigger_id))
    left = (
        d for d in takewhile(lambda d: d.payload.id <= sealed.deliveries[-1], stored) if d.payload.id in ids
    )
    while chunk := list(islice(left, CHUNK)):
        store.transact(partial(assign, chunk))
    store.transact(end)


def _assign(tx: Transaction, deliveries: Sequence[Delivery], run_id: str) -> None:
    for delivery in deliveries:
        tx.delete(delivery.ref)
        _record(tx, delivery, run_id)


def _record(tx: Transaction, delivery: Delivery, run_id: str | None) -> None:
    payload = delivery.payload
    detail, about = describe(payload), {"id": payload.id, "at": payload.received_at}
    if run_id:
        record(tx, delivery.trigger_id, "woke", detail, run_id=run_id, **about)
    else:
        record(tx, delivery.trigger_id, "dropped", f"{detail} It waited for longer than it is kept.", **about)


def describe(payload: Payload) -> str:
    events = [value for name, value in payload.headers.items() if name != "x-github-delivery"]
    return f"{payload.size:,} bytes of {payload.media_type}{f' ({events[0]})' if events else ''}."


def _window_end(installed: InstalledTrigger, first: Payload) -> float:
    return first.received_at + cast(Webhook, installed.trigger.definition).coalesce_seconds
