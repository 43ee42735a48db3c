"""What senders say about a delivery, beside its content: its id, its kind of event, a handshake."""

import re
from collections.abc import Mapping
from typing import Any

_ID_HEADERS = ("webhook-id", "svix-id", "x-github-delivery", "idempotency-key")
# This is an allowlist, since a credential can be called anything.
_EVENT_HEADER = re.compile(
    r"([a-z0-9]+-){0,3}(event|event-type|event-name|topic|hook-resource|message-type|subscription-type)"
    r"|x-event-key|x-github-delivery|ce-(type|source|subject)"
)
_CREDENTIAL = re.compile("auth|token|secret|signature|cookie|password")
MAX_HEADERS, MAX_HEADER_LENGTH = 8, 200


def event_headers(headers: Mapping[str, str]) -> dict[str, str]:
    names = sorted(
        n for n in headers if len(n) < 64 and _EVENT_HEADER.fullmatch(n) and not _CREDENTIAL.search(n)
    )
    return {name: " ".join(headers[name].split())[:MAX_HEADER_LENGTH] for name in names[:MAX_HEADERS]}


def retry_id(headers: Mapping[str, str], document: Any) -> str | None:
    """The id that stays the same when the sender retries. Ids that a signature covers come first."""
    if isinstance(document, dict):
        if document.get("type") == "event_callback" and _is_text(slack := document.get("event_id")):
            return str(slack)
        if document.get("object") == "event" and str(stripe := document.get("id")).startswith("evt_"):
            return str(stripe)
    return next(filter(None, (headers.get(name, "").strip() for name in _ID_HEADERS)), None)


def challenge(document: Any) -> str | None:
    """The value that Slack expects to get back before it will use a URL."""
    if isinstance(document, dict) and document.get("type") == "url_verification":
        return str(document["challenge"]) if _is_text(document.get("challenge")) else None
    return None


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value != ""
