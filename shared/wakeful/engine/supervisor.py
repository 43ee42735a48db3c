"""Runs slow work on other threads, while it renews the lease and checks for a timeout or a cancel."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import Context, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event
from typing import TypeVar

from wakeful import background
from wakeful.engine.journal import Journal
from wakeful.engine.stops import Delay, End
from wakeful.store.due import Lifetime
from wakeful.store.runs import Signals
from wakeful.store.suspensions import is_suspended

T = TypeVar("T")
HEARTBEAT_SECONDS = 0.25  # Also the least time between two stored text deltas.
HEARTBEATS_PER_READ = 4  # How often the run's signals are read.
STEP_MARGIN = 300  # No new step begins this close to the worker's deadline,
LAST_MARGIN = 15  # and one under way is given up this close to it.


class Supervisor:
    def __init__(self, journal: Journal, lifetime: Lifetime) -> None:
        self._journal, self._lifetime = journal, lifetime
        self._steps = self._heartbeats = 0
        self._signals_fresh = False  # They were read after the last slow work began.
        self.steering: Sequence[str] = ()  # As the signals had it when they were last read.
        self.stopped = Event()
        self.timeout = 0.0  # The time budget, once the policies are known.

    @property
    def budget_left(self) -> float:
        transcript = self._journal.transcript
        used = self._journal.seconds + transcript.usage.seconds - transcript.allowed_from.seconds
        return self.timeout - used if self.timeout else math.inf

    @property
    def seconds_left(self) -> float:
        """The time that one call may take. It is always finite, so any timeout can use it."""
        return max(min(self.budget_left, self._lifetime_left - LAST_MARGIN, 24 * 3600), 0)

    def read_signals(self) -> Signals:
        """The run's signals as they are now. Raises End if it has been cancelled."""
        return self.heed(self._journal.signals())

    def heed(self, signals: Signals) -> Signals:
        """Like `read_signals`, for signals that have just been read."""
        self._signals_fresh = True
        if signals.cancelled:
            raise End("cancelled", signals.cancelled)
        self.steering = signals.steering
        return signals

    def before_step(self) -> None:
        if not self._signals_fresh:
            self.read_signals()
        self._stop_if_out_of_time()
        # Every worker makes one step at least, so a run finishes however briefly its workers live.
        if self._lifetime.ending.is_set() or (self._steps and self._lifetime_left < STEP_MARGIN):
            raise Delay("hand-over", "The worker's time was nearly up.")
        if self._steps and is_suspended(self._journal.store, self._journal.run.user):
            raise Delay("hand-over", "Its user was suspended.")  # The next worker puts the run off.
        self._steps += 1

    def supervise(self, work: Callable[[], T], on_heartbeat: Callable[[], None] | None = None) -> T:
        [(_, result)] = self.supervise_all([work], on_heartbeat)
        return result

    def supervise_all(
        self,
        works: Sequence[Callable[[], T]],
        on_heartbeat: Callable[[], None] | None = None,
        outlast_shutdown: bool = False,
    ) -> Iterator[tuple[int, T]]:
        """Runs the works in parallel, and yields the index and result of each as it ends.

        With `outlast_shutdown`, an orderly shutdown waits for them, as a call with effects needs.
        """
        ended: SimpleQueue[tuple[int, T] | BaseException] = SimpleQueue()

        def task(context: Context, index: int) -> None:
            try:
                ended.put((index, context.run(works[index])))
            except BaseException as error:
                ended.put(error)

        self._signals_fresh = False
        for index in range(len(works)):
            background.start(partial(task, copy_context(), index))
        for _ in works:
            outcome = self._wait(ended, on_heartbeat, outlast_shutdown)
            if isinstance(outcome, BaseException):
                raise outcome
            yield outcome

    def end(self) -> None:
        """A stalled stream or tool is told to stop, and is not waited for."""
        self.stopped.set()

    def _wait(
        self, ended: SimpleQueue[T], on_heartbeat: Callable[[], None] | None, outlast_shutdown: bool
    ) -> T:
        while True:
            with suppress(Empty):
                return ended.get(timeout=HEARTBEAT_SECONDS)
            if on_heartbeat:
                on_heartbeat()
            self._journal.write()
            self._heartbeats += 1
            if self._heartbeats % HEARTBEATS_PER_READ == 0:
                self.read_signals()
                self._signals_fresh = False
            self._stop_if_out_of_time()
            if self._lifetime_left < LAST_MARGIN or (self._lifetime.ending.is_set() and not outlast_shutdown):
                raise Delay("hand-over", "The worker's time was up.")

    @property
    def _lifetime_left(self) -> float:
        return self._lifetime.deadline - self._journal.store.clock.now()

    def _stop_if_out_of_time(self) -> None:
        if self.budget_left <= 0:
            raise End("timeout", f"The run used up its {self.timeout:g} seconds (budgets.timeout).")
