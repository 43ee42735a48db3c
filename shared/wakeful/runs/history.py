"""Listing runs."""

from wakeful.store.reader import Page, Reader
from wakeful.store.runs import Run, RunMark


def list_runs(store: Reader, scope: str, limit: int, cursor: str | None = None) -> Page[Run]:
    """Newest first. `scope` is a user's id, an install's id, or a `RunMark.trigger_scope`."""
    marks = store.page(RunMark.of(scope), cursor, limit, reverse=True)
    return Page([run for mark in marks.items if (run := store.get(Run.at(mark.run_id)))], marks.next)
