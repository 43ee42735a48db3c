"""`--jobs FILE`, for `serve` and `deploy`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wakeful.registry.installing.jobs import DeclaredJob, install_jobs
from wakeful.registry.people.accounts import owner_of
from wakeful.runs.platform import Platform
from wakeful.store.store import Store
from wakeful.store.triggers import InstalledTrigger
from wakeful.wiring.settings import Config, known


@dataclass(frozen=True)
class Shipment:
    jobs: Sequence[DeclaredJob] = ()
    files: Mapping[str, Path] = field(default_factory=dict)  # By their place in the function.


def shipment_of(file: Path, allow_hosts: str) -> Shipment:
    """The file, the modules and packages beside it, and `<its name>.requirements.txt`. Nothing else."""
    from wakeful.sdk.jobs import load_jobs

    rules = known(Config({**os.environ, "WAKEFUL_ALLOW_HOSTS": allow_hosts}))
    jobs, folder = [job.declared(rules) for job in load_jobs(file)], file.resolve().parent
    packages = (start.parent for start in folder.glob("*/__init__.py"))
    modules = [*folder.glob("*.py"), *(module for package in packages for module in package.rglob("*.py"))]
    files = {f"code/{module.relative_to(folder).as_posix()}": module for module in sorted(modules)}
    files[f"code/{file.name}"] = file
    if (requirements := file.with_suffix(".requirements.txt")).is_file():
        files["requirements.txt"] = requirements
    return Shipment(jobs, files)


def serve_jobs(platform: Platform, file: Path | None) -> tuple[Platform, list[str]]:
    """Gives the platform that can run the file's jobs, and lines for the operator."""
    if file is None:
        return platform, settle_jobs(platform.store, [])
    from wakeful.sdk.hosting import host_jobs
    from wakeful.sdk.jobs import load_jobs

    jobs = load_jobs(file)
    declared = [job.declared(platform.known) for job in jobs]
    return host_jobs(platform, jobs, file.resolve().parent), settle_jobs(platform.store, declared)


def settle_jobs(store: Store, jobs: Sequence[DeclaredJob]) -> list[str]:
    """Starts the triggers of these jobs and stops those of any other. Gives a line for each trigger."""
    install_jobs(store, owner_of(store).id, jobs)
    return [_line(job, found) for job in jobs for found in store.all(InstalledTrigger.of(job.install_id))]


def _line(job: DeclaredJob, installed: InstalledTrigger) -> str:
    line = f"Job {job.name}, trigger {installed.name}: {installed.trigger.describe()}."
    if installed.paused:
        return f"{line} It is paused. {installed.paused}"
    if not installed.enabled:
        return f"{line} It is switched off."
    if (setup := installed.trigger.definition.words.setup) and not installed.endpoint:
        return f"{line}\n  {replace(setup, subject=f'{job.install_id} {installed.name}')}"
    return line
