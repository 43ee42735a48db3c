"""The events that a provider may publish. None has a field for a tool's arguments or output."""

from collections.abc import Callable, Mapping
from typing import Literal

MAX_PROMPT = 4000
MAX_LABEL = 300

EVENT_TYPES = (
    "session.started",
    "agent.metadata",
    "turn.started",
    "tool.started",
    "tool.finished",
    "wait.started",
    "wait.finished",
    "subagent.started",
    "subagent.done",
    "agent.done",
    "agent.exited",
    "session.stopped",
)

Ending = Literal["success", "failed", "interrupted"]
WaitReason = Literal["approval", "question"]
Details = Mapping[str, str | None]


class Session:
    """Keeps the events in order: whatever starts ends once, and an end with no start is dropped."""

    def __init__(self, mapping_version: str, publish: Callable[[str, Details], None]) -> None:
        self.mapping_version = mapping_version
        self.notes: dict[str, str] = {}  # For a provider to remember things between records.
        self._publish = publish
        self._state: Literal["new", "in turn", "done"] = "new"
        self._turn: str | None = None
        self._may_be_done = False
        self._metadata: dict[str, str] = {}
        self._tools: dict[str, str] = {}
        self._waits: dict[str, WaitReason] = {}
        self._subagents: set[str] = set()

    @property
    def in_turn(self) -> bool:
        return self._state == "in turn"

    @property
    def waiting(self) -> bool:
        return bool(self._waits)

    @property
    def may_be_done(self) -> bool:
        return self._may_be_done

    def metadata(self, *, model: str = "", title: str = "", branch: str = "") -> None:
        """Publishes all the metadata that is known, if any of it changed."""
        given = {"model": model, "title": title, "branch": branch}
        known = self._metadata | {name: value for name, value in given.items() if value}
        if known != self._metadata:
            self._metadata = known
            self._emit("agent.metadata", **known)

    def turn_started(self, turn_id: str = "", prompt: str = "") -> None:
        if self._may_be_done:
            self.agent_done()
        self._finish_waits()
        self._state, self._turn = "in turn", turn_id or None
        self._emit("turn.started", turn_id=self._turn, prompt=prompt or None)

    def tool_started(self, call_id: str, tool: str) -> None:
        self._may_be_done = False
        if call_id and call_id not in self._tools:
            if not self.in_turn:
                self.turn_started()
            self._tools[call_id] = tool
            self._emit("tool.started", call_id=call_id, tool=tool)

    def tool_finished(self, call_id: str, outcome: Ending | None = None) -> None:
        """Leave `outcome` out if the journal does not record it."""
        if call_id in self._tools:
            self._emit("tool.finished", call_id=call_id, tool=self._tools.pop(call_id), outcome=outcome)

    def wait_started(self, wait_id: str, reason: WaitReason, tool: str = "") -> None:
        """The agent waits for its user. `tool` defaults to the last one that started and has not finished."""
        if wait_id and wait_id not in self._waits:
            self._waits[wait_id] = reason
            about = tool or next(reversed(self._tools.values()), None)
            self._emit("wait.started", wait_id=wait_id, reason=reason, tool=about)

    def wait_finished(self, wait_id: str) -> None:
        if wait_id in self._waits:
            self._emit("wait.finished", wait_id=wait_id, reason=self._waits.pop(wait_id))

    def subagent_started(self, subagent_id: str) -> None:
        if subagent_id and subagent_id not in self._subagents:
            self._subagents.add(subagent_id)
            self._emit("subagent.started", subagent_id=subagent_id)

    def subagent_done(self, subagent_id: str, outcome: Ending = "success") -> None:
        if subagent_id in self._subagents:
            self._subagents.remove(subagent_id)
            self._emit("subagent.done", subagent_id=subagent_id, outcome=outcome)

    def agent_replied(self, *, may_be_done: bool) -> None:
        """For a journal that does not say whether a reply is the last of its turn.

        The observer publishes `agent.done` later, unless a tool or another part of the reply follows.
        """
        self._may_be_done = may_be_done and self._state != "done" and not self._tools

    def agent_done(self, outcome: Ending = "success") -> None:
        """The turn is over. Its waits and tools end with it; a subagent may continue."""
        if self._state != "done":
            self._finish_waits()
            for call_id in list(self._tools):
                self.tool_finished(call_id, None if outcome == "success" else "interrupted")
            self._state, self._may_be_done = "done", False
            self._emit("agent.done", turn_id=self._turn, outcome=outcome)

    def _finish_waits(self) -> None:
        for wait_id in list(self._waits):
            self.wait_finished(wait_id)

    def _emit(self, kind: str, **details: str | None) -> None:
        if not all(value is None or isinstance(value, str) for value in details.values()):
            raise TypeError(f"The fields of {kind} are text.")
        cut = {k: v and v[: MAX_PROMPT if k == "prompt" else MAX_LABEL] for k, v in details.items()}
        self._publish(kind, cut)
