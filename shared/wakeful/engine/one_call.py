"""A stand-in for a model: it makes one given call, and the run ends with that call's outcome.

So a toolbox call and a job pass the gate, are logged, and are never repeated, like any model's call.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from wakeful.engine.stops import End
from wakeful.ports.model import AssistantMessage, Completion, ModelRequest, Tokens, ToolCall
from wakeful.store.log import Entry, RunResumed, ToolDenied, ToolFinished
from wakeful.store.store import Store

IN_DOUBT = "It is unknown how much of this took effect, so it is not repeated."


@dataclass(frozen=True)
class OneCall:
    store: Store
    run_id: str
    tool: str
    arguments: str
    reply_characters: int  # How much of the result is the run's reply.
    id: str = "none"
    context_tokens: int = 10**9

    def respond(self, request: ModelRequest, on_text: Callable[[str], None]) -> Completion:
        """The log says whether the call was made. The messages cannot, since they may have been compacted."""
        match outcome_of(self.store, self.run_id):
            case ToolFinished(outcome="done", result=result) | ToolFinished(dry_run=True, result=result):
                message = AssistantMessage(text=result[: self.reply_characters])
            case ToolFinished(outcome="unknown", result=result):
                raise End("failed", f"{result} {IN_DOUBT}")
            case ToolFinished(result=why) | ToolDenied(reason=why):
                raise End("failed", why)
            case _:
                message = AssistantMessage(
                    calls=(ToolCall(id="call", name=self.tool, arguments=self.arguments),)
                )
        return Completion(message, metered=False)

    def cost(self, tokens: Tokens) -> float:
        return 0


def outcome_of(store: Store, run_id: str) -> ToolFinished | ToolDenied | None:
    """How the call went, since the run began or a person last retried it."""
    events = (entry.event for entry in store.all(Entry.of(run_id), reverse=True))
    latest = takewhile(lambda event: not isinstance(event, RunResumed), events)
    return next((event for event in latest if isinstance(event, ToolFinished | ToolDenied)), None)
