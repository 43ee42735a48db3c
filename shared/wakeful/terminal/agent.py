"""`TerminalAgent`: runs tasks in a terminal, and starts and removes the container."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from secrets import token_hex
from threading import RLock
from typing import Any, Self

from wakeful.errors import Invalid
from wakeful.store.log import Entry
from wakeful.store.runs import Usage
from wakeful.terminal.container import ContainerSpec, open_container
from wakeful.terminal.docker_api import connect
from wakeful.terminal.driver import Driver
from wakeful.terminal.machine import Host, Machine
from wakeful.terminal.recorder import EventRecorder, Stopwatch
from wakeful.terminal.tmux import TmuxSession


@dataclass(frozen=True)
class TerminalResult:
    content: str  # The whole pane.
    status: str
    reply: str | None
    error: str | None
    usage: Usage


class TerminalAgent:
    """A model that types into tmux, in a container that is found or made on first use.

    `options` are a run's budgets (`timeout`, `tokens`, `max_turns`, `max_tool_calls`, `usd_per_run`),
    `deny` rules, and more `instructions`. With `host=True` the model types on this computer, as you.
    """

    def __init__(
        self,
        model: str,
        docker_image: str = "ubuntu:22.04",
        container_name: str = "terminus-container",
        event_recorder: EventRecorder | None = None,
        *,
        install_timeout: float = 30,
        pull: bool = True,
        network: str | None = None,
        host: bool = False,
        **options: Any,
    ) -> None:
        if host and network:
            raise Invalid("network is a container's setting, and does nothing on the host.")
        self.container_name, self.event_recorder = container_name, event_recorder
        self._driver = Driver.of(model, options)
        self._spec = ContainerSpec(docker_image, entrypoint=["sh"], command=["-i"], network=network)
        self._install_timeout, self._pull, self._host = install_timeout, pull, host
        self._lock = RLock()
        self._machine: Machine | None = None
        self._release: Callable[[], object] = lambda: None
        self._sessions: dict[str, TmuxSession] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup()

    def run(self, task: str, tmux_session: TmuxSession | str | None = None) -> TerminalResult:
        """With no session, the task gets a new shell. A run that fails says so in `status` and `error`."""
        if not task.strip():
            raise Invalid("The task is empty.")
        session = tmux_session if isinstance(tmux_session, TmuxSession) else self.get_session(tmux_session)
        stopwatch = Stopwatch(self._driver.model.id)

        def record(entry: Entry) -> None:
            if self.event_recorder and (event := stopwatch.read(entry)):
                self.event_recorder.record(event)

        run = self._driver.drive(task, session, record)
        return TerminalResult(
            session.capture_pane(capture_entire=True), run.status, run.reply, run.error, run.usage
        )

    def get_session(self, name: str | None = None) -> TmuxSession:
        """The shell of that name, which keeps its state from task to task. With no name, a new one."""
        name = f"task-{token_hex(4)}" if name is None else name
        with self._lock:
            if name not in self._sessions:
                self._sessions[name] = TmuxSession(self._machine or self._start(), name)
            return self._sessions[name]

    def cleanup(self) -> None:
        """Removes the container, if this agent made it. Garbage collection and a normal exit do the same."""
        with self._lock:
            self._machine, self._sessions = None, {}
            self._release()

    def _start(self) -> Machine:
        if self._host:
            return self._keep(Host())
        container = open_container(connect(), self.container_name, self._spec, pull=self._pull)
        self._keep(container)
        try:
            container.ensure_tmux(self._install_timeout)
        except BaseException:
            self.cleanup()
            raise
        return container

    def _keep(self, machine: Machine) -> Machine:
        self._machine, self._release = machine, weakref.finalize(self, machine.release)
        return machine
