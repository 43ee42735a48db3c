"""Deleting blobs that no record owns: a mark and sweep over the whole table.

A blob is written before the record that points at it, so a killed worker can leave the blob behind. So can
a record that expires. The mark reads items as plain text, so it also covers kinds of record added later.
"""

import re
from contextlib import suppress
from itertools import islice

from wakeful.ports.blobs import TRANSFER, BlobMissing
from wakeful.ports.table import ConditionFailed, Item, Key, Update
from wakeful.store import due
from wakeful.store.codec import blob_of, encode
from wakeful.store.due import Claim
from wakeful.store.record import Job
from wakeful.store.store import DAY, Store
from wakeful.store.transaction import Transaction

EVERY_SECONDS = 7 * DAY
MIN_AGE_SECONDS = DAY  # A younger blob may be waiting for its record.
SECOND_SCAN_SECONDS = 3600
WORK_SECONDS = 15
MAX_SUSPECTS = 200_000  # A store with more blobs is checked in several rounds.
PAGE = 500
_BLOB_ID = re.compile(r"/([0-9a-f]{24})\b")  # Every key that Wakeful makes ends in a `Store.new_token`.


class CollectOrphans(Job):
    kind = "store.orphans"
    key_format = "orphans", "due"
    lease_seconds = 120

    suspects: tuple[str, ...] = ()  # Blobs that no record seen so far points at.
    listed_to: str | None = ""  # The last blob of this round. None once all have been listed.
    scanned_to: Key | None = None
    scans: int = 0  # Finished scans of this round.


def schedule_collection(store: Store) -> None:
    """Plans the next collection unless there is one. It is an update, the only write the tick's role has."""
    job, now = CollectOrphans(), store.clock.now()
    row = encode(job, store.new_token(), store.blobs) | due.planned(job, now + EVERY_SECONDS, now)
    with suppress(ConditionFailed):
        store.table.update(Update(job.ref.key, row, when={"rev": None}))


def collect_orphans(store: Store, claim: Claim[CollectOrphans]) -> None:
    """Takes one short step, and plans the next."""
    job, until, wait = claim.job, store.clock.now() + WORK_SECONDS, 0
    if not job.suspects:
        job = _list_suspects(store, job.listed_to or "")
    elif job.scans < 2:
        job = _scan(store, job, until)
        # A blob can pass from one record to another behind the scan, so a second scan must agree.
        wait = SECOND_SCAN_SECONDS if job.suspects and job.scans > claim.job.scans == 0 else 0
    else:
        for blob in job.suspects[:PAGE]:
            store.blobs.delete(blob)
        job = job.but(suspects=job.suspects[PAGE:])

    def change(tx: Transaction) -> None:
        tx.finish(claim)
        if job.suspects or job.listed_to is not None:
            tx.plan(job, tx.now + wait)

    store.transact(change)


def _list_suspects(store: Store, after: str) -> CollectOrphans:
    old = list(islice(store.blobs.written_before(store.clock.now() - MIN_AGE_SECONDS, after), MAX_SUSPECTS))
    suspects = tuple(blob for blob in old if _BLOB_ID.fullmatch(blob[-25:]) and not blob.startswith(TRANSFER))
    return CollectOrphans(suspects=suspects, listed_to=old[-1] if len(old) == MAX_SUSPECTS else None)


def _scan(store: Store, job: CollectOrphans, until: float) -> CollectOrphans:
    suspects, after = {blob[-24:]: blob for blob in job.suspects}, job.scanned_to
    while True:
        items = store.table.scan(after, PAGE)
        for item in items:
            if item.key != job.ref.key:
                for blob_id in _BLOB_ID.findall(_text_of(store, item)):
                    suspects.pop(blob_id, None)
        after = items[-1].key if len(items) == PAGE and suspects else None
        if after is None or store.clock.now() > until:
            scans = job.scans + (after is None)
            return job.but(suspects=tuple(suspects.values()), scanned_to=after, scans=scans)


def _text_of(store: Store, item: Item) -> str:
    """The item's body, and the key of the blob that holds the body if it is large."""
    if (blob := blob_of(item)) is None:
        return str(item.attributes.get("body", ""))
    try:
        return f"{blob} {store.blobs.get(blob).decode()}"
    except BlobMissing:  # The record has expired, or a writer has just replaced it.
        newer = store.table.get(item.key)
        return _text_of(store, newer) if newer and blob_of(newer) != blob else ""
