"""The queue within one process. Rings are lost when the process ends, and the next tick repeats them."""

import heapq
import itertools
import threading
import time
from collections.abc import Sequence

from wakeful.backends.limits import check_rings
from wakeful.ports.clock import Clock
from wakeful.ports.queue import QUEUES, QueueName, Ring

# Waiting counts real time, and the clock may jump past it: a laptop wakes up, or a test moves it.
_LOOK_AGAIN_SECONDS = 0.25


class MemoryQueue:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._rung = {queue: threading.Condition(self._lock) for queue in QUEUES}
        self._heaps: dict[QueueName, list[tuple[float, int, Ring]]] = {queue: [] for queue in QUEUES}
        self._order = itertools.count()
        self._closed = False

    def ring(self, rings: Sequence[Ring]) -> None:
        check_rings(rings)
        now = self._clock.now()
        with self._lock:
            for ring in rings:
                heapq.heappush(self._heaps[ring.queue], (now + ring.delay, next(self._order), ring))
                self._rung[ring.queue].notify()

    def take(self, queue: QueueName, timeout: float = 0) -> Ring | None:
        """The earliest ring whose delay is over. None after `timeout` real seconds, or once closed."""
        heap, give_up = self._heaps[queue], time.monotonic() + timeout
        with self._lock:
            while not self._closed:
                wait = give_up - time.monotonic()
                if heap:
                    early = heap[0][0] - self._clock.now()
                    if early <= 0:
                        return heapq.heappop(heap)[2]
                    wait = min(wait, early, _LOOK_AGAIN_SECONDS)
                if wait <= 0:
                    break
                self._rung[queue].wait(wait)
        return None

    def next_at(self) -> float | None:
        """When the earliest ring of any queue can be taken."""
        with self._lock:
            return min((heap[0][0] for heap in self._heaps.values() if heap), default=None)

    def close(self) -> None:
        """Makes every waiting `take` return None."""
        with self._lock:
            self._closed = True
            for rung in self._rung.values():
                rung.notify_all()
