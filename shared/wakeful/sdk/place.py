"""Where the SDK's runs happen: on the platform that hosts the jobs, on a deployment, or in this process."""

import atexit
import os
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event, Lock
from typing import Any, Protocol

from wakeful.errors import Unauthenticated
from wakeful.registry.installing.programs import Operation, Question, Signature
from wakeful.remedies import Remedy
from wakeful.sdk.login import LOCAL, deployment
from wakeful.store.runs import Answer
from wakeful.wiring.settings import user_folder

Check = Callable[[Any], None]  # Raises Invalid for an answer that meets the schema and still will not do.


class Place(Protocol):
    def ask(self, question: Question, check: Check | None) -> str:
        """The id of the run. `check` is used only if this process works on the run."""

    def call(self, operation: Operation) -> str: ...

    def events(self, run_id: str) -> Iterator[dict[str, Any]]: ...

    def decide(self, approval_id: str, answer: Answer) -> None: ...

    def how_to_approve(self, approval_id: str) -> str: ...

    def cancel(self, run_id: str) -> None: ...

    def reject(self, run_id: str, reason: str) -> None: ...

    def result(self, run_id: str) -> bytes: ...

    def signatures(self, service: str) -> list[Signature]: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class AtWork:
    """The job whose code is running."""

    name: str
    stopped: Event  # Its run has ended, so its code may start nothing more.


at_work: ContextVar[AtWork | None] = ContextVar("at_work", default=None)


class Places:
    """The SDK is called as plain functions, so a process keeps its one place here."""

    def __init__(self) -> None:
        self.host: Place | None = None  # Set by a process that runs jobs.
        self._open: tuple[tuple[object, ...], Place] | None = None
        self._lock = Lock()

    def current(self) -> Place:
        if self.host:
            return self.host
        url = os.environ.get("WAKEFUL_URL") or LOCAL
        key = (url, os.environ.get("WAKEFUL_TOKEN"), user_folder("data"))
        with self._lock:
            if self._open is None or self._open[0] != key:
                self.close()
                self._open = key, _open(url)
            return self._open[1]

    def close(self) -> None:
        if self._open:
            (_, place), self._open = self._open, None
            place.close()

    def forget(self) -> None:
        """A forked child has none of its parent's threads, and must not end its parent's runs."""
        self._open, self._lock = None, Lock()


def _open(url: str) -> Place:
    if url == LOCAL:
        from wakeful.sdk.in_process import InProcess

        return InProcess()
    if (client := deployment()) is None:
        raise Unauthenticated(f"There is no token for {url}. WAKEFUL_TOKEN is not set.", Remedy("login"))
    from wakeful.sdk.remote import Remote

    return Remote(client)


places = Places()
atexit.register(places.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=places.forget)
