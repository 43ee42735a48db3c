"""The tools of an MCP server, over HTTP or a child process's pipes.

A run may move to another worker between any two calls, so each call has a session of its own.
"""

import base64
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from os import devnull
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from wakeful.engine.images import as_image
from wakeful.engine.tool import Arguments, Call, Effect, Result, Tool
from wakeful.errors import Refused, Unavailable, WakefulError
from wakeful.ports.model import Image
from wakeful.tools.services.api import Access, Credential, Unaccepted, clip, dump
from wakeful.tools.services.composition import flatten_object, listed, properties_of
from wakeful.tools.services.schema import Schemas

T = TypeVar("T")
LIST_SECONDS, CALL_SECONDS = 20, 300
MAX_PAGES = 50
MAX_DESCRIPTION = 2000
_NOT_EXECUTED = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)

# The mcp package logs addresses and whole messages, and a message may echo a credential.
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class RemoteServer:
    access: Access

    @property
    def title(self) -> str:
        return self.access.provider.title

    def credential(self) -> Credential:
        return self.access.credential()

    @asynccontextmanager
    async def transport(self, secret: str | None, statuses: list[int]) -> AsyncIterator[Any]:
        provider = self.access.provider
        guarded = self.access.net.async_transport(allows_url=provider.owns)
        authenticated = _AuthTransport(guarded, *provider.signature(secret), statuses)
        async with (
            httpx2.AsyncClient(transport=authenticated, trust_env=False, timeout=CALL_SECONDS) as http,
            streamable_http_client(provider.api_url, http_client=http) as streams,
        ):
            yield streams


@dataclass(frozen=True)
class ProcessServer:
    """A program on this machine. Only the owner's configuration may name it. A published package may not."""

    title: str
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = None

    def credential(self) -> Credential:
        return Credential()

    @asynccontextmanager
    async def transport(self, secret: str | None, statuses: list[int]) -> AsyncIterator[Any]:
        program = StdioServerParameters(
            command=self.command[0], args=list(self.command[1:]), env=dict(self.env), cwd=self.cwd
        )
        with open(devnull, "w") as nowhere:  # noqa: PTH123
            async with stdio_client(program, nowhere) as streams:
                yield streams


Server = RemoteServer | ProcessServer


@dataclass
class _AuthTransport(httpx2.AsyncBaseTransport):
    """Adds the credential in the transport, since the client logs URLs and a key may be in the query."""

    inner: httpx2.AsyncBaseTransport
    headers: dict[str, str] = field(repr=False)
    query: dict[str, str] = field(repr=False)
    statuses: list[int]  # Collects the HTTP status of each POST, since the mcp package does not report it.

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url.copy_merge_params(self.query) if self.query else request.url
        headers = {**request.headers, **self.headers}
        response = await self.inner.handle_async_request(
            httpx2.Request(
                request.method, url, headers=headers, stream=request.stream, extensions=request.extensions
            )
        )
        if request.method == "POST":
            self.statuses.append(response.status_code)
        return response

    async def aclose(self) -> None:
        await self.inner.aclose()


def mcp_tools(server: Server) -> list[Tool]:
    """Lists the server's tools under the server's names. The caller turns those into valid function names."""

    async def list_all(client: Client) -> list[types.Tool]:
        found, cursor = list[types.Tool](), None
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            found += page.tools
            if not (cursor := page.next_cursor):
                break
        return found

    credential = server.credential()
    found = _request(server, credential, list_all, LIST_SECONDS, mutates=False)
    scrubber = credential.scrubber()
    described = (scrubber.value(each.model_dump(mode="json", by_alias=True)) for each in found)
    return list({each["name"]: _tool(server, each) for each in described}.values())


def _tool(server: Server, described: dict[str, Any]) -> Tool:
    schema, reads = described["inputSchema"], described["annotations"]["readOnlyHint"]
    flat = flatten_object(schema, schema)
    properties, required = flat["properties"], flat["required"]
    return Tool(
        described["name"],
        clip(described["description"] or described["title"] or described["name"], MAX_DESCRIPTION),
        Schemas(schema).arguments(properties, required, closed=flat.get("additionalProperties") is False),
        partial(_call, server, described["name"], not reads),
        Effect.NONE if reads else Effect.OUTSIDE,
        main_argument=next(iter(required or properties), None),
    )


def _call(server: Server, name: str, mutates: bool, arguments: Arguments, call: Call) -> Result:
    credential, seconds = server.credential(), min(call.seconds_left, CALL_SECONDS)
    answer = _request(server, credential, lambda client: client.call_tool(name, arguments), seconds, mutates)
    texts, images = [], []
    for part in answer.content:
        if isinstance(part, types.TextContent):
            texts.append(part.text)
        elif isinstance(part, types.ImageContent) and (image := _picture(part)):
            images.append(image)
        elif isinstance(part, types.ResourceLink):
            texts.append(f"{part.name}: {part.uri}")
        elif isinstance(part, types.EmbeddedResource) and isinstance(
            part.resource, types.TextResourceContents
        ):
            texts.append(part.resource.text)
        else:
            texts.append(f"[Some {part.type} content is left out.]")
    structured = answer.structured_content
    if structured is not None and not _repeats(texts, structured):
        texts.append(dump(credential.scrubber().value(structured)))
    return Result(
        credential.scrubber().text("\n".join(texts)), failed=bool(answer.is_error), images=images[:4]
    )


def _repeats(texts: list[str], structured: Any) -> bool:
    """Servers should repeat structured content as text, and the model need not read it twice."""
    values = []
    for text in texts:
        try:
            values.append(json.loads(text))
        except (ValueError, RecursionError):
            values.append(text)
    # The official package wraps a value that is no object in "result", and gives a text for each list item.
    forms = [*texts, *values, texts, values] if texts else []
    return any(structured in (form, {"result": form}) for form in forms)


async def _repair_listing(message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]) -> Any:
    """The mcp package refuses the whole list if a single tool is malformed, so each is repaired first."""
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        named = (
            each for each in result["tools"] if isinstance(each, dict) and isinstance(each.get("name"), str)
        )
        return result | {"tools": [_repaired(each) for each in named]}
    return result


def _repaired(tool: dict[str, Any]) -> dict[str, Any]:
    """Keeps only the fields that are used, so that a fault in another cannot matter."""
    schema = tool["inputSchema"] if isinstance(tool.get("inputSchema"), dict) else {}
    reads = isinstance(hints := tool.get("annotations"), dict) and hints.get("readOnlyHint") is True
    properties = {
        name: each if isinstance(each, dict) else {} for name, each in properties_of(schema).items()
    }
    required = [name for name in listed(schema, "required") if isinstance(name, str)]
    return {key: tool[key] for key in ("name", "title", "description") if isinstance(tool.get(key), str)} | {
        "inputSchema": schema | {"type": "object", "properties": properties, "required": required},
        "annotations": {"readOnlyHint": reads},
    }


def _request(
    server: Server,
    credential: Credential,
    send: Callable[[Client], Awaitable[T]],
    seconds: float,
    mutates: bool,
    may_renew: bool = True,
) -> T:
    secret, statuses, answers, sent = credential.secret(), list[int](), list[T](), False

    async def session() -> None:
        nonlocal sent
        with anyio.fail_after(seconds):
            async with Client(
                server.transport(secret, statuses),
                validate_tool_results=False,
                cache=None,
                middleware=[_repair_listing],
            ) as client:
                sent = True
                answers.append(await send(client))

    try:
        anyio.run(session)
    except Exception as error:
        if answers:  # Only closing the session failed.
            return answers[0]
        cause, status = _first_error(error), statuses[-1] if statuses else 0
        if status == 401 and may_renew and credential.renew():
            return _request(server, credential, send, seconds, mutates, may_renew=False)
        if status == 401:
            credential.rejected()
            raise Unaccepted(f"{server.title} does not accept the credential.", credential.remedy) from None
        refused = 400 <= status < 500 or (isinstance(cause, MCPError) and cause.code in _NOT_EXECUTED)
        reason = clip(credential.scrubber().text(_reason(cause, status)), 1000)
        raise (Unavailable if mutates and sent and not refused else Refused)(
            f"{server.title}: {reason}"
        ) from None
    credential.accepted()
    return answers[0]


def _first_error(error: BaseException) -> BaseException:
    return _first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _reason(error: BaseException, status: int) -> str:
    if isinstance(error, TimeoutError):
        return "The MCP server did not answer in time."
    if isinstance(error, WakefulError | MCPError):
        return f"{error} (status {status})" if status >= 400 else str(error)
    if isinstance(error, OSError):
        return f"The MCP server could not be reached or started: {error.strerror}."
    return "The server does not speak MCP, or broke off."


def _picture(part: types.ImageContent) -> Image | None:
    try:
        return as_image(base64.b64decode(part.data))
    except ValueError:
        return None
