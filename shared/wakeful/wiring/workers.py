"""What Lambda and the Scheduler are to a deployment, on a laptop: threads that answer rings, and the tick."""

import logging
import math
import time
from collections.abc import Callable
from threading import Event, Thread
from typing import Self

from wakeful.backends.local.blobs import FileBlobs
from wakeful.backends.local.queue import MemoryQueue
from wakeful.backends.local.table import SqliteTable
from wakeful.errors import Unavailable
from wakeful.ports.queue import QueueName
from wakeful.runs.platform import Platform
from wakeful.wiring.work import answer, tick

log = logging.getLogger(__name__)
THREADS: dict[QueueName, int] = {"dispatch": 8, "watch": 4, "chat": 8, "wake": 8, "jobs": 8}
TICK_SECONDS = 5  # It costs nothing here, and picks up soon after a sleep or another process's writes.
SWEEP_SECONDS = 6 * 3600
PARTING_SECONDS = 10


class Workers:
    """While open, the platform's work gets done. On closing, runs hand themselves on to the next start."""

    def __init__(self, platform: Platform, ticks: bool = True) -> None:
        """Without `ticks`, it does only the work that this process itself plans for the next two minutes."""
        assert isinstance(platform.store.queue, MemoryQueue)
        self._platform, self._queue, self._ticks = platform, platform.store.queue, ticks
        self._ending = Event()
        self._threads: list[Thread] = []
        self._swept = -math.inf

    def __enter__(self) -> Self:
        for queue, count in THREADS.items():
            self._threads += [Thread(target=self._answer, args=(queue,), daemon=True) for _ in range(count)]
        if self._ticks:
            self._threads.append(Thread(target=self._keep_time, daemon=True))
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._queue.close()
        deadline = time.monotonic() + PARTING_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _answer(self, queue: QueueName) -> None:
        while not self._ending.is_set():
            if ring := self._queue.take(queue, TICK_SECONDS):
                _survive(answer, self._platform, ring.key, math.inf, self._ending)

    def _keep_time(self) -> None:
        _survive(tick, self._platform)
        while not self._ending.wait(TICK_SECONDS):
            _survive(tick, self._platform)
            _survive(self._sweep)

    def _sweep(self) -> None:
        store, now = self._platform.store, self._platform.clock.now()
        if now - self._swept > SWEEP_SECONDS:
            self._swept = now
            if isinstance(store.table, SqliteTable) and isinstance(store.blobs, FileBlobs):
                store.table.sweep(int(now))
                store.blobs.sweep(now, self._platform.settings.retention_days)


def _survive(work: Callable[..., object], *arguments: object) -> None:
    try:
        work(*arguments)
    except Unavailable as fault:
        log.warning("Some work was put off, and will be tried again. %s", fault)
    except Exception:
        log.exception("Some work failed, and will be tried again.")
