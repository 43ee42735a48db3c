"""The routines of this machine, as each command and the daemon open them.

All these processes share one store. A run's lease ensures that only one of them works on the run.
"""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from threading import Thread

from wakeful.engine.following import pauses
from wakeful.engine.signals import cancel
from wakeful.errors import Unavailable, WakefulError
from wakeful.manifest.reading.problems import place_of, refuse
from wakeful.manifest.routine import Routine
from wakeful.ports.clock import Clock
from wakeful.registry.installing.routines import (
    RoutineRun,
    RoutineStatus,
    remove_routine,
    save_routine,
    start_routine,
    status,
    switch_routine,
    under_way,
)
from wakeful.routines import results
from wakeful.routines.config import configure_routine
from wakeful.routines.daemon_lock import running_daemon
from wakeful.routines.definitions import read_definitions, write_definitions
from wakeful.routines.keys import machine_config
from wakeful.routines.paths import definitions_file, private, state_folder
from wakeful.routines.settings import RoutineSettings, read_settings
from wakeful.runs.jobs import answer
from wakeful.runs.platform import Platform
from wakeful.runs.reaper import abandoned_rows, end_run, reap
from wakeful.store.installs import Install
from wakeful.store.registry_jobs import EraseInstall
from wakeful.store.routines import SavedRoutine
from wakeful.store.runs import Run
from wakeful.triggers.settings import TriggerSettings
from wakeful.wiring.embedded import LOCAL_USER, Embedded, machine_zone

LOOK_SECONDS = 0.25
CANCEL_SECONDS = 5
ORPHANED = "The process that ran it ended first, and no daemon was there to carry on."


class Machine:
    def __init__(self, clock: Clock | None = None) -> None:
        self.embedded = Embedded(state_folder(), machine_config(), clock, adjust=configure_routine)
        self.store = self.embedded.store

    @property
    def platform(self) -> Platform:
        return self.embedded.platform

    @property
    def settings(self) -> RoutineSettings:
        return read_settings(self.platform.config)

    def reconfigure(self) -> None:
        """Applies edits of config.toml and daemon.env, unless they are broken."""
        read_settings(config := machine_config())
        self.embedded.platform = replace(self.platform, config=config)

    def sync(self, edit: Callable[[list[Routine]], list[Routine]] | None = None) -> list[Routine]:
        """Applies `edit` to routines.json, and syncs the store with that file. An error changes neither."""
        with self._locked():
            routines = edit(read_definitions()) if edit else read_definitions()
            filled = list(self._filled(routines))
            if edit:
                write_definitions(routines)
            for routine in filled:
                save_routine(self.store, LOCAL_USER, routine)
            for saved in self.saved():
                if all(routine.id != saved.routine.id for routine in routines):
                    self._remove(saved)
        return routines

    def saved(self) -> list[SavedRoutine]:
        return list(self.store.all(SavedRoutine.of(LOCAL_USER)))

    def status(self, saved: SavedRoutine) -> RoutineStatus:
        return status(self.store, saved, next(results.written_runs(saved.routine.id), None))

    def write_logs(self, unfinished: bool = True) -> list[tuple[Routine, RoutineRun]]:
        with self._locked():
            return [
                (saved.routine, run)
                for saved in self.saved()
                for run in results.write_logs(self.store, saved, unfinished)
            ]

    def end_orphans(self) -> None:
        """Without a daemon, the run of a process that died would hold up its routine for ever."""
        while abandoned_rows(self.store, 0) and not running_daemon() and reap(self.embedded, ORPHANED):
            pass  # Ending a run makes the next in its queue due.

    @contextmanager
    def running(self, saved: SavedRoutine) -> Iterator[str]:
        """Starts a run and works on it, and on nothing else. Leaving before its end cancels it."""
        run_id = start_routine(self.store, self.platform.config.read(TriggerSettings), saved)
        worker = Thread(target=self._work_until_finished, args=(run_id,), daemon=True)
        try:
            worker.start()
            yield run_id
        finally:
            self.store.transact(partial(cancel, run_id=run_id, reason="The run was interrupted."))
            worker.join()
            self.write_logs()

    def _remove(self, saved: SavedRoutine) -> None:
        """First ends the routine's runs and writes their logs, since the store is about to delete them."""
        store, install = self.store, self.store.get(Install.at(saved.install))
        switch_routine(store, saved, False)
        for pause in pauses(CANCEL_SECONDS):
            if not (runs := under_way(store, saved)):
                break
            for run_id in runs:
                end_run(self.embedded, run_id, "The routine was deleted.")
            time.sleep(pause)
        results.write_logs(store, saved, unfinished=True)
        remove_routine(store, saved)
        while install and answer(self.platform, EraseInstall(install=install).ref.key):
            pass

    def _work_until_finished(self, run_id: str) -> None:
        while True:
            with suppress(Unavailable):  # The run has been given back, and is tried again.
                self.embedded.work_on(run_id)
                if (run := self.store.get(Run.at(run_id))) is None or run.finished:
                    return
                self.end_orphans()
            time.sleep(LOOK_SECONDS)

    def _filled(self, routines: list[Routine]) -> Iterator[Routine]:
        settings, zone = self.settings, machine_zone()
        for index, routine in enumerate(routines):
            try:
                yield settings.fill(routine, zone)
            except WakefulError as error:
                raise refuse(place_of(str(definitions_file()), ("routines", index)), str(error)) from None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with (private(state_folder()) / "edit.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
