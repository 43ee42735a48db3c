"""Jobs: the operator's own code, woken by triggers."""

import re
import sys
import traceback
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, TypeVar

from wakeful.errors import Invalid, NotFound
from wakeful.manifest.known import Known
from wakeful.manifest.reading.problems import shown
from wakeful.registry.installing.jobs import DeclaredJob, declare_job
from wakeful.sdk import providers, triggers
from wakeful.sdk.job_events import JobEvent
from wakeful.sdk.triggers import Trigger

E = TypeVar("E", bound=JobEvent)
MODULE = "wakeful_jobs"  # Not the file's own name, which may be that of a module in use.
_loading: ContextVar["list[Job] | None"] = ContextVar("loading", default=None)


class Triggers:
    schedule = staticmethod(triggers.schedule)
    webhook = staticmethod(triggers.webhook)
    watch = staticmethod(triggers.watch)
    github = providers.GitHubTriggers()
    slack = providers.SlackTriggers()
    attio = providers.AttioTriggers()


@dataclass(frozen=True)
class Job:
    name: str
    triggers: Sequence[Trigger[JobEvent]]
    on_trigger: Callable[[Any], object]
    timeout: str

    def declared(self, known: Known) -> DeclaredJob:
        try:
            return declare_job(known, self.name, {t.name: t.definition for t in self.triggers}, self.timeout)
        except Invalid as error:
            raise Invalid(f"The job {self.name}: {error}") from None


def create_job(
    name: str, triggers: Sequence[Trigger[E]], on_trigger: Callable[[E], object], *, timeout: str = "14m"
) -> Job:
    """Declares a job, for `serve --jobs` and `deploy --jobs`. Text that `on_trigger` returns is notified."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise Invalid(f"{shown(name)} is not a job's name. Use up to 64 lowercase letters, digits, - and _.")
    if not triggers or not all(isinstance(trigger, Trigger) for trigger in triggers):
        raise Invalid(f"The job {name} needs a list of triggers, such as [Triggers.webhook()].")
    if not callable(on_trigger):
        raise Invalid(f"The job {name} needs a function as its on_trigger.")
    for trigger in triggers:
        namesakes = [other for other in triggers if other.name == trigger.name]
        if len(namesakes) > 1 and not all(other.provider for other in namesakes):
            raise Invalid(f"The job {name} has two triggers called {trigger.name}. Give one a name=.")
    job = Job(name, tuple(triggers), on_trigger, timeout)
    if (loaded := _loading.get()) is not None:
        if any(other.name == name for other in loaded):
            raise Invalid(f"Two jobs are called {name}. Rename one.")
        loaded.append(job)
    return job


def load_jobs(file: Path) -> list[Job]:
    """Runs the file, which can import what lies beside it, and gives the jobs that it creates."""
    spec = spec_from_file_location(MODULE, file.resolve())
    if not (file.is_file() and spec and spec.loader):
        raise NotFound(f"{file} is no Python file. Give --jobs the .py file that calls create_job.")
    sys.path.insert(0, str(file.resolve().parent))
    module = sys.modules[MODULE] = module_from_spec(spec)
    jobs: list[Job] = []
    before = _loading.set(jobs)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise Invalid(f"{file} cannot be loaded. {describe(error, file.resolve().parent)}") from None
    finally:
        _loading.reset(before)
    if not jobs:
        raise Invalid(f"{file} creates no job. Call create_job at its top level.")
    return jobs


def describe(error: BaseException, folder: Path) -> str:
    """What went wrong, and the last line of the operator's own code that it passed."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if Path(f.filename).is_relative_to(folder) and not _is_library(f.filename)]
    where = f" At {Path(own[-1].filename).relative_to(folder)}:{own[-1].lineno}." if own else ""
    return f"{type(error).__name__}: {str(error)[:2000].rstrip('.')}.{where}"


def _is_library(filename: str) -> bool:
    return "site-packages" in filename or Path(filename).is_relative_to(Path(__file__).parent.parent)
