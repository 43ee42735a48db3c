"""Choosing the SDK's backend: the platform that hosts the jobs, a deployment, or this process."""

import atexit
import os
from threading import Lock

from wakeful.errors import Unauthenticated
from wakeful.remedies import Remedy
from wakeful.sdk.backend import Backend
from wakeful.sdk.login import LOCAL, deployment
from wakeful.wiring.settings import user_folder


class Backends:
    """The SDK is called as plain functions, so a process keeps its one backend here."""

    def __init__(self) -> None:
        self.host: Backend | None = None  # Set by a process that runs jobs.
        self._open: tuple[tuple[object, ...], Backend] | None = None
        self._lock = Lock()

    def current(self) -> Backend:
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
            (_, backend), self._open = self._open, None
            backend.close()

    def forget(self) -> None:
        """A forked child has none of its parent's threads, and must not end its parent's runs."""
        self._open, self._lock = None, Lock()


def _open(url: str) -> Backend:
    if url == LOCAL:
        from wakeful.sdk.in_process import InProcess

        return InProcess()
    if (client := deployment()) is None:
        raise Unauthenticated(f"There is no token for {url}. WAKEFUL_TOKEN is not set.", Remedy("login"))
    from wakeful.sdk.remote import Remote

    return Remote(client)


backends = Backends()
atexit.register(backends.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=backends.forget)
