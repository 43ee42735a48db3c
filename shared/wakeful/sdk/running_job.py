"""The job whose code is running. Each run that its code starts is its child, and is bound by its budgets."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from threading import Event, Lock

from wakeful.engine.following import poll
from wakeful.engine.start import NewRun
from wakeful.errors import Refused
from wakeful.manifest.rules.policy import Budgets, Limits, Policy
from wakeful.runs.starting import start_once
from wakeful.store.runs import Run, Usage
from wakeful.store.store import Store

# Each budget of a single run, and the field of `Usage` that it limits.
MEASURES = {
    "tokens": "total_tokens",
    "max_turns": "turns",
    "max_tool_calls": "tool_calls",
    "usd_per_run": "usd",
}


class RunningJob:
    def __init__(self, store: Store, run: Run, limits: Limits, stopped: Event) -> None:
        self.name = run.agent
        self.stopped = stopped  # Set once the job's run has ended. Its code may then start nothing more.
        self._store, self._run = store, run
        self._budgets = {name: most for name, most in limits if name in MEASURES and most}
        self.capped = bool(self._budgets or limits.usd_per_month)
        self.dry_run = run.dry_run
        self._unfinished: list[str] = []
        self._finished_usage = Usage()
        self._lock = Lock()

    def start(self, new: NewRun, needs: Collection[str]) -> Run:
        """Starts a child run. Refuses if one of the budgets that it `needs` is used up."""
        with self._lock:
            if self._budgets:
                # Children that ran together would each be given the same remainder, so they take turns.
                poll(lambda: self.stopped.is_set() or all(r.blocked for r in self._under_way()), math.inf)
                new = replace(new, policies=[*new.policies, self._remainder(needs)])
            if self.stopped.is_set():
                raise Refused(
                    f"The run of the job {self.name} has ended, so its code can start nothing more."
                )
            self._unfinished.append(new.id)
            return start_once(self._store, replace(new, parent=self._run))

    def usage(self) -> Usage:
        """What the children have used. Their time is left out, since it passes within the job's own."""
        with self._lock:
            return self._used().model_copy(update={"seconds": 0})

    def _used(self) -> Usage:
        under_way = self._under_way()
        return sum((run.usage for run in under_way), self._finished_usage)

    def _under_way(self) -> list[Run]:
        """Adds up the children that have finished, so that they are not read again."""
        runs = [run for run_id in self._unfinished if (run := self._store.get(Run.at(run_id)))]
        self._finished_usage = sum((run.usage for run in runs if run.finished), self._finished_usage)
        self._unfinished = [run.id for run in runs if not run.finished]
        return [run for run in runs if not run.finished]

    def _remainder(self, needs: Collection[str]) -> Policy:
        used = self._used()
        left = {name: most - getattr(used, MEASURES[name]) for name, most in self._budgets.items()}
        for name in needs:
            if left.get(name, math.inf) <= 0:
                raise Refused(f"This run of the job {self.name} has used up its budgets.{name}.")
        return Policy(budgets=Budgets.model_validate({name: n for name, n in left.items() if n > 0}))


_current: ContextVar[RunningJob | None] = ContextVar("running_job", default=None)
_running: set[RunningJob] = set()


@contextmanager
def running(job: RunningJob) -> Iterator[None]:
    """Never resets the context, so a task that outlives the job still belongs to it, and is refused."""
    _current.set(job)
    _running.add(job)
    try:
        yield
    finally:
        _running.discard(job)


def current_job() -> RunningJob | None:
    """A thread that a job starts has no copy of its context. It then belongs to the only job that runs."""
    if job := _current.get():
        return job
    jobs = list(_running)
    return jobs[0] if len(jobs) == 1 else None


def check_no_caps_apply() -> None:
    """For a run that `current_job` gives to no job. It must not be a way around a job's caps or dry run."""
    if any(job.capped or job.dry_run for job in list(_running)):
        raise Refused(
            "Several jobs are running, and this thread does not say whose budgets apply to it. "
            "Start it with asyncio.to_thread, or with contextvars.copy_context().run."
        )
