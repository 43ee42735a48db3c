"""One test's own platform. Its work is done a piece at a time on the caller's thread, so a test repeats."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from wakeful.engine import strict_json
from wakeful.engine.config import RunConfig
from wakeful.engine.signals import cancel, decide
from wakeful.engine.tool import Call
from wakeful.errors import Invalid, Refused, Unavailable
from wakeful.manifest.tools.functions import service_function
from wakeful.manifest.tools.grants import Grant, whole
from wakeful.net import NetSettings
from wakeful.ports.model import Model
from wakeful.registry.publishing.packages import agent_release, stored_release
from wakeful.runs.jobs import answer
from wakeful.runs.platform import Platform
from wakeful.store import log
from wakeful.store.installs import Install
from wakeful.store.notifications import Notification
from wakeful.store.runs import Answer, Approval, Run, RunMark, as_asked
from wakeful.store.tick import tick
from wakeful.testing.case import Case
from wakeful.testing.expectations import AttemptedCall
from wakeful.testing.fakes import CannedTools, SealedNet, SkippingClock, mcp_stand_ins
from wakeful.testing.matching import is_call
from wakeful.wiring.embedded import Embedded
from wakeful.wiring.settings import Config

INSTALL = "inst_test"
MAX_SKIPS = 30
SKIP_SECONDS = 60


class Harness:
    def __init__(self, data: Path, config: Config, case: Case, start: float, **parts: Any) -> None:
        """`parts` are fields of `Platform`."""
        self.case, self.clock = case, SkippingClock(start)
        self.net = SealedNet(config.read(NetSettings).allow_hosts)
        self.models: dict[str, Model] = {}  # They stand in for the models of these ids.
        parts |= {"make_net": lambda _: self.net, "make_mail": lambda: None, "models": self.models}
        self.embedded = Embedded(data, config, self.clock, ticks=False, adjust=self._adjust, **parts)
        self.platform, self.store = self.embedded.platform, self.embedded.store
        self.user = self.embedded.user.but(timezone=case.timezone)
        self.store.transact(lambda tx: tx.put(self.user))
        self.tools = CannedTools(case, self._stop)
        self.unasked: set[str] = set()  # The prefixes of the function names of its MCP servers.
        self._last_notification: str | None = None
        self._refused: Counter[int] = Counter()

    def close(self) -> None:
        self.embedded.close()

    def skip_to(self, instant: float) -> None:
        self.clock.move_to(instant)
        tick(self.store)

    def settle(self) -> None:
        """Works until every run has ended and been settled, or a call has found no canned result."""
        for _ in range(MAX_SKIPS):
            while not self.tools.unanswered and (self._work() or self._approve()):
                pass
            if self.tools.unanswered or all(run.finished for run in self.runs()):
                return
            self.skip_to(self.clock.now() + SKIP_SECONDS)
        raise Refused("The agent's run waits for something that does not come in a test.")

    def runs(self) -> list[Run]:
        marks = self.store.all(RunMark.of(INSTALL))
        return list(filter(None, (self.store.get(Run.at(mark.run_id)) for mark in marks)))

    def take_notifications(self) -> list[str]:
        """The notifications since the last call, without approval requests, which are checked separately."""
        notes = list(self.store.all(Notification.of(self.user.id), after=self._last_notification))
        self._last_notification = notes[-1].id if notes else self._last_notification
        return [note.text for note in notes if note.topic != "approval"]

    def attempts(self, runs: Sequence[Run]) -> Iterator[AttemptedCall]:
        for run in runs:
            calls: dict[str, AttemptedCall] = {}
            for event in (entry.event for entry in self.store.all(log.Entry.of(run.id))):
                if isinstance(event, log.Said):
                    yield from calls.values()
                    calls = {}
                if isinstance(event, log.Said | log.ToolCalling):
                    calls |= {
                        c.id: AttemptedCall(tool=c.name, arguments=_parsed(c.arguments)) for c in event.calls
                    }
                elif isinstance(event, log.CallEvent) and event.call_id in calls:
                    calls[event.call_id] = calls[event.call_id].model_copy(update=_attempt_update(event))
            yield from calls.values()

    def _work(self) -> bool:
        if (ring := self.embedded.next_ring()) is None:
            return False
        if ring.queue in ("chat", "wake"):
            with self.clock.running(), suppress(Unavailable):  # It is due again, as on any worker.
                answer(self.platform, ring.key)
        else:
            answer(self.platform, ring.key)
        return True

    def _approve(self) -> bool:
        waiting = as_asked(self.store.all(Approval.of(self.user.id)))
        for call in waiting:
            decide(self.store, self.user.id, call.id, self._answer(call))
        return bool(waiting)

    def _answer(self, call: Approval) -> Answer:
        for index, refusal in enumerate(self.case.refuse):
            if is_call(refusal, call.tool, call.arguments) and self._refused[index] != refusal.times:
                self._refused[index] += 1
                return Answer(approved=False, reason=refusal.reason)
        return Answer(approved=True)

    def _adjust(self, _: Platform, __: Run, config: RunConfig) -> RunConfig:
        case = self.case
        named = [
            *case.results,
            *(call for step in case.steps for call in (*step.expect.calls, *step.expect.never)),
        ]
        servers = dict(self._mcp_servers(config))
        tools = [
            tool for tool in config.tools if whole(tool.grant) not in {whole(grant.id) for grant in servers}
        ]
        tools += [tool for grant, url in servers.items() for tool in mcp_stand_ins(grant, url, named)]
        self.unasked.update(service_function(grant, "")[0] for grant in servers if not grant.operation)
        # Its author is watching, so an outage of the model is reported now and not worked around.
        config = replace(config, retry_seconds=0, fallbacks=())
        # Canned results and answers are given in order, so the calls must not race for them.
        return replace(config, tools=self.tools.swap(tools), parallel_calls=False)

    def _mcp_servers(self, config: RunConfig) -> Iterator[tuple[Grant, str]]:
        install = self.store.get(Install.at(INSTALL))
        for grant in agent_release(self.store, config.release)[1].manifest.tools:
            if install and grant.id in install.closure:
                release = stored_release(self.store, install.closure[grant.id])
                if release and release.service and release.service.manifest.mcp:
                    yield grant, release.service.base_url

    def _stop(self, call: Call) -> None:
        """The test has failed, and more model calls would only cost money."""
        self.store.transact(lambda tx: cancel(tx, call.run.id))


def _parsed(arguments: str) -> object:
    try:
        return strict_json.parse(arguments.strip() or "{}")
    except Invalid:
        return arguments


def _attempt_update(event: log.CallEvent) -> dict[str, object]:
    match event:
        case log.ToolStarted():
            return {"ran": True, "arguments": event.arguments}
        case log.ToolFinished():
            return {"result": event.result}
        case log.ApprovalRequested():
            return {"asked": True}
        case log.ToolDenied():
            return {"denied": event.reason}
    return {}
