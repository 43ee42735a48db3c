"""Refuses a body that is too large, too deep or not text, before a route sees it."""

import json
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wakeful.api.problems import problem
from wakeful.manifest.reading.text import MAX_DEPTH, check_depth

MAX_BODY_BYTES = 4 * 2**20
_FILE_ROUTE = re.compile(r"/v1/installs/[^/]+/files/")  # Its body is any bytes, and is never parsed.
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


class BodyLimit:
    """For every route but webhooks and transfers, which have limits of their own."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].startswith(("/hooks/", "/transfer/")):
            return await self._app(scope, receive, send)
        declared, body, more = Headers(scope=scope).get("content-length", ""), bytearray(), True
        while more:
            if max(len(body), int(declared) if declared.isdecimal() else 0) > MAX_BODY_BYTES:
                break
            message = await receive()
            body += message.get("body", b"")
            more = message.get("more_body", False)
        if more or len(body) > MAX_BODY_BYTES:
            detail = f"A request may have {MAX_BODY_BYTES >> 20} MB. Send larger files through /v1/uploads."
            return await problem(413, detail)(scope, receive, send)
        is_file = scope["method"] == "PUT" and _FILE_ROUTE.match(scope["path"])
        if not is_file and _is_too_deep(body):
            return await problem(400, f"The body is nested more than {MAX_DEPTH} deep.")(scope, receive, send)
        if not is_file and _has_broken_text(body):
            return await problem(400, "The body holds half of a surrogate pair.")(scope, receive, send)
        replay: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def again() -> Message:
            return replay.pop() if replay else await receive()

        return await self._app(scope, again, send)


def _is_too_deep(body: bytearray) -> bool:
    try:
        if body.count(b"[") + body.count(b"{") > MAX_DEPTH:
            check_depth(body.decode(json.detect_encoding(body), "replace"))
    except json.JSONDecodeError:
        return True
    return False


def _has_broken_text(body: bytearray) -> bool:
    try:
        if _SURROGATE.search(body):
            json.dumps(json.loads(body), ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        return isinstance(error, UnicodeEncodeError)
    return False
