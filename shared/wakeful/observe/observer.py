"""Finds the agent CLIs as they come and go, and gathers their watchers' events into one stream."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event as Flag

import psutil

from wakeful.errors import NotFound, Refused
from wakeful.observe.binding import Unavailable
from wakeful.observe.claims import Claims
from wakeful.observe.feed import Event
from wakeful.observe.processes import find_running, is_alive
from wakeful.observe.provider import Plugin
from wakeful.observe.watcher import Notice, Watcher
from wakeful.ports.clock import Clock

_READS_PER_SCAN = 4


class Observer:
    """With `pids`, observes only those processes and their descendants, and ends when they end."""

    def __init__(
        self,
        plugins: Sequence[Plugin],
        clock: Clock,
        pids: Sequence[int] = (),
        *,
        interval: float = 0.25,
        timeout: float = 10,
    ) -> None:
        if os.name != "posix":
            raise Refused("Terminals can be observed on Linux and macOS. Here, use --journal FILE.")
        self._plugins, self._clock, self._interval, self._timeout = plugins, clock, interval, timeout
        self._roots = [_named(pid) for pid in pids] or None
        self._since = clock.now()
        self._claims = Claims(sees_all=not pids)
        self._watchers: dict[tuple[str, psutil.Process], Watcher] = {}
        self._reports: SimpleQueue[Event | Notice] = SimpleQueue()

    def run(self, stop: Flag, *, once: bool = False) -> Iterator[Event | Notice]:
        try:
            self._scan(once=once)
            while not (once or stop.is_set()) and (not self._roots or any(map(is_alive, self._roots))):
                yield from self._gather(self._interval * _READS_PER_SCAN)
                self._scan(once=False)
        finally:
            for watcher in self._watchers.values():
                watcher.stop()
        while not all(each.finished.is_set() or self._hangs(each) for each in self._watchers.values()):
            yield from self._gather(0.02)
        yield from self._gather(0)

    def _scan(self, *, once: bool) -> None:
        names = {name for plugin in self._plugins for name in plugin.manifest.executables}
        every = find_running(names, self._roots)
        found = [running for running in every if running.in_foreground]
        in_front = {running.system for running in found}
        for (provider, system), watcher in list(self._watchers.items()):
            # A CLI that was bound stays watched while it is suspended or in the background.
            over = watcher.finished.is_set() or (self._hangs(watcher) and not is_alive(system))
            if system not in in_front and (over or not watcher.has_bound):
                watcher.stop()
                del self._watchers[provider, system]
                self._reports.put(Notice(provider, watcher.running.process, None))

        new = {
            (plugin.manifest.id, running.system): Watcher(
                plugin, running, self._claims, self._clock, self._since, self._reports.put
            )
            for running in found
            for plugin in self._plugins
            if running.process.executable_name in plugin.manifest.executables
            and (plugin.manifest.id, running.system) not in self._watchers
        }
        self._watchers |= new
        # Claims must know of every CLI, even one with no terminal, before any watcher claims a journal.
        # The watchers' own records win, because a process's start time differs a little at each reading.
        known = [*every, *(watcher.running for watcher in self._watchers.values())]
        self._claims.set_processes(list({each.process.pid: each.process for each in known}.values()))
        for watcher in new.values():
            watcher.start(self._interval, once=once)

    def _hangs(self, watcher: Watcher) -> bool:
        hangs = not watcher.finished.is_set() and time.monotonic() - watcher.last_heartbeat > self._timeout
        if hangs:
            watcher.notify(Unavailable("provider-timeout"))
        return hangs

    def _gather(self, seconds: float) -> Iterator[Event | Notice]:
        deadline = time.monotonic() + seconds
        with suppress(Empty):
            while True:
                yield self._reports.get(timeout=max(0, deadline - time.monotonic()))


def _named(pid: int) -> psutil.Process:
    try:
        process = psutil.Process(pid)
        if process.uids().real != os.getuid():
            raise Refused(f"Process {pid} is another user's. Observe it as that user.")
    except (psutil.Error, ValueError, OverflowError):
        raise NotFound(f"There is no process {pid}.") from None
    return process
