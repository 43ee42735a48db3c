"""Adds the finished runs of a deployment's routines to the notice's counts.

This happens before a person's command, so it asks seldom, waits briefly, and never fails the command.
"""

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice, takewhile
from threading import Thread
from typing import TYPE_CHECKING, Any

from wakeful.atomic import save
from wakeful.errors import WakefulError
from wakeful.routines.notice import REMOTE, note
from wakeful.routines.paths import private, state_folder
from wakeful.sdk.login import deployment

if TYPE_CHECKING:
    from wakeful.sdk.client import Client

WAIT_SECONDS = 3
PAUSE_SECONDS = 60
LONG_PAUSE_SECONDS = 3600  # While the deployment is not known to have any routines.
MOST_RUNS = 200  # Of one routine.

# The id of the latest run that was counted, by install.
Seen = dict[str, str]


def note_remote_runs(at_once: bool = False) -> None:
    """Does nothing until the pause after the last look is over, unless `at_once`."""
    file, now = state_folder() / "remote.json", time.time()
    try:
        state = json.loads(file.read_bytes())
        resume_at, seen = float(state["resume_at"]), dict(state["seen"])
    except (OSError, ValueError, KeyError, TypeError):
        resume_at, seen = 0, {}
    if now < resume_at <= now + LONG_PAUSE_SECONDS and not at_once:
        return
    try:
        if (client := deployment()) is None:
            return
    except WakefulError:  # A command that needs the sign-in reports what is wrong with it.
        return
    found: list[tuple[Seen, Counter[tuple[str, str]]]] = []

    def look() -> None:
        with suppress(WakefulError, KeyError, TypeError), closing(client):
            found.append(_new_runs(client, seen))

    thread = Thread(target=look, daemon=True)
    thread.start()
    thread.join(WAIT_SECONDS)
    latest, counts = found[0] if found else (seen, Counter())
    state = {"resume_at": now + (PAUSE_SECONDS if latest else LONG_PAUSE_SECONDS), "seen": seen | latest}
    with suppress(OSError):
        private(state_folder())
        save(file, json.dumps(state).encode())
        for (routine_id, status), runs in counts.items():
            note(routine_id + REMOTE, status, runs)


def _new_runs(client: "Client", seen: Seen) -> tuple[Seen, Counter[tuple[str, str]]]:
    latest: Seen = {}
    counts: Counter[tuple[str, str]] = Counter()
    for routine in client.items("/v1/routines", limit=200):
        install, last = routine["install"], routine["last_run"]
        latest[install] = last["id"] if last else ""
        if latest[install] > seen.get(install, ""):
            runs = islice(client.items(f"/v1/installs/{install}/runs", limit=MOST_RUNS), MOST_RUNS)
            new = _between(seen.get(install, ""), latest[install], runs)
            counts.update((routine["id"], run["status"]) for run in new)
    return latest, counts


def _between(after: str, last: str, runs: Iterable[Any]) -> Iterator[Any]:
    """`runs` come newest first. One that finishes during this look is left for the next."""
    newer = takewhile(lambda run: run["id"] > after, runs)
    return (run for run in newer if run["id"] <= last and run["finished_at"])
