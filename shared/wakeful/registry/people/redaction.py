"""What a visitor is shown of a failure. Its own text is for the publisher or the operator.

That text names budgets, models, keys and commands, none of which a visitor can change or should learn.
"""

from typing import Any

_LIMIT = "The agent reached a limit before it could answer. Try a smaller request, or try again later."
_ENDINGS = {
    "failed": "The agent could not answer. Try again later.",
    "cancelled": "The message was stopped.",
    "expired": "The message waited too long.",
}


def error_for_visitor(status: str | None, error: str | None) -> str | None:
    return error and _ENDINGS.get(status or "failed", _LIMIT)


def event_for_visitor(event: dict[str, Any]) -> dict[str, Any]:
    match event:
        case {"error": error, "status": status}:
            return event | {"error": error_for_visitor(status, error)}
        case {"type": "tool.finished", "outcome": outcome} if outcome != "done":
            return event | {"result": "The call did not succeed."}
        case {"type": "tool.denied"}:
            return event | {"reason": "The call was not allowed."}
        case {"type": kind, "reason": _} if kind != "approval.decided":  # That reason is the visitor's own.
            return event | {"reason": "The answer is taking longer than usual."}
    return event
