"""Timed events for each model call and tool call, as a view of the run's log."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from wakeful.store import log
from wakeful.store.runs import Usage


@dataclass(frozen=True)
class RecordedEvent:
    kind: Literal["model", "tool"]
    name: str  # The model's id, or the tool's name.
    run_id: str
    started: float  # Seconds since the epoch.
    seconds: float
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    usd: float | None = 0  # None if the model's price is unknown.
    arguments: Mapping[str, Any] | None = None
    text: str = ""  # What the model said, or the tool returned.


class EventRecorder:
    """`on_event` is called with each event as it ends. One recorder can serve several agents at once."""

    def __init__(self, on_event: Callable[[RecordedEvent], None] | None = None) -> None:
        self.events: list[RecordedEvent] = []
        self._on_event = on_event

    def record(self, event: RecordedEvent) -> None:
        self.events.append(event)
        if self._on_event:
            self._on_event(event)

    def get_events(self) -> list[RecordedEvent]:
        return list(self.events)

    def clear(self) -> None:
        self.events.clear()


class Stopwatch:
    """Reads one run's log in order. A call's duration is the time since the previous entry."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._since = 0.0
        self._arguments: dict[str, Mapping[str, Any]] = {}

    def read(self, entry: log.Entry) -> RecordedEvent | None:
        event, started = entry.event, self._since
        if isinstance(event, log.TextDelta):
            return None
        self._since, timing = entry.at, (entry.run_id, started, entry.at - started)
        match event:
            case log.Said():
                return self._model_call(timing, event.usage, event.text or event.commentary)
            case log.Compacted() | log.ModelInterrupted() if event.usage.total_tokens:
                return self._model_call(timing, event.usage, "")
            case log.ToolStarted():
                self._arguments[event.call_id] = event.arguments
            case log.ToolFinished():
                arguments = self._arguments.pop(event.call_id, None)
                return RecordedEvent("tool", event.tool, *timing, arguments=arguments, text=event.result)
            case log.ToolDenied():
                return RecordedEvent("tool", event.tool, *timing, text=event.reason)
        return None

    def _model_call(self, timing: tuple[str, float, float], usage: Usage, text: str) -> RecordedEvent:
        tokens = (usage.input_tokens, usage.output_tokens, usage.cached_tokens)
        usd = None if usage.unpriced else usage.usd
        return RecordedEvent("model", self._model, *timing, *tokens, usd, text=text)
