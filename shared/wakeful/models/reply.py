"""A reply as it streams in, and the rules that hold for it on every protocol."""

import json
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from wakeful.ports.model import (
    AssistantMessage,
    Completion,
    Message,
    ModelError,
    ModelUnavailable,
    Native,
    Tokens,
    ToolCall,
)

CUT_OFF = "\n\n[Cut off: the model reached its output limit.]"
# The call ids that every provider accepts, since a conversation may change providers.
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


def whole_characters(text: str) -> str:
    """Joins surrogate pairs that were split, and replaces lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@dataclass
class PartialCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    extra: Any = None


@dataclass
class Reply:
    model: str
    on_text: Callable[[str], None]
    text: str = ""
    commentary: str = ""
    calls: list[PartialCall] = field(default_factory=list)
    native: list[dict[str, Any]] = field(default_factory=list)
    tokens: Tokens | None = None
    ending: str | None = None  # "length", "content_filter", or any other word for a normal end.
    in_callback: bool = False

    def show(self, delta: str) -> None:
        text = whole_characters(delta)
        self.in_callback = True
        self.on_text(text)
        self.in_callback = False

    def completion(self, history: Sequence[Message]) -> Completion:
        if self.ending is None:
            raise ModelUnavailable(f"The stream from {self.model} ended before the reply did.")
        if self.ending == "content_filter":
            raise ModelError(f"The provider's content filter stopped the reply of {self.model}.")
        if self.ending == "length" and not self.calls:
            # An empty reply means "nothing to report", so a failure must not look like one.
            if not self.text.strip():
                raise ModelError(f"{self.model} reached its output limit before it said anything.")
            self.text += CUT_OFF
            self.show(CUT_OFF)
        native = None
        if self.native:
            items = json.loads(whole_characters(json.dumps(self.native, ensure_ascii=False)))
            native = Native(model=self.model, items=tuple(items))
        message = AssistantMessage(
            text=whole_characters(self.text),
            commentary=whole_characters(self.commentary),
            calls=self._finished_calls(history),
            native=native,
        )
        return Completion(message, self.tokens)

    def _finished_calls(self, history: Sequence[Message]) -> tuple[ToolCall, ...]:
        """A call that was cut off keeps its broken arguments, so the gate refuses it and says why."""
        taken = {message.call_id for message in history if message.role == "tool"} if self.calls else set()
        finished = []
        for call in self.calls:
            usable = _PORTABLE_ID.fullmatch(call.id) and call.id not in taken
            id = call.id if usable else f"call_{secrets.token_hex(12)}"
            taken.add(id)
            arguments = call.arguments.strip() or ("{" if self.ending == "length" else "{}")
            finished.append(
                ToolCall(id=id, name=whole_characters(call.name), arguments=whole_characters(arguments))
            )
        return tuple(finished)
