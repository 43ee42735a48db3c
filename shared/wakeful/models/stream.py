"""Sends a streamed request with the openai package, and reads the events that come back.

This uses the client's raw `post`. Its typed methods build a pydantic model for each event and walk the whole
history on each step, which doubles a step's cost.
"""

import json
import os
import socket
import time
from collections.abc import Container, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import lru_cache, partial
from typing import Any, TypeVar, cast

import httpx2
import openai
from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from wakeful.models.attempt import Attempt
from wakeful.models.endpoints import Endpoint, variable
from wakeful.models.failures import failure
from wakeful.models.reply import whole_characters
from wakeful.ports.model import MalformedCall, ModelError, ModelUnavailable

Shape = TypeVar("Shape")
MAX_EVENT_BYTES, MAX_STREAM_CHARACTERS = 32_000_000, 200_000_000
MAX_ERROR_BYTES, MAX_ERROR_SECONDS = 100_000, 5  # For a body that is not a stream.
Event = dict[str, Any]
END: Event = {"type": "[DONE]"}
# Headers that the openai package adds. No provider needs them, and each one makes every step slower.
_PLATFORM_HEADERS = ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
_UNSENT = dict.fromkeys(("X-Stainless-Retry-Count", "X-Stainless-Read-Timeout"), openai.omit)


@contextmanager
def post(
    attempt: Attempt, url: str, body: dict[str, Any], headers: Mapping[str, str] = {}
) -> Iterator[httpx2.Response]:
    """`url` may be a path under the provider's address. The key is sent as a bearer token."""
    endpoint, id = attempt.endpoint, attempt.id
    progress = attempt.request.progress
    progress.billable = True
    try:
        stream = _client(endpoint, attempt.stall_seconds).post(
            endpoint.base_url + url if url.startswith("/") else url,
            cast_to=object,
            content=_encode(body),
            options={"headers": {**_UNSENT, **headers}, "security": {"bearer_auth": True}},
            stream=True,
            stream_cls=openai.Stream[object],
        )
    except openai.APIStatusError as error:
        raise refusal(attempt, error.body, error.response) from None
    except openai.APIConnectionError as error:
        progress.billable = isinstance(error.__cause__, httpx2.ReadTimeout)
        if isinstance(error, openai.APITimeoutError):
            raise ModelUnavailable(f"{id} did not answer in time.") from None
        url_name = variable(endpoint.provider, "BASE_URL")
        raise ModelUnavailable(f"{id} could not be reached. Check the network and {url_name}.") from None
    with closing(stream.response) as response:
        progress.on_stop(partial(_disconnect, response))
        try:
            yield response
        except httpx2.TimeoutException:
            raise ModelUnavailable(f"{id} sent nothing for {attempt.stall_seconds:g} seconds.") from None
        except httpx2.RequestError:
            return  # The connection broke. `Reply` knows whether the reply was already complete.
        finally:
            progress.on_stop(None)


def events(attempt: Attempt, response: httpx2.Response, skip: Container[str] = ()) -> Iterator[Event]:
    """The JSON of each server-sent event whose name is not in `skip`.

    Reads on past `[DONE]` to the end of the body, or the connection could not be used again.
    """
    if "text/event-stream" not in response.headers.get("content-type", "").lower():
        raise _not_a_stream(attempt, response)
    response.encoding = "utf-8"  # Every event stream is UTF-8, whatever its header says.
    size = 0
    for event in httpx2.EventSource(response, max_event_size=MAX_EVENT_BYTES):
        if (size := size + len(event.data)) > MAX_STREAM_CHARACTERS:
            raise ModelError(f"The stream from {attempt.id} passed {MAX_STREAM_CHARACTERS:,} characters.")
        if event.event not in skip and event.data.strip():
            yield _decode(attempt, event.data)


def parse(attempt: Attempt, shape: TypeAdapter[Shape], event: object) -> Shape:
    """Protocols read events only through this, so that any other exception is known to be Wakeful's own."""
    try:
        return cast(Shape, shape.validator.validate_python(event))
    except ValidationError:
        raise _malformed(attempt) from None


def refusal(attempt: Attempt, body: object, response: httpx2.Response | None = None) -> ModelError:
    """The exception for an error that the provider sent, as `response` or else inside the stream."""
    status, headers = (response.status_code, response.headers) if response else (None, None)
    error, progress = failure(attempt.endpoint, attempt.id, status, body, headers), attempt.request.progress
    progress.billable = progress.output_tokens > 0 or isinstance(error, MalformedCall)
    return error


def _decode(attempt: Attempt, data: str) -> Event:
    if data.startswith("[DONE]"):
        return END
    try:
        event = _from_json(data)
    except (ValueError, RecursionError):
        raise ModelUnavailable(f"The stream from {attempt.id} was damaged.") from None
    if not isinstance(event, dict):
        raise _malformed(attempt)
    if event.get("error") or event.get("type") == "error":
        raise refusal(attempt, event)
    return event


def _malformed(attempt: Attempt) -> ModelError:
    return ModelError(f"{attempt.id} answered in a form that its protocol does not have.")


def _not_a_stream(attempt: Attempt, response: httpx2.Response) -> ModelError:
    attempt.request.progress.billable = False
    if isinstance(body := _error_body(response), dict) and body.get("error"):
        return refusal(attempt, body)
    url_name = variable(attempt.endpoint.provider, "BASE_URL")
    return ModelError(f"{attempt.id} did not answer with a stream. Check {url_name}.")


def _raise_for_status(response: httpx2.Response) -> None:
    """Runs before the openai package sees the response, since the package reads an error of any size."""
    if not response.is_success:
        raise openai.APIStatusError("", response=response, body=_error_body(response))


def _error_body(response: httpx2.Response) -> Any:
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


def _disconnect(response: httpx2.Response) -> None:
    """Called from another thread. Unlike closing the response, this wakes a thread that waits in a read."""
    if not response.is_closed:  # Otherwise the connection is back in the pool, and may serve another run.
        with suppress(OSError):
            # The plain socket's method, since that of a TLS socket discards state that the reader is using.
            socket.socket.shutdown(
                response.extensions["network_stream"].get_extra_info("socket"), socket.SHUT_RDWR
            )


def _from_json(data: str) -> Any:
    try:
        return from_json(data)
    except ValueError:  # Only the slower parser takes half of a character that was split between two events.
        return json.loads(data)


def _encode(body: dict[str, Any]) -> bytes:
    try:
        return to_json(body)
    except PydanticSerializationError:
        return whole_characters(json.dumps(body, ensure_ascii=False)).encode()


@lru_cache(maxsize=32)
def _client(endpoint: Endpoint, stall_seconds: float) -> openai.OpenAI:
    """Cached, so that later calls reuse its connections."""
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
        http_client=httpx2.Client(
            verify=not endpoint.base_url.startswith("http://"),  # Skips loading certificates for http.
            trust_env=not endpoint.is_loopback,
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=30),
            event_hooks={"response": [_raise_for_status]},
        ),
    )
