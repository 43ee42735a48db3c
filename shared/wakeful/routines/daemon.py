"""The daemon: runs the platform's workers and tick, and applies edits of the routines' files."""

import logging
import math
import os
import subprocess
import sys
from contextlib import ExitStack
from threading import Event

import tzlocal

from wakeful.errors import WakefulError
from wakeful.ports.clock import iso
from wakeful.registry.installing.routines import trigger_of, under_way
from wakeful.routines.daemon_lock import DaemonInfo, sole_daemon
from wakeful.routines.machine import Machine
from wakeful.routines.paths import config_file, definitions_file, keys_file
from wakeful.store.runs import RunJob
from wakeful.store.triggers import Slot
from wakeful.wiring.embedded import machine_zone

log = logging.getLogger(__name__)
LOOK_SECONDS = 1
SYNC_SECONDS = 60  # Also without an edit, since the machine's zone can change.
RESTART_SECONDS = 10
HEAD_START_SECONDS = 5  # So that `routine run` gets to do its own run, with the keys of its shell.
# Without -P, a folder named wakeful in the working folder would be run instead.
WAKEFUL = (sys.executable, "-P", "-m", "wakeful")


def run_daemon(ending: Event, serve_port: int | None = None) -> None:
    machine = Machine()
    clock, variables = machine.store.clock, tuple(name for name, value in os.environ.items() if value)
    info = DaemonInfo(
        pid=os.getpid(), started_at=iso(clock.now()), serve_port=serve_port, variables=variables
    )
    edits, server = _Edits(machine), None if serve_port is None else _Server(machine, serve_port)
    with sole_daemon(info), ExitStack() as cleanup:
        edits.apply()  # Before any worker starts, so that what was disabled meanwhile does not fire.
        cleanup.callback(machine.write_logs)
        if server:
            cleanup.callback(server.stop)
        cleanup.enter_context(machine.embedded)
        log.info("The daemon is running, as process %d.", info.pid)
        while not ending.is_set():
            try:
                edits.look()
                _ring_what_is_due(machine)
                for routine, run in machine.write_logs(unfinished=False):
                    log.info("%s: %s (%s)", routine.id, run.status, run.id)
                if server:
                    server.ensure_running()
            except (WakefulError, OSError) as error:
                log.warning("%s", error)
                ending.wait(RESTART_SECONDS)
            ending.wait(LOOK_SECONDS)


def _ring_what_is_due(machine: Machine) -> None:
    """Another process's rings never arrive here, and the tick would make up for them only a minute late."""
    for saved in machine.saved():
        for run_id in under_way(machine.store, saved):
            machine.embedded.ring_if_due(RunJob.at(run_id), HEAD_START_SECONDS)
        if trigger := trigger_of(machine.store, saved):
            machine.embedded.ring_if_due(Slot.at(trigger.id))


class _Edits:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._seen = self._applied = _stamps()
        self._applied_at = -math.inf
        self._problem: str | None = None

    def look(self) -> None:
        """Applies an edit once the files are the same at two checks, since editors may remove one first."""
        before, self._seen = self._seen, _stamps()
        stale = abs(self._machine.store.clock.now() - self._applied_at) > SYNC_SECONDS
        if self._seen == before and (self._seen != self._applied or stale):
            self.apply()

    def apply(self) -> None:
        machine = self._machine
        self._applied, self._applied_at = self._seen, machine.store.clock.now()
        try:
            self._follow_zone()
            machine.reconfigure()
            machine.sync()
            self._problem = None
        except (WakefulError, OSError) as error:
            if str(error) != self._problem:
                log.warning("The routines stay as they were until this is fixed. %s", error)
            self._problem = str(error)

    def _follow_zone(self) -> None:
        try:
            tzlocal.reload_localzone()
        except (LookupError, ValueError, OSError):
            return
        store, user = self._machine.store, self._machine.embedded.user.but(timezone=machine_zone())
        if store.get(user.ref) != user:
            store.transact(lambda tx: tx.put(user))


def _stamps() -> list[tuple[int, int, int] | None]:
    found = (
        file.stat() if file.exists() else None for file in (definitions_file(), config_file(), keys_file())
    )
    return [(stat.st_mtime_ns, stat.st_size, stat.st_ino) if stat else None for stat in found]


class _Server:
    """`wakeful serve` as a child, with the keys of daemon.env. It starts again if it ends or they change."""

    def __init__(self, machine: Machine, port: int) -> None:
        self._machine, self._port = machine, port
        self._process: subprocess.Popen[bytes] | None = None
        self._environ: dict[str, str] = {}
        self._started_at = -math.inf

    def ensure_running(self) -> None:
        environ, now = dict(self._machine.platform.config.environ), self._machine.store.clock.now()
        alive = self._process is not None and self._process.poll() is None
        if environ != self._environ or (not alive and abs(now - self._started_at) > RESTART_SECONDS):
            self.stop()
            self._environ, self._started_at = environ, now
            command = [*WAKEFUL, "serve", "--port", str(self._port)]
            # It prints a link that signs in, which does not belong in a log.
            output = None if os.isatty(1) else subprocess.DEVNULL
            self._process = subprocess.Popen(command, env=environ, stdin=subprocess.DEVNULL, stdout=output)
            log.info("`serve` has been started, as process %d.", self._process.pid)

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            try:
                self._process.wait(RESTART_SECONDS + 5)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
