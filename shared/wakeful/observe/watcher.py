"""Watches one process with one provider, on a thread of its own, so that a provider can stall only itself."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Event as Flag
from threading import Thread

from wakeful.errors import Forbidden
from wakeful.observe.claims import Claims
from wakeful.observe.feed import Event, Feed, identify
from wakeful.observe.files import Place
from wakeful.observe.processes import Process, Running, is_alive
from wakeful.observe.provider import Bound, NotBound, Outcome, Plugin, Unavailable
from wakeful.observe.session import WaitReason
from wakeful.observe.terminal import Terminal
from wakeful.ports.clock import Clock

_READS_PER_LOOK = 4


@dataclass(frozen=True)
class Notice:
    """Why a process that a provider knows has no events, or lacks some. With no `outcome`, it is gone."""

    provider: str
    process: Process
    outcome: NotBound | Unavailable | None


class Watcher:
    def __init__(
        self,
        plugin: Plugin,
        running: Running,
        claims: Claims,
        clock: Clock,
        since: float,
        report: Callable[[Event | Notice], None],
    ) -> None:
        self.running = running
        self.last_sign_of_life = time.monotonic()
        self.finished = Flag()
        self._plugin, self._claims, self._clock, self._since = plugin, claims, clock, since
        self._report = report
        self._stopping = Flag()
        # Kept, so that going back to a session repeats nothing.
        self._feeds: dict[tuple[Path, str], Feed] = {}
        self._current: tuple[Place, Feed] | None = None
        self._waiting: WaitReason | None = None
        self._told: set[NotBound | Unavailable] = set()

    @property
    def has_bound(self) -> bool:
        return bool(self._feeds)

    def start(self, interval: float, *, once: bool) -> None:
        if once:
            self.stop()
        Thread(target=self._run, args=(interval,), daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def tell(self, outcome: NotBound | Unavailable) -> None:
        if outcome not in self._told:
            self._told.add(outcome)
            self._report(Notice(self._plugin.manifest.id, self.running.process, outcome))

    def _run(self, interval: float) -> None:
        try:
            if self._plugin.provider.matches_foreground(self.running.process):
                self._watch(interval)
        except BaseException as error:
            self.tell(_failure(error))
        finally:
            self.finished.set()

    def _watch(self, interval: float) -> None:
        turn, alive = 0, True
        while alive:
            self.last_sign_of_life = time.monotonic()
            last = self._stopping.is_set()
            alive = is_alive(self.running.system)
            if self._current and self._current[1].follower.was_rewritten():
                self._start_over(*self._current)
            if alive and (not self._current or turn % _READS_PER_LOOK == 0):
                self._look()
            self._read(final=not alive)
            if last:
                break
            turn += 1
            self._stopping.wait(interval if self._current else interval * 2)
        self._leave("observer-stopped" if alive else "exited")

    def _look(self) -> None:
        terminal = Terminal(self._plugin, self.running, self._claims)
        try:
            outcome = self._ask(terminal)
            place = terminal._proven(outcome.proof) if isinstance(outcome, Bound) else None
        except Exception as error:
            outcome, place = _failure(error), None
        pid = self.running.process.pid
        if isinstance(outcome, Bound) and place and self._claims.take(place.path, pid, outcome.proof.kind):
            self._enter(outcome, place, stale=not terminal.written_since_start(outcome.proof.journal))
        elif isinstance(outcome, Unavailable):
            self.tell(outcome)
        elif not self._current:
            self.tell(NotBound())
        if self._current and self._claims.is_anothers(self._current[0].path, pid):
            self._leave("replaced")

    def _ask(self, terminal: Terminal) -> Outcome:
        if missing := set(self._plugin.manifest.required_capabilities) - terminal.capabilities:
            return Unavailable("environment-capability-missing", ", ".join(sorted(missing)))
        outcome = self._plugin.provider.observe(terminal)
        return outcome if isinstance(outcome, Outcome) else Unavailable("malformed-observation")

    def _enter(self, bound: Bound, place: Place, *, stale: bool) -> None:
        key = (place.path, bound.identity.session_id)
        known = self._feeds.get(key)
        self._waiting = bound.waiting
        if self._current and self._current[1] is known:
            return
        if self._current and self._current[0].path != place.path:
            self._read()
            self._claims.release(self._current[0].path, self.running.process.pid)
        self._leave("replaced")
        process, mapping = self.running.process, bound.mapping_version
        feed = known or Feed(
            self._plugin, place.open, bound.identity, mapping, process, self._clock, self._report
        )
        self._feeds[key], self._current = feed, (place, feed)
        feed.start(bound.proof.kind)
        self._read(old_before=max(self._since, process.started))
        if stale:
            feed.end_abandoned_turn()

    def _start_over(self, place: Place, feed: Feed) -> None:
        """After a rewrite. A file that now holds another session needs a proof of its own."""
        identity = identify(self._plugin.provider, place.open)
        if identity and identity.session_id != feed.identity.session_id:
            self._leave("replaced")
        feed.follower.rewind()

    def _read(self, *, old_before: float = 0, final: bool = False) -> None:
        if self._current:
            feed = self._current[1]
            for error in feed.read(old_before=old_before, final=final):
                self.last_sign_of_life = time.monotonic()
                if error:
                    self.tell(_failure(error))
            feed.set_waiting(self._waiting)

    def _leave(self, reason: str) -> None:
        if self._current:
            self._current[1].stop(reason)
            self._current = None


def _failure(error: BaseException) -> Unavailable:
    # A provider's own message could quote the journal.
    detail = str(error) if isinstance(error, Forbidden) else type(error).__name__
    return Unavailable("provider-failed", detail)
