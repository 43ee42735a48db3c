"""Turns one journal into events, with a provider's mapping."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from wakeful.observe.binding import Identity
from wakeful.observe.follow import Follower, Opener
from wakeful.observe.processes import Process
from wakeful.observe.provider import Plugin
from wakeful.observe.session import MAX_LABEL, Details, Session, WaitReason
from wakeful.ports.clock import Clock, iso

_STATUS_WAIT_ID = "status"  # For a wait that the CLI reports outside its journal.
# How long after a reply that may be a turn's last the turn counts as done, by whether the CLI says that it is
# busy. If it does not say, the wait must outlast the time that a model usually needs to write a tool call.
QUIET_SECONDS = {None: 30.0, False: 2.0, True: math.inf}


@dataclass(frozen=True)
class Event:
    type: str
    id: str  # The same for every reading of a record, so it can serve as a delivery id.
    at: float
    provider: str
    session_id: str
    pid: int | None
    terminal: str | None
    cwd: str | None
    replayed: bool  # It had happened before observing began.
    details: Details

    def to_json(self) -> dict[str, Any]:
        common = {name: value for name, value in vars(self).items() if name != "details"}
        return {**common, "at": iso(self.at, "milliseconds"), **self.details}


class Feed:
    def __init__(
        self,
        plugin: Plugin,
        opener: Opener,
        identity: Identity,
        mapping_version: str,
        process: Process | None,
        clock: Clock,
        publish: Callable[[Event], None],
    ) -> None:
        self.identity = identity
        self.follower = Follower(opener)
        self._plugin, self._process, self._clock, self._publish = plugin, process, clock, publish
        self._session = Session(mapping_version, self._emit)
        self._key, self._at, self._replayed = "", 0.0, False
        self._last_reply: tuple[str, float] | None = None  # Its key and time, while it may be a turn's last.

    def start(self, proof: str | None) -> None:
        self._date_as_now()
        mapping = self._session.mapping_version
        self._emit(
            "session.started", {"version": self.identity.version, "mapping_version": mapping, "proof": proof}
        )

    def read(self, *, old_before: float = 0, final: bool = False) -> Iterator[Exception | None]:
        """Maps the new records. After each, yields the exception that the provider raised, or None.

        A record is marked as replayed unless it is dated at or after `old_before`.
        """
        for key, record in self.follower.read(final=final):
            dated = record.instant("timestamp") or record.instant("at")
            self._key, self._at = key, dated or self._clock.now()
            self._replayed = (dated or 0) < old_before
            try:
                self._plugin.provider.map_record(record, self._session)
            except Exception as error:
                yield error
            else:
                yield None
            self._last_reply = (self._last_reply or (key, self._at)) if self._session.may_be_done else None

    def end_turn_if_quiet(self, *, busy: bool | None = None, old_before: float = 0) -> None:
        if self._last_reply and (ended := self._last_reply[1] + QUIET_SECONDS[busy]) <= self._clock.now():
            self._replayed = ended < old_before
            self._session.agent_done()

    def end_abandoned_turn(self) -> None:
        if self._session.in_turn:
            self._date_as_now()
            self._replayed = True
            self._session.agent_done("success" if self._last_reply else "interrupted")

    def set_waiting(self, reason: WaitReason | None) -> None:
        self._date_as_now()
        if reason is None:
            self._session.wait_finished(_STATUS_WAIT_ID)
        elif self._session.in_turn and not self._session.waiting:
            self._session.wait_started(_STATUS_WAIT_ID, reason)

    def stop(self, reason: str) -> None:
        if self._last_reply and reason != "observer-stopped":  # Nothing more can follow that reply.
            self._session.agent_done()
        self._date_as_now()
        if reason == "exited":
            self._emit("agent.exited", {})
        self._emit("session.stopped", {"reason": reason})

    def _date_as_now(self) -> None:
        self._at, self._replayed = self._clock.now(), False
        self._key = repr(self._at)

    def _emit(self, kind: str, details: Details) -> None:
        provider, session, process = self._plugin.manifest.id, self.identity.session_id, self._process
        key, at = self._key, self._at
        if kind == "agent.done" and details["outcome"] == "success" and self._last_reply:
            # Dated by the reply, so the event has the same id whatever showed that the turn was over.
            (key, at), self._last_reply = self._last_reply, None
        self._publish(
            Event(
                type=kind,
                id="obs_" + sha256(ascii((provider, session, key, kind, details)).encode()).hexdigest()[:32],
                at=at,
                provider=provider,
                session_id=session[:MAX_LABEL],
                pid=process.pid if process else None,
                terminal=process.terminal if process else None,
                cwd=process.cwd if process else self.identity.cwd,
                replayed=self._replayed,
                details=details,
            )
        )
