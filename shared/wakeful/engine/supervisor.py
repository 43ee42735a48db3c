"""Keeping watch during slow work: over the lease, the time budget, a cancel, and the lifetime's end."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import Context, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import TypeVar

from wakeful.engine.journal import Journal
from wakeful.engine.stops import Delay, End
from wakeful.store.due import Lifetime
from wakeful.store.runs import Signals

T = TypeVar("T")
PULSE = 0.25  # Also the least time between two stored text deltas.
PULSES_PER_LOOK = 4  # At the run's signals.
STEP_MARGIN = 300  # No new step begins this close to the worker's deadline,
LAST_MARGIN = 15  # and one under way is given up this close to it.


class Supervisor:
    def __init__(self, journal: Journal, lifetime: Lifetime) -> None:
        self._journal, self._lifetime = journal, lifetime
        self._steps = self._pulses = 0
        self._looked = False  # Since the last slow work began.
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._idle = 0  # Threads.
        self.stopped = Event()
        self.timeout = 0.0  # The time budget, once the policies are known.

    @property
    def budget_left(self) -> float:
        transcript = self._journal.transcript
        used = self._journal.seconds + transcript.usage.seconds - transcript.allowed_from.seconds
        return self.timeout - used if self.timeout else math.inf

    @property
    def seconds_left(self) -> float:
        """For one call: a finite number, so that it can be handed to any timeout."""
        return max(min(self.budget_left, self._lifetime_left - LAST_MARGIN, 24 * 3600), 0)

    def look(self) -> Signals:
        """The run's signals as they are now. Raises End if it has been cancelled."""
        signals, self._looked = self._journal.signals(), True
        if signals.cancelled:
            raise End("cancelled", signals.cancelled)
        return signals

    def before_step(self) -> None:
        if not self._looked:
            self.look()
        self._stop_if_out_of_time()
        # Every worker makes one step at least, so a run finishes however short the lifetimes are.
        if self._lifetime.ending.is_set() or (self._steps and self._lifetime_left < STEP_MARGIN):
            raise Delay("hand-over", "The worker's time was nearly up.")
        self._steps += 1

    def attend(self, work: Callable[[], T], on_pulse: Callable[[], None] | None = None) -> T:
        [(_, result)] = self.attend_all([work], on_pulse)
        return result

    def attend_all(
        self,
        works: Sequence[Callable[[], T]],
        on_pulse: Callable[[], None] | None = None,
        patient: bool = False,
    ) -> Iterator[tuple[int, T]]:
        """Runs them together, and gives each one's index and result as it ends.

        A `patient` wait outlasts an orderly shutdown.
        """
        ended: SimpleQueue[tuple[int, T] | BaseException] = SimpleQueue()

        def task(context: Context, index: int) -> None:
            try:
                ended.put((index, context.run(works[index])))
            except BaseException as error:
                ended.put(error)

        self._looked = False
        for index in range(len(works)):
            self._tasks.put(partial(task, copy_context(), index))
            if self._idle:
                self._idle -= 1
            else:  # A daemon, since a stalled stream or tool is left behind rather than waited for.
                Thread(target=self._serve, daemon=True).start()
        for _ in works:
            outcome = self._wait(ended, on_pulse, patient)
            self._idle += 1
            if isinstance(outcome, BaseException):
                raise outcome
            yield outcome

    def end(self) -> None:
        self.stopped.set()
        self._tasks.put(None)

    def _wait(self, ended: SimpleQueue[T], on_pulse: Callable[[], None] | None, patient: bool) -> T:
        while True:
            with suppress(Empty):
                return ended.get(timeout=PULSE)
            if on_pulse:
                on_pulse()
            self._journal.write()
            self._pulses += 1
            if self._pulses % PULSES_PER_LOOK == 0:
                self.look()
                self._looked = False
            self._stop_if_out_of_time()
            if self._lifetime_left < LAST_MARGIN or (self._lifetime.ending.is_set() and not patient):
                raise Delay("hand-over", "The worker's time was up.")

    def _serve(self) -> None:
        while task := self._tasks.get():
            task()
        self._tasks.put(None)

    @property
    def _lifetime_left(self) -> float:
        return self._lifetime.deadline - self._journal.store.clock.now()

    def _stop_if_out_of_time(self) -> None:
        if self.budget_left <= 0:
            raise End("timeout", f"The run used up its {self.timeout:g} seconds (budgets.timeout).")
