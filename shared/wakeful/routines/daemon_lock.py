"""Whether a daemon runs. The daemon holds a file lock, which the system releases when the process ends."""

import fcntl
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from pydantic import ValidationError

from wakeful.engine.following import pauses, poll
from wakeful.errors import Refused, Unavailable
from wakeful.ports.data import Data
from wakeful.routines.paths import private, state_folder

START_SECONDS = 1
STOP_SECONDS = 30


class DaemonInfo(Data):
    pid: int
    started_at: str
    serve_port: int | None
    variables: tuple[str, ...]  # The names in its environment, and never the values.


@contextmanager
def sole_daemon(info: DaemonInfo) -> Iterator[None]:
    with _lock_file() as file:
        # `running_daemon` holds the lock for an instant too.
        if not poll(lambda: _take(file, fcntl.LOCK_EX), START_SECONDS):
            other = running_daemon()
            which = f", as process {other.pid}" if other else ""
            raise Refused(f"The daemon is already running{which}. `wakeful daemon stop` ends it.")
        file.truncate(0)
        file.write(info.model_dump_json())
        file.flush()
        try:
            yield
        finally:
            file.truncate(0)


def running_daemon() -> DaemonInfo | None:
    for pause in pauses(START_SECONDS):
        with _lock_file() as file:
            if _take(file, fcntl.LOCK_SH):
                file.truncate(0)  # Whatever a killed daemon wrote must never be taken for the next one's.
                return None
            file.seek(0)
            with suppress(ValidationError):  # The daemon has the lock, but has not written yet.
                return DaemonInfo.model_validate_json(file.read())
        time.sleep(pause)
    return None


def stop_daemon() -> None:
    if (daemon := running_daemon()) is None:
        return
    with suppress(ProcessLookupError):
        os.kill(daemon.pid, signal.SIGTERM)
    if not poll(lambda: running_daemon() != daemon, STOP_SECONDS):
        raise Unavailable(f"The daemon, process {daemon.pid}, has not stopped after {STOP_SECONDS} seconds.")


def _lock_file() -> IO[str]:
    return (private(state_folder()) / "daemon.lock").open("a+")


def _take(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
