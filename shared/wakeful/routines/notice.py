"""One line on the runs that have finished since the person was last at a terminal."""

import json
import os
from contextlib import suppress
from pathlib import Path

from wakeful.atomic import save
from wakeful.routines.paths import state_folder

MOST_NAMED = 4
REMOTE = " --remote"  # After the id of a routine in the deployment, as a command would name it.


def note(routine_id: str, status: str, runs: int = 1) -> None:
    """Counts are kept rather than runs, so that a machine which nobody visits does not fill up."""
    counts, key = _read(_counts_file()), f"{routine_id} {status}"
    counts[key] = counts.get(key, 0) + runs
    save(_counts_file(), json.dumps(counts).encode())


def take_notice() -> str | None:
    """Renaming comes first, so a run that ends meanwhile is reported next time, and is never lost."""
    taken = _counts_file().with_suffix(f".{os.getpid()}")
    try:
        _counts_file().rename(taken)
    except OSError:
        return None
    named = ((key.rpartition(" "), runs) for key, runs in _read(taken).items() if runs > 0)
    counts = [(id, status, runs) for (id, _, status), runs in named]
    taken.unlink()
    failed = [(id, status, runs) for id, status, runs in counts if status != "success"]
    succeeded = [(id, "", runs) for id, status, runs in counts if status == "success"]
    parts = [_part(verb, each) for verb, each in (("failed", failed), ("succeeded", succeeded)) if each]
    if not parts:
        return None
    first = (failed or succeeded)[0][0]
    return f"Routine runs since last time: {'; '.join(parts)}. See `wakeful routine logs {first} --last`."


def _part(verb: str, counts: list[tuple[str, str, int]]) -> str:
    named = [f"{id}{f': {status}' * bool(status)}{f' ×{runs}' * (runs > 1)}" for id, status, runs in counts]
    if len(named) > MOST_NAMED:
        named[MOST_NAMED:] = [f"and {len(named) - MOST_NAMED} more"]
    return f"{sum(runs for _, _, runs in counts):,} {verb} ({', '.join(named)})"


def _counts_file() -> Path:
    return state_folder() / "news.json"


def _read(file: Path) -> dict[str, int]:
    with suppress(OSError, ValueError):
        return dict(json.loads(file.read_bytes()))
    return {}
