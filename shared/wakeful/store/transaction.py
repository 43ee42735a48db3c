"""An optimistic transaction: it commits only if nothing that it read has changed."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

from wakeful.errors import NotFound, Unavailable
from wakeful.ports.queue import Ring
from wakeful.ports.table import (
    Check,
    ConditionFailed,
    Conflict,
    Delete,
    Item,
    Key,
    Put,
    UnknownOutcome,
    Update,
    Value,
    Write,
)
from wakeful.store import due
from wakeful.store.codec import blob_of, encode
from wakeful.store.due import Claim, Due, LeaseLost
from wakeful.store.reader import Fetched, Reader
from wakeful.store.record import BaseRecord, J, Job, R, Ref

log = logging.getLogger(__name__)
SENDS = 12


class Raced(Exception):
    """Another writer came first. `Store.transact` starts again."""


class Taken(Exception):
    """A record given to `create` exists already, perhaps past its expiry. Nothing was written."""


class Transaction:
    def __init__(self, store: Reader) -> None:
        self.store = store
        self.now = store.clock.now()
        self._fetched = Fetched(store)
        self._checks_reads = True
        self._read: dict[Key, tuple[Item | None, BaseRecord | None]] = {}
        self._written: dict[Key, BaseRecord | None] = {}
        self._planned: dict[Key, float] = {}
        self._created: set[Key] = set()
        self._claims: dict[Key, Claim[Any]] = {}
        self._discarded: list[str] = []

    def prefetch(self, *refs: Ref[Any]) -> None:
        """Saves later reads their own requests. Only those that are then made must hold at commit."""
        self._fetched = self.store.fetch(*(ref for ref in refs if ref.key not in self._read))

    def get(self, ref: Ref[R]) -> R | None:
        """Sees this transaction's own writes. For a read that need not hold at commit, use `store.get`."""
        if (key := ref.key) in self._written:
            return cast("R | None", self._written[key])
        if key not in self._read:
            self._read[key] = self._fetched.read(ref)
        return cast("R | None", self._read[key][1])

    def need(self, ref: Ref[R]) -> R:
        if (record := self.get(ref)) is None:
            raise NotFound(f"This {ref.type.__name__.lower()} no longer exists.")
        return record

    def due(self, ref: Ref[J]) -> Due[J] | None:
        if (job := self.get(ref)) is None:
            return None
        if ref.key in self._planned:
            return Due(job, self._planned[ref.key], leased=False)
        return due.as_due(self._read[ref.key][0], job)

    def put(self, record: BaseRecord) -> None:
        """If the record may be large, `get` it first or `replace` it, so that its old blob is deleted."""
        assert not isinstance(record, Job), "A job is planned."
        self._written[record.ref.key] = record

    def replace(self, record: BaseRecord) -> None:
        """Like `get` and then `put`, without fetching the blob of the old version."""
        self._read.setdefault(record.ref.key, (self._fetched.item(record.ref), None))
        self.put(record)

    def create(self, record: BaseRecord) -> None:
        """Claims a key without reading it first. The commit raises Taken if it is in use."""
        self.put(record)
        self._created.add(record.ref.key)

    def delete(self, ref: Ref[Any]) -> None:
        """Deleting a job also stops the worker that holds its lease, whose next write fails."""
        self._written[ref.key] = None
        self._planned.pop(ref.key, None)

    def plan(self, job: Job, at: float | None = None) -> None:
        """Writes a due row, for now or later, in place of any with the same key and its lease."""
        self._written[job.ref.key] = job
        self._planned[job.ref.key] = self.now if at is None else at

    def hold(self, claim: Claim[Any]) -> None:
        """Commit only under this lease, and renew it if that is due. The commit may raise LeaseLost."""
        self._claims[claim.key] = claim

    def finish(self, claim: Claim[Any]) -> None:
        """Ends the claimed job. `plan` may follow, to make the same row due again."""
        self.hold(claim)
        self.delete(claim.job.ref)

    def discard(self, blob: str) -> None:
        """Removes a blob once the transaction has committed."""
        self._discarded.append(blob)

    def changes_only(self, ref: Ref[Any]) -> bool:
        return self._written.keys() == {ref.key}

    def skip_checks(self) -> None:
        """Commits even if a record that was only read has changed. Each check costs as much as a write."""
        self._checks_reads = False

    def commit(self) -> None:
        renewals = {
            key: self.now + claim.job.lease_seconds
            for key, claim in self._claims.items()
            if key not in self._written and needs_renewal(claim, self.now)
        }
        if not self._written and not renewals:
            return
        keys = dict.fromkeys([*self._written, *self._claims, *(self._read if self._checks_reads else ())])
        self._send([self._write(key, renewals.get(key)) for key in keys])
        for key, until in renewals.items():
            self._claims[key].until = until
        self._ring()
        replaced = [blob_of(self._read[key][0]) for key in self._written if key in self._read]
        replaced += [claim.blob for key, claim in self._claims.items() if key in self._written]
        self._remove_blobs([*replaced, *self._discarded])

    def _write(self, key: Key, renew_until: float | None) -> Write:
        when: dict[str, Value | None] = {}
        if key in self._claims:
            when["rev"] = self._claims[key].token
        elif key in self._read:
            item = self._read[key][0]
            when["rev"] = item.attributes["rev"] if item else None
        elif key in self._created:
            when["rev"] = None

        if key not in self._written:
            return Update(key, due.leased(renew_until), when=when) if renew_until else Check(key, when)
        if (record := self._written[key]) is None:
            return Delete(key, when)
        attributes = encode(record, self.store.new_token(), self.store.blobs)
        if isinstance(record, Job):
            attributes |= due.planned(record, self._planned[key], self.now)
        return Put(key, attributes, when)

    def _send(self, writes: Sequence[Write]) -> None:
        puts = [write for write in writes if isinstance(write, Put)]
        uncertain, cause = False, ""
        for attempt in range(SENDS):
            try:
                return self.store.table.write(writes)
            except Conflict as error:
                cause = error.message
                self.store.back_off(attempt)
            except UnknownOutcome as error:
                uncertain, cause = True, error.message
                if self._landed(puts):
                    return None
            except ConditionFailed as failure:
                # What failed the condition may be our own earlier attempt, arriving late.
                if uncertain and self._landed(puts):
                    return None
                if not uncertain:
                    self._remove_blobs([blob_of(Item(put.key, put.attributes)) for put in puts])
                raise self._explain(failure.keys) from None
        raise Unavailable(f"The store did not take the write. {cause}")

    def _landed(self, puts: Sequence[Put]) -> bool:
        """Each put has a revision of its own, so finding any one of them proves the whole transaction."""
        for put in puts:
            item = self.store.table.get(put.key)
            # Claiming a job gives it a new revision, and keeps the one that it was planned with.
            if item and put.attributes["rev"] in (item.attributes["rev"], item.attributes.get("plan")):
                return True
        return False

    def _explain(self, failed: Sequence[Key]) -> Exception:
        if any(key in self._claims for key in failed):
            return LeaseLost()
        if any(key in self._created and key not in self._read for key in failed):
            return Taken()
        return Raced()

    def _ring(self) -> None:
        now = self.store.clock.now()
        rings: list[Ring] = [
            due.ring_for(cast(Job, self._written[key]).queue(), key, at, now)
            for key, at in self._planned.items()
            if due.is_soon(at, self.now)
        ]
        try:
            if rings:
                self.store.queue.ring(rings)
        except Unavailable:
            log.warning("The queue refused a ring. The tick will make up for it.")

    def _remove_blobs(self, keys: Sequence[str | None]) -> None:
        for key in filter(None, keys):
            with suppress(Unavailable):  # A blob that is left behind harms nothing.
                self.store.blobs.delete(key)


def needs_renewal(claim: Claim[Any], now: float) -> bool:
    return bool(claim.until - now < claim.job.lease_seconds * 2 / 3)
