"""Watches one process with one provider, on its own thread, so that a provider that hangs stops no other."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Event as Flag
from threading import Thread

from wakeful.errors import Forbidden
from wakeful.observe.binding import Bound, NotBound, Outcome, Unavailable
from wakeful.observe.claims import Claims
from wakeful.observe.feed import Event, Feed
from wakeful.observe.files import FileLocation
from wakeful.observe.processes import Process, RunningProcess, is_alive
from wakeful.observe.provider import Plugin, Terminal, identify
from wakeful.observe.session import WaitReason
from wakeful.ports.clock import Clock

_READS_PER_BIND = 4


@dataclass(frozen=True)
class Notice:
    """Says why a CLI's events are missing or incomplete. With no `outcome`, the CLI has gone."""

    provider: str
    process: Process
    outcome: NotBound | Unavailable | None


class Watcher:
    def __init__(
        self,
        plugin: Plugin,
        running: RunningProcess,
        claims: Claims,
        clock: Clock,
        since: float,
        report: Callable[[Event | Notice], None],
    ) -> None:
        self.running = running
        self.last_heartbeat = time.monotonic()
        self.finished = Flag()
        self._plugin, self._claims, self._clock, self._since = plugin, claims, clock, since
        self._report = report
        self._stopping = Flag()
        # Old feeds are kept, so that returning to an earlier session repeats no events.
        self._feeds: dict[tuple[Path, str], Feed] = {}
        self._current: tuple[FileLocation, Feed] | None = None
        self._waiting: WaitReason | None = None
        self._busy: bool | None = None
        self._notified: set[NotBound | Unavailable] = set()

    @property
    def has_bound(self) -> bool:
        return bool(self._feeds)

    def start(self, interval: float, *, once: bool) -> None:
        if once:
            self.stop()
        Thread(target=self._run, args=(interval,), daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def notify(self, outcome: NotBound | Unavailable) -> None:
        if outcome not in self._notified:
            self._notified.add(outcome)
            self._report(Notice(self._plugin.manifest.id, self.running.process, outcome))

    def _run(self, interval: float) -> None:
        try:
            if self._plugin.provider.matches_foreground(self.running.process):
                self._watch(interval)
        except BaseException as error:
            self.notify(_failure(error))
        finally:
            self.finished.set()

    def _watch(self, interval: float) -> None:
        reads, alive = 0, True
        while alive:
            self.last_heartbeat = time.monotonic()
            last = self._stopping.is_set()
            alive = is_alive(self.running.system)
            if self._current and self._current[1].follower.was_rewritten():
                self._start_over(*self._current)
            if alive and (not self._current or reads % _READS_PER_BIND == 0):
                self._bind()
            self._read(final=not alive)
            if last:
                break
            reads += 1
            self._stopping.wait(interval if self._current else interval * 2)
        self._stop_session("observer-stopped" if alive else "exited")

    def _bind(self) -> None:
        terminal = Terminal(self._plugin, self.running, self._claims)
        try:
            outcome = self._ask_provider(terminal)
            location = terminal._proven(outcome.proof) if isinstance(outcome, Bound) else None
        except Exception as error:
            outcome, location = _failure(error), None
        pid = self.running.process.pid
        if (
            isinstance(outcome, Bound)
            and location
            and self._claims.take(location.path, pid, outcome.proof.kind)
        ):
            self._start_session(
                outcome, location, stale=not terminal.written_since_start(outcome.proof.journal)
            )
        elif isinstance(outcome, Unavailable):
            self.notify(outcome)
        elif not self._current:
            self.notify(NotBound())
        if self._current and self._claims.is_held_by_another(self._current[0].path, pid):
            self._stop_session("replaced")

    def _ask_provider(self, terminal: Terminal) -> Outcome:
        if missing := set(self._plugin.manifest.required_capabilities) - terminal.capabilities:
            return Unavailable("environment-capability-missing", ", ".join(sorted(missing)))
        outcome = self._plugin.provider.observe(terminal)
        return outcome if isinstance(outcome, Outcome) else Unavailable("malformed-observation")

    def _start_session(self, bound: Bound, location: FileLocation, *, stale: bool) -> None:
        key = (location.path, bound.identity.session_id)
        known = self._feeds.get(key)
        self._waiting, self._busy = bound.waiting, bound.busy
        if self._current and self._current[1] is known:
            return
        if self._current and self._current[0].path != location.path:
            self._read()
            self._claims.release(self._current[0].path, self.running.process.pid)
        self._stop_session("replaced")
        process, mapping = self.running.process, bound.mapping_version
        feed = known or Feed(
            self._plugin, location.open, bound.identity, mapping, process, self._clock, self._report
        )
        self._feeds[key], self._current = feed, (location, feed)
        feed.start(bound.proof.kind)
        self._read(old_before=max(self._since, process.started))
        if stale:
            feed.end_abandoned_turn()

    def _start_over(self, location: FileLocation, feed: Feed) -> None:
        """Rereads a rewritten journal. If it holds another session, that needs a new proof."""
        identity = identify(self._plugin.provider, location.open)
        if identity and identity.session_id != feed.identity.session_id:
            self._stop_session("replaced")
        feed.follower.rewind()

    def _read(self, *, old_before: float = 0, final: bool = False) -> None:
        if self._current:
            feed = self._current[1]
            for error in feed.read(old_before=old_before, final=final):
                self.last_heartbeat = time.monotonic()
                if error:
                    self.notify(_failure(error))
            feed.end_turn_if_quiet(busy=self._busy, old_before=old_before)
            feed.set_waiting(self._waiting)

    def _stop_session(self, reason: str) -> None:
        if self._current:
            self._current[1].stop(reason)
            self._current = None


def _failure(error: BaseException) -> Unavailable:
    # A provider's own message is not shown, because it could quote the journal.
    detail = str(error) if isinstance(error, Forbidden) else type(error).__name__
    return Unavailable("provider-failed", detail)
