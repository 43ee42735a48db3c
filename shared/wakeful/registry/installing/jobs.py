"""Installing SDK jobs for the owner. A job's install id comes from its name, so its URLs survive edits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wakeful.manifest.agent import Agent
from wakeful.manifest.known import Known
from wakeful.manifest.packages.package import Package
from wakeful.registry.installing.programs import load_program
from wakeful.registry.installing.unpublished import install_unpublished
from wakeful.registry.publishing.packages import agent_release
from wakeful.store import programs
from wakeful.store.installs import Install, InstallMark
from wakeful.store.store import Store
from wakeful.triggers.sync import sync_triggers


@dataclass(frozen=True)
class DeclaredJob:
    name: str
    package: Package
    agent: Agent

    @property
    def install_id(self) -> str:
        return programs.JOB + self.name


def declare_job(known: Known, name: str, triggers: Mapping[str, Any], timeout: str) -> DeclaredJob:
    """`triggers` are as in terminus.json."""
    # A job's budgets bind the total of its children. Each child has the default budgets, so the job has none.
    policy = {"budgets": {"timeout": timeout, "tokens": 0, "max_turns": 0, "max_tool_calls": 0}}
    return DeclaredJob(name, *load_program(known, "Runs `on_trigger`.", {"triggers": triggers}, policy))


def install_jobs(store: Store, owner: str, jobs: Sequence[DeclaredJob]) -> None:
    """Installs these jobs, and stops any other from waking. That job keeps its history and its URLs."""
    for job in jobs:
        install = install_unpublished(store, owner, job.install_id, job.name, job.package, job.agent)
        sync_triggers(store, install, job.agent.manifest.triggers)
    declared = {job.install_id for job in jobs}
    for mark in store.all(InstallMark.of(owner, "local")):
        left_out = mark.install.startswith(programs.JOB) and mark.install not in declared
        if left_out and (other := store.get(Install.at(mark.install))):
            sync_triggers(store, other, agent_release(store, other.release)[1].manifest.triggers, armed=False)
