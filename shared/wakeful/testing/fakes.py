"""The fakes of a test: a clock that skips, a network with one page, and canned tools."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from wakeful.engine.tool import Arguments, Call, Effect, Outcome, Result, Tool
from wakeful.manifest.rules.flows import READS_AND_SENDS
from wakeful.manifest.tools.functions import service_function
from wakeful.manifest.tools.grants import ASK_USER, Grant, whole
from wakeful.net import Blocked, Net, Response, host_of
from wakeful.testing.case import Calls, Canned, Case, as_text
from wakeful.testing.expectations import AttemptedCall
from wakeful.testing.matching import is_call
from wakeful.tools.code import GRANTS as CODE_GRANTS

OFFLINE = "A test reaches nothing outside."


class SkippingClock:
    """Runs only while the agent works, so that its time budget holds. All waiting is skipped."""

    def __init__(self, start: float) -> None:
        # The time, and since when it has been running.
        self._state: tuple[float, float | None] = (start, None)

    def now(self) -> float:
        instant, since = self._state
        return instant if since is None else instant + time.monotonic() - since

    def sleep(self, seconds: float) -> None:
        self._state = (self._state[0] + seconds, self._state[1])

    def move_to(self, instant: float) -> None:
        self._state = (instant, None)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._state = (self.now(), time.monotonic())
        try:
            yield
        finally:
            self.move_to(self.now())


class SealedNet(Net):
    """Opens no connection. So even a tool that was wrongly let run can send nothing."""

    page: Response | None = None  # What the next request gets.

    def request(self, method: str, url: str, **_: Any) -> Response:
        page, self.page = self.page, None
        if page is None:
            raise Blocked(OFFLINE)
        return page

    def render(self, page: Response, **_: Any) -> Response:
        """A test gives a page as its scripts would leave it."""
        return page

    def async_transport(self, **_: Any) -> NoReturn:
        raise Blocked(OFFLINE)


class CannedTools:
    """Only what a call does is swapped. Its schema, scopes, deny rules and approvals stay the real ones."""

    def __init__(self, case: Case, stop: Callable[[Call], None]) -> None:
        self._results, self._answers, self._stop = case.results, iter(case.answers), stop
        self._used: set[int] = set()
        self.names: set[str] = set()
        self.unanswered: list[AttemptedCall] = []

    def swap(self, tools: Sequence[Tool]) -> list[Tool]:
        self.names.update(tool.name for tool in tools)
        canned = (replace(tool, run=partial(self._run, tool, _stays_inside(tool, tools))) for tool in tools)
        return list(map(_without_look_ups, canned))

    def _run(self, tool: Tool, inside: bool, arguments: Arguments, call: Call) -> Outcome:
        if canned := self._take(tool.name, arguments):
            return as_text(canned.result) if canned.error is None else Result(canned.error, failed=True)
        if tool.name == ASK_USER:  # Nobody is waited for, since the clock must not jump by a day.
            return tool.run(arguments, replace(call, state={}, answer=next(self._answers, None)))
        if inside:
            return tool.run(arguments, call)
        self.unanswered.append(AttemptedCall(tool=tool.name, arguments=arguments))
        self._stop(call)
        return Result(OFFLINE, failed=True)

    def _take(self, tool: str, arguments: Arguments) -> Canned | None:
        """The matching results are given in order, and the last is repeated."""
        fitting = [index for index, each in enumerate(self._results) if is_call(each, tool, arguments)]
        if not fitting:
            return None
        self._used.add(index := next((i for i in fitting if i not in self._used), fitting[-1]))
        return self._results[index]


def mcp_stand_ins(grant: Grant, url: str, named: Sequence[Calls]) -> Iterator[Tool]:
    """A test never contacts an MCP server, so the server gets the functions that the test names."""
    prefix, exact = service_function(grant, "")[0], service_function(grant, grant.operation or "")[0]
    for name in dict.fromkeys(each.tool for each in named):
        if name == exact if grant.operation else name.startswith(prefix):
            keys = dict.fromkeys(key for each in named if each.tool == name for key in each.arguments)
            yield Tool(
                name,
                f"A function of {grant.address}.",
                {"type": "object", "properties": {key: {} for key in keys}},
                lambda *_: Result(OFFLINE, failed=True),
                Effect.OUTSIDE,
                grant=service_function(grant, grant.operation or name.removeprefix(prefix))[1],
                flow=READS_AND_SENDS,
                source=grant.address,
                when=grant.when,
                main_argument=next(iter(keys), None),
                reach=lambda _: {"domains": [host_of(url)]},
            )


def _without_look_ups(tool: Tool) -> Tool:
    """Offline, a place is taken as the call spells it, and a reply as going to recipients in scope."""
    if tool.respell is None or (reach := tool.reach) is None:
        return tool
    assumed: dict[str, Sequence[str]] = {tool.flow.fixed_by: []} if tool.flow.fixed_by else {}
    return replace(tool, respell=None, reach=lambda arguments: {**assumed, **reach(arguments)})


def _stays_inside(tool: Tool, tools: Sequence[Tool]) -> bool:
    """These are named one by one, so that a new kind of tool counts as outside until it is added here."""
    if not tool.grant or whole(tool.grant) in CODE_GRANTS:
        return True
    searches_its_service = tool.listed and any(whole(t.grant) == tool.grant and not t.listed for t in tools)
    return searches_its_service or Grant(id=tool.grant).family in ("skill", "agent", "manage")
