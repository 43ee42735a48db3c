"""Following a run to its end, from plain code or from a coroutine. A run that nobody follows is cancelled."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from threading import Thread
from typing import Any

from wakeful.errors import Invalid, WakefulError
from wakeful.sdk.backend import Backend
from wakeful.sdk.current import backends
from wakeful.sdk.events import RunEvent, RunFinished, read_event
from wakeful.store.runs import EffectRecord, Ending

Start = Callable[[Backend], str]
# Turns the output of a run into the program's own type. Raises Invalid.
Parse = Callable[[Any], Any] | None


class RunFailed(WakefulError):
    """A run ended in anything but success. `effects` are the calls that it had made by then."""

    def __init__(
        self, message: str, run_id: str, ending: Ending, effects: tuple[EffectRecord, ...] = ()
    ) -> None:
        super().__init__(message)
        self.args = (message, run_id, ending, effects)  # Unpickling calls the class with these.
        self.run_id, self.ending, self.effects = run_id, ending, effects

    def __str__(self) -> str:
        return f"{self.message} ({self.run_id})"


class OutcomeUnknown(RunFailed):
    """A call that changes something broke off, and may have taken effect. Find out before you repeat it."""


def succeeded(end: RunFinished) -> RunFinished:
    if end.status == "success":
        return end
    kind = OutcomeUnknown if any(made.outcome == "unknown" for made in end.effects) else RunFailed
    raise kind(end.error or f"The run ended as {end.status}.", end.run_id, end.status, end.effects)


def follow(start: Start, parse: Parse = None) -> Generator[RunEvent, None, None]:
    backend, run_id = _begin(start)
    over = False
    try:
        for event in _events(backend, run_id, parse):
            over = isinstance(event, RunFinished)
            yield event
    finally:
        if not over:
            _cancel(backend, run_id)


async def follow_async(start: Start, parse: Parse = None) -> AsyncGenerator[RunEvent, None]:
    """Each run is read on a thread of its own, since the loop's pool would let only a few go on at once."""
    loop, arrived = asyncio.get_running_loop(), asyncio.Queue[RunEvent | Exception]()
    begun: Future[tuple[Backend, str] | None] = Future()

    def hand_over(item: RunEvent | Exception) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(arrived.put_nowait, item)

    def read() -> None:
        try:
            backend, run_id = _begin(start)
            begun.set_result((backend, run_id))
            for event in _events(backend, run_id, parse):
                hand_over(event)
        except Exception as error:
            if not begun.done():
                begun.set_result(None)
            hand_over(error)

    def abandon() -> None:
        if run := begun.result():
            _cancel(*run)

    Thread(target=copy_context().run, args=(read,), daemon=True).start()
    over = False
    try:
        while not over:
            if isinstance(item := await arrived.get(), Exception):
                raise item
            over = isinstance(item, RunFinished)
            yield item
    finally:
        if not over:
            await asyncio.to_thread(abandon)


def _begin(start: Start) -> tuple[Backend, str]:
    backend = backends.current()
    return backend, start(backend)


def _events(backend: Backend, run_id: str, parse: Parse, after: int = 0) -> Iterator[RunEvent]:
    """A worker in another process knows only the JSON Schema, so the program's validators are run here."""
    for event in filter(None, map(read_event, backend.events(run_id, after))):
        if parse and isinstance(event, RunFinished) and event.status == "success":
            try:
                event = event.model_copy(update={"output": parse(event.output)})
            except Invalid as error:
                backend.reject(run_id, str(error))
                yield from _events(backend, run_id, parse, event.seq)
                return
        yield event


def _cancel(backend: Backend, run_id: str) -> None:
    with suppress(WakefulError):  # Whatever made the caller leave matters more.
        backend.cancel(run_id)
