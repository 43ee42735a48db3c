"""A webhook's request and its answer, the same behind API Gateway and under `serve`."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

from wakeful.errors import TooFrequent, Unavailable, WakefulError
from wakeful.runs.platform import Platform
from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.webhook.receiving import Challenge, accept

log = logging.getLogger(__name__)
RETRY_SECONDS = 5


@dataclass(frozen=True)
class HookRequest:
    secret: str = field(repr=False)  # What follows /hooks/ in the path.
    headers: Mapping[str, str] = field(repr=False)  # Names in any case.
    body: bytes = field(repr=False)  # As it was sent: out of the gateway's base64, and not inflated.


@dataclass(frozen=True)
class HookResponse:
    status: int
    headers: Mapping[str, str]
    body: str


def receive(platform: Platform, request: HookRequest) -> HookResponse:
    headers = {name.lower(): value for name, value in request.headers.items()}
    settings = platform.config.read(TriggerSettings)
    try:
        result = accept(
            platform.store, lambda: platform.vault, settings, request.secret, headers, request.body
        )
    except WakefulError as error:
        return _refusal(error)
    if isinstance(result, Challenge):
        return _json(200, {"challenge": result.text})
    return _json(202, {"id": result.id, "duplicate": result.duplicate})


def _json(status: int, body: Mapping[str, object]) -> HookResponse:
    return HookResponse(status, {"Content-Type": "application/json"}, json.dumps(body))


def _refusal(error: WakefulError) -> HookResponse:
    status, detail, headers = error.status, str(error), {"Content-Type": "application/problem+json"}
    level = logging.ERROR if status >= 500 else logging.INFO
    log.log(level, "A delivery was refused: %s", detail, extra={"status": status})
    if isinstance(error, TooFrequent):
        headers["Retry-After"] = str(error.retry_after)
    elif isinstance(error, Unavailable):
        # What a backend says of its fault is for the operator, and not for whoever has the URL.
        headers["Retry-After"], detail = str(RETRY_SECONDS), "The delivery may not be stored. Send it again."
    problem = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return HookResponse(status, headers, json.dumps(problem))
