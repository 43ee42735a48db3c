"""The SDK with no deployment. All programs of one user share a record, and each works on its own runs only.

So none of them ticks: a tick would ring the runs of the others too.
"""

import time
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from wakeful.backends.local.blobs import FileBlobs
from wakeful.backends.local.table import SqliteTable
from wakeful.engine import following, signals
from wakeful.errors import NotFound
from wakeful.manifest.agent import Manifest
from wakeful.manifest.packages.package import Package, unpack
from wakeful.manifest.tools.grants import Grant
from wakeful.ports.queue import Ring
from wakeful.ports.table import Key
from wakeful.registry.installing.programs import Programs
from wakeful.registry.installing.unpublished import bring_closure
from wakeful.remedies import Remedy
from wakeful.sdk.direct import Direct
from wakeful.sdk.login import LOCAL, deployment
from wakeful.store import due
from wakeful.store.runs import RunJob
from wakeful.store.store import DAY
from wakeful.wiring.embedded import Embedded
from wakeful.wiring.settings import user_folder

PARTING_SECONDS = 3
ORPHANS_PER_SHARD = 100


def record_folder() -> Path:
    return user_folder("data") / "sdk"


class InProcess(Direct):
    def __init__(self) -> None:
        self._exits = ExitStack()
        embedded = self._exits.enter_context(Embedded(record_folder(), ticks=False))
        platform, self._download = embedded.platform, cache(_download)
        super().__init__(platform, Programs(platform.store, platform.known, embedded.user.id, self._closure))
        self._tidy_daily(record_folder() / "tidied")

    def how_to_approve(self, approval_id: str) -> str:
        return f"WAKEFUL_URL={LOCAL} {super().how_to_approve(approval_id)}"

    def cancel(self, run_id: str) -> None:
        """Waits a moment, since the program may be about to exit, and nobody else would end the run."""
        super().cancel(run_id)
        for pause in following.pauses(PARTING_SECONDS):
            if self._run(run_id).finished:
                break
            time.sleep(pause)

    def close(self) -> None:
        with self._exits:
            super().close()

    def _closure(self, manifest: Manifest) -> dict[str, str]:
        def fetch(grant: Grant) -> Package:
            return self._download(str(grant.address))

        return bring_closure(self._store, self._platform.known, "", manifest, fetch)

    def _while_quiet(self, run_id: str) -> None:
        """Another process may have answered an approval, and its ring was heard only there."""
        super()._while_quiet(run_id)
        row = self._store.due(RunJob.at(run_id))
        if row and row.at <= self._store.clock.now():
            self._store.queue.ring([Ring(row.job.queue(), row.job.ref.key)])

    def _tidy_daily(self, mark: Path) -> None:
        """Deletes what has expired, and ends what a killed program left, without running any of it."""
        store, now = self._store, self._store.clock.now()
        with suppress(FileNotFoundError):
            if now - mark.stat().st_mtime < DAY:
                return
        mark.touch()
        for shard in range(due.SHARDS):
            for row in store.table.ringing(shard, int(now - DAY), ORPHANS_PER_SHARD):
                self._end_orphan(row.key)
        if isinstance(store.table, SqliteTable) and isinstance(store.blobs, FileBlobs):
            store.table.sweep(int(now))
            store.blobs.sweep(now, self._platform.settings.retention_days)

    def _end_orphan(self, key: Key) -> None:
        item = self._store.table.get(key)
        if item and item.attributes["kind"] == RunJob.kind and (job := self._store.open(RunJob, item)[1]):
            self._store.transact(lambda tx: signals.cancel(tx, job.run_id, "Its program was killed."))
        self._store.queue.ring([Ring("dispatch", key)])


def _download(address: str) -> Package:
    if (client := deployment()) is None:
        raise NotFound(
            f"{address} is a published service, which only a signed-in user can download.", Remedy("login")
        )
    from wakeful.sdk.client import path

    release = client.call("GET", path("catalogue", *address[1:].split("/"), "package"))
    return unpack(client.download(release["url"]))
