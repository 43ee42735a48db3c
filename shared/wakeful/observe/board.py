"""What each agent is doing now, worked out from the events."""

from dataclasses import dataclass, field

from wakeful.observe.binding import Unavailable
from wakeful.observe.feed import Event
from wakeful.observe.watcher import Notice

_EXITED_ROWS = 5


@dataclass
class Row:
    provider: str
    pid: int | None
    terminal: str | None
    cwd: str | None
    state: str = "idle"
    since: float | None = None
    about: str = ""
    problem: str = ""
    tools: dict[str, str] = field(default_factory=dict)
    waits: dict[str, str] = field(default_factory=dict)

    @property
    def doing(self) -> str:
        return ", ".join((self.waits or self.tools).copy().values()) or self.problem


class Board:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, int | None], Row] = {}

    @property
    def rows(self) -> list[Row]:
        """Agents that wait for their user come first. Safe to read while another thread applies events."""
        return sorted(
            self._rows.copy().values(), key=lambda row: (row.state != "waiting", row.state == "exited")
        )

    def note(self, notice: Notice) -> None:
        process, outcome = notice.process, notice.outcome
        key = (notice.provider, process.pid)
        if outcome is None:
            if key in self._rows and self._rows[key].state != "exited":
                del self._rows[key]
            return
        row = self._rows.setdefault(key, Row(*key, process.terminal, process.cwd, "not-bound"))
        if isinstance(outcome, Unavailable):
            row.problem = outcome.reason
            if row.state == "not-bound":
                row.state = "unavailable"

    def state_of(self, event: Event) -> str | None:
        row = self._rows.get((event.provider, event.pid))
        return row.state if row else None

    def apply(self, event: Event) -> Row:
        key, details = (event.provider, event.pid), event.details
        if event.type == "session.started" or key not in self._rows:
            self._rows[key] = Row(*key, event.terminal, event.cwd)
        row = self._rows[key]
        state = row.state
        match event.type:
            case "agent.metadata":
                row.about = row.about or details.get("title") or ""
            case "turn.started":
                state, row.about = "working", details["prompt"] or row.about
            case "tool.started":
                row.tools[details["call_id"] or ""] = details["tool"] or ""
            case "tool.finished":
                row.tools.pop(details["call_id"] or "", None)
            case "wait.started":
                state = "waiting"
                row.waits[details["wait_id"] or ""] = ": ".join(
                    filter(None, (details["reason"], details["tool"]))
                )
            case "wait.finished":
                row.waits.pop(details["wait_id"] or "", None)
                state = "waiting" if row.waits else "working"
            case "agent.done":
                state = "failed" if details["outcome"] == "failed" else "done"
            case "agent.exited":
                state, row.tools, row.waits = "exited", {}, {}
                exited = [other for other, each in self._rows.items() if each.state == "exited"]
                for other in exited[: 1 - _EXITED_ROWS]:
                    del self._rows[other]
            case "session.stopped" if details["reason"] == "replaced":
                state, row.tools, row.waits = "not-bound", {}, {}
        if state != row.state:
            row.state, row.since = state, event.at
        return row
