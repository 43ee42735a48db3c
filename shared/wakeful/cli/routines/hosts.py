"""The two hosts of routines, this machine and the deployment. Both classes have the same methods."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from wakeful.cli import session
from wakeful.cli.events import Event
from wakeful.cli.output import warn
from wakeful.engine.following import follow
from wakeful.errors import Invalid, NotFound, Refused
from wakeful.manifest.models import check_model_id
from wakeful.manifest.routine import Routine, for_deployment, identify
from wakeful.manifest.rules.deny import DenyRule
from wakeful.registry.installing.routines import (
    RoutineRun,
    RoutineStatus,
    switch_routine,
    under_way,
    usage_fields,
)
from wakeful.routines import results
from wakeful.routines.config import served_tools, workdir_of
from wakeful.routines.definitions import read_definitions
from wakeful.routines.keys import machine_config
from wakeful.routines.machine import Machine
from wakeful.routines.settings import read_settings
from wakeful.runs.history import list_runs
from wakeful.runs.routines import routine_warnings
from wakeful.store.routines import SavedRoutine
from wakeful.store.runs import Usage
from wakeful.wiring.embedded import machine_zone


class ThisMachine:
    def __init__(self) -> None:
        self.machine = Machine()
        self.machine.end_orphans()
        self.machine.write_logs()
        self.machine.sync()

    def statuses(self) -> list[RoutineStatus]:
        return [self.status(saved.routine.id) for saved in self.machine.saved()]

    def find(self, wanted: str, or_deleted: bool = False) -> str:
        """The id. With `or_deleted`, it also finds a deleted routine whose logs are still there."""
        if or_deleted and results.has_results(wanted):
            return wanted
        return identify(wanted, {saved.routine.id: saved.routine.name for saved in self.machine.saved()})

    def status(self, routine_id: str) -> RoutineStatus:
        written = next((routine for routine in read_definitions() if routine.id == routine_id), None)
        status = self.machine.status(self._saved(routine_id))
        return status.model_copy(update={"definition": written.written()}) if written else status

    def save(self, routine: Routine, new: bool) -> RoutineStatus:
        machine = self.machine
        workdir_of(routine)
        check_model_id(str(machine.settings.fill(routine, machine_zone()).model), machine.platform.known)
        for name in routine.servers:
            machine.settings.server(name)
        _check_rules_with_servers(routine, machine)

        def edit(routines: list[Routine]) -> list[Routine]:
            if all(other.id != routine.id for other in routines):
                return [*routines, routine]
            if new:
                raise Refused(f"There is already a routine {routine.id}. Edit it, or choose another name.")
            return [routine if other.id == routine.id else other for other in routines]

        machine.sync(edit)
        for warning in routine_warnings(
            machine.platform, machine.embedded.user, self._saved(routine.id).routine
        ):
            warn(f"warning: {warning}")
        return self.status(routine.id)

    def switch(self, routine_id: str, enabled: bool) -> RoutineStatus:
        self.machine.sync(lambda every: [r.but(enabled=enabled) if r.id == routine_id else r for r in every])
        switch_routine(self.machine.store, self._saved(routine_id), enabled)
        return self.status(routine_id)

    def delete(self, routine_id: str, purge: bool) -> None:
        self.machine.sync(lambda every: [routine for routine in every if routine.id != routine_id])
        if purge:
            results.purge(routine_id)

    @contextmanager
    def run(self, routine_id: str) -> Iterator[Iterator[Event]]:
        """Leaving before the last event cancels the run."""
        saved = self._saved(routine_id)
        if under_way(self.machine.store, saved):
            warn("An earlier run is under way. This one starts when that has ended.")
        with self.machine.running(saved) as run_id:
            yield (entry.public() for entry in follow(self.machine.store, run_id))

    def runs(self, routine_id: str, limit: int) -> list[RoutineRun]:
        store, saved = self.machine.store, self._get(routine_id)
        stored = list_runs(store, saved.install, limit).items if saved else []
        runs = {run.id: RoutineRun.of(run) for run in stored}
        runs |= {run.id: run for run in islice(results.written_runs(routine_id), limit)}
        return [runs[id] for id in sorted(runs, reverse=True)[:limit]]

    def summary(self, routine_id: str, run: RoutineRun) -> str:
        file = results.log_files(routine_id, run)[1]
        return file.read_text("utf-8") if file.exists() else results.summary(routine_id, run, [])

    def _get(self, routine_id: str) -> SavedRoutine | None:
        return self.machine.store.get(SavedRoutine.at(self.machine.embedded.user.id, routine_id))

    def _saved(self, routine_id: str) -> SavedRoutine:
        if (saved := self._get(routine_id)) is None:
            raise NotFound(f"The routine {routine_id} has just been deleted.")
        return saved


class Deployment:
    def __init__(self) -> None:
        self._client = session.client()

    def statuses(self) -> list[RoutineStatus]:
        return list(map(RoutineStatus.model_validate, self._client.items("/v1/routines")))

    def find(self, wanted: str, or_deleted: bool = False) -> str:
        return identify(wanted, {status.id: status.name for status in self.statuses()})

    def status(self, routine_id: str) -> RoutineStatus:
        return RoutineStatus.model_validate(self._client.call("GET", f"/v1/routines/{routine_id}"))

    def save(self, routine: Routine, new: bool) -> RoutineStatus:
        config = machine_config()
        settings, servers = read_settings(config), {}
        routine = settings.fill(for_deployment(routine), machine_zone())
        routine.check_rules("")
        for name in routine.servers:
            if (server := settings.server(name)).command:
                raise Invalid(
                    f"The MCP server {name} is a program on this machine, which a deployment cannot start."
                )
            token = server.secrets(name, config.environ).get(server.token_env or "")
            servers[name] = {"url": server.url, "token": token, "header": server.header}
        _check_rules_with_servers(routine)
        method, route = ("POST", "/v1/routines") if new else ("PUT", f"/v1/routines/{routine.id}")
        answer = self._client.call(method, route, {"routine": routine.written(), "servers": servers})
        for warning in answer["warnings"]:
            warn(f"warning: {warning}")
        return RoutineStatus.model_validate(answer)

    def switch(self, routine_id: str, enabled: bool) -> RoutineStatus:
        return RoutineStatus.model_validate(
            self._client.call("PATCH", f"/v1/routines/{routine_id}", {"enabled": enabled})
        )

    def delete(self, routine_id: str, purge: bool) -> None:
        if not purge and self.runs(routine_id, 1):
            raise Refused(
                "In a deployment, a routine's runs are deleted with it. Add --purge to agree, or disable it."
            )
        self._client.call("DELETE", f"/v1/routines/{routine_id}")

    @contextmanager
    def run(self, routine_id: str) -> Iterator[Iterator[Event]]:
        run_id = self._client.call("POST", f"/v1/routines/{routine_id}/run")["id"]
        try:
            yield self._client.events(run_id)
        except KeyboardInterrupt:
            self._client.call("POST", f"/v1/runs/{run_id}/cancel")
            raise

    def runs(self, routine_id: str, limit: int) -> list[RoutineRun]:
        runs = self._client.items(
            f"/v1/installs/{self.status(routine_id).install}/runs", limit=min(limit, 200)
        )
        return [_run_of(run) for run in islice(runs, limit)]

    def summary(self, routine_id: str, run: RoutineRun) -> str:
        events = list(self._client.items(f"/v1/runs/{run.id}/log"))
        return results.summary(self.status(routine_id).name, run, events)


Host = ThisMachine | Deployment


def open_host(remote: bool) -> Host:
    return Deployment() if remote else ThisMachine()


def _run_of(run: dict[str, Any]) -> RoutineRun:
    return RoutineRun.model_validate(run | usage_fields(Usage.model_validate(run["usage"])))


def _check_rules_with_servers(routine: Routine, machine: Machine | None = None) -> None:
    """Only a server knows its functions, so it is asked if a rule names one."""
    if any(DenyRule.parse(rule).tool not in routine.functions for rule in routine.deny):
        served_tools((machine or Machine()).platform, routine)
