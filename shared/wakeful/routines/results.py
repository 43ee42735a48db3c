"""What each run leaves in the data folder: a transcript, a summary and a status entry.

They are views of the run's log, so if a process dies first, any other process can write them.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wakeful.atomic import save
from wakeful.manifest.reading.duration import format_duration
from wakeful.ports.clock import iso
from wakeful.registry.installing.routines import RoutineRun
from wakeful.routines.notice import note
from wakeful.routines.paths import private, results_folder
from wakeful.store.log import Entry
from wakeful.store.routines import SavedRoutine
from wakeful.store.runs import Run, RunMark
from wakeful.store.store import Store

ALWAYS_KEPT = 50  # The latest runs of a routine outlast the retention period.
STEP_WIDTH = 200


def write_logs(store: Store, saved: SavedRoutine, unfinished: bool) -> list[RoutineRun]:
    """Writes missing files, for `unfinished` runs too if asked. Returns the newly finished runs."""
    routine, finished = saved.routine, []
    for run in reversed(list(_unwritten(store, saved))):
        if not (run.finished or unfinished):
            continue
        events, outcome = [entry.public() for entry in store.all(Entry.of(run.id))], RoutineRun.of(run)
        private(results_folder())
        transcript, text = log_files(routine.id, outcome)
        _write(transcript, "".join(f"{json.dumps(event)}\n" for event in events))
        _write(text, summary(routine.name, outcome, events))
        if run.finished:
            note(routine.id, run.status)
            _write(
                _entry(routine.id, run.id), outcome.model_dump_json()
            )  # Last: it marks the run as written.
            finished.append(outcome)
    if finished:
        _prune(routine.id, iso(store.clock.now() - store.retention))
    return finished


def written_runs(routine_id: str) -> Iterator[RoutineRun]:
    """Newest first."""
    return filter(None, map(_read, reversed(_entries(routine_id))))


def log_files(routine_id: str, run: RoutineRun) -> tuple[Path, Path]:
    """The transcript and the summary."""
    stem = results_folder() / routine_id / "logs" / f"{run.created_at.replace(':', '')}-{run.id}"
    return stem.with_suffix(".jsonl"), stem.with_suffix(".md")


def has_results(routine_id: str) -> bool:
    return results_folder().is_dir() and routine_id in (folder.name for folder in results_folder().iterdir())


def purge(routine_id: str) -> None:
    if has_results(routine_id):
        shutil.rmtree(results_folder() / routine_id)


def summary(name: str, run: RoutineRun, events: list[dict[str, Any]]) -> str:
    facts = {
        "Status": run.status,
        "Started": run.created_at,
        "Took": format_duration(round(run.seconds, 1)) if run.seconds >= 0.1 else None,
        "Model": run.model,
        "Tokens": f"{run.tokens:,}",
        "Cost": run.cost,
        "Run": run.id,
    }
    sections = {
        "Error": run.error,
        "Reply": run.reply,
        # Indented, so that nothing in a command or a result is read as Markdown.
        "Steps": "\n".join(f"    {' '.join(step.split())[:STEP_WIDTH]}" for step in _steps(events)),
    }
    head = "\n".join(f"- {label}: {fact}" for label, fact in facts.items() if fact)
    body = (f"## {title}\n\n{text}" for title, text in sections.items() if text)
    return "\n\n".join([f"# {name}", head, *body]) + "\n"


def _steps(events: list[dict[str, Any]]) -> Iterator[str]:
    for event in events:
        if event["type"] == "tool.started":
            yield f"{event['tool']} {json.dumps(event['arguments'], ensure_ascii=False)}"
        elif event["type"] == "tool.denied":
            yield f"{event['tool']} was refused. {event['reason']}"
        elif event["type"] == "tool.finished" and event["outcome"] != "done":
            yield f"{event['tool']}, {event['outcome']}: {event['result']}"


def _unwritten(store: Store, saved: SavedRoutine) -> Iterator[Run]:
    """Newest first. Runs finish in order unless cancelled, so the search stops at a written run."""
    after = None
    while True:
        page = store.page(RunMark.of(saved.install), after, limit=5, reverse=True)
        for mark in page.items:
            written = _read(_entry(saved.routine.id, mark.run_id))
            if written and written.status != "cancelled":
                return
            if not written and (run := store.get(Run.at(mark.run_id))):
                yield run
        if (after := page.next) is None:
            return


def _prune(routine_id: str, oldest: str) -> None:
    entries = _entries(routine_id)
    for entry in islice(entries, max(len(entries) - ALWAYS_KEPT, 0)):
        run = _read(entry)
        if run and run.created_at >= oldest:
            return
        for file in (*(log_files(routine_id, run) if run else ()), entry):
            file.unlink(missing_ok=True)


def _entry(routine_id: str, run_id: str) -> Path:
    return results_folder() / routine_id / "status" / f"{run_id}.json"


def _entries(routine_id: str) -> list[Path]:
    return sorted((results_folder() / routine_id / "status").glob("run_*.json"))


def _read(entry: Path) -> RoutineRun | None:
    with suppress(FileNotFoundError, ValidationError):
        return RoutineRun.model_validate_json(entry.read_bytes())
    return None


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    save(file, text.encode(errors="replace"))
