"""The HTTP clients for model providers. Each serves one call at a time, and keeps its connection for later.

httpx2 tells which socket a request uses only once its answer has begun. A client that serves a single call
knows without being told, so a call can be stopped while it still waits for the first byte.
"""

import json
import os
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from typing import Any

import httpx2
import openai

from wakeful.models.endpoints import Endpoint
from wakeful.ports.model import Progress

MAX_ERROR_BYTES, MAX_ERROR_SECONDS = 100_000, 5  # For a body that is not a stream.
MAX_IDLE_CLIENTS = 32  # For each provider.
# Headers that the openai package adds. No provider needs them, and each one makes every step slower.
_PLATFORM_HEADERS = ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")


@contextmanager
def borrow_client(endpoint: Endpoint, stall_seconds: float, progress: Progress) -> Iterator[openai.OpenAI]:
    """Until the block ends, `progress.stop` breaks the client's connection."""
    idle = _idle_clients(endpoint, stall_seconds)
    try:
        client = idle.pop()
    except IndexError:
        client = _Client(endpoint, stall_seconds)
    client.progress = progress
    progress.on_stop(client.disconnect)
    try:
        yield client.api
    finally:
        progress.on_stop(None)
        if len(idle) < MAX_IDLE_CLIENTS:
            idle.append(client)
        else:
            client.api.close()


def error_body(response: httpx2.Response) -> Any:
    """The start of the body, as JSON or else as text."""
    text, deadline = "", time.monotonic() + MAX_ERROR_SECONDS
    with suppress(httpx2.RequestError):
        for piece in response.iter_text():
            text += piece
            if len(text) > MAX_ERROR_BYTES or time.monotonic() > deadline:
                break
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


class _Client:
    progress: Progress  # Of the call that has borrowed the client.

    def __init__(self, endpoint: Endpoint, stall_seconds: float) -> None:
        self._sockets: list[socket.socket] = []
        http = httpx2.Client(
            # Skips loading certificates for http.
            verify=not endpoint.base_url.startswith("http://") and _tls(not endpoint.is_loopback),
            trust_env=not endpoint.is_loopback,
            limits=httpx2.Limits(keepalive_expiry=30),
            event_hooks={
                "request": [lambda request: request.extensions.update(trace=self._note_socket)],
                "response": [_raise_for_status],
            },
        )
        self.api = _api(endpoint, stall_seconds, http)

    def disconnect(self) -> None:
        """Called from another thread. Unlike closing a socket, this wakes a thread that waits in a read."""
        for each in self._sockets:
            with suppress(OSError):
                # The plain socket's method, since that of a TLS socket discards state that the reader uses.
                socket.socket.shutdown(each, socket.SHUT_RDWR)

    def _note_socket(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
            still_open = (each for each in self._sockets if each.fileno() >= 0)
            self._sockets = [*still_open, info["return_value"].get_extra_info("socket")]
            self.progress.on_stop(self.disconnect)  # The call may have been stopped while it connected.


@lru_cache(maxsize=32)
def _idle_clients(endpoint: Endpoint, stall_seconds: float) -> list[_Client]:
    return []


@cache
def _tls(trust_env: bool) -> ssl.SSLContext:
    """Shared by all clients, because reading the certificates is slow."""
    return httpx2.create_ssl_context(trust_env=trust_env)


def _raise_for_status(response: httpx2.Response) -> None:
    """Runs before the openai package sees the response, since the package reads an error of any size."""
    if not response.is_success:
        raise openai.APIStatusError("", response=response, body=error_body(response))


def _api(endpoint: Endpoint, stall_seconds: float, http: httpx2.Client) -> openai.OpenAI:
    headers: dict[str, Any] = {f"X-Stainless-{fact}": openai.omit for fact in _PLATFORM_HEADERS}
    if endpoint.provider != "openai":
        # The package adds these from the environment. They are meant for OpenAI alone.
        custom = (
            line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").split("\n")
        )
        headers |= dict.fromkeys(
            filter(None, ("OpenAI-Organization", "OpenAI-Project", *custom)), openai.omit
        )
        headers["Authorization"] = f"Bearer {endpoint.key or 'none'}"
    return openai.OpenAI(
        api_key=endpoint.key or "none",
        base_url=endpoint.base_url,
        max_retries=0,
        timeout=httpx2.Timeout(stall_seconds, connect=min(stall_seconds, 10)),
        default_headers=headers,
        http_client=http,
    )
