"""Sends a streamed request with the openai package, and reads the events that come back.

This uses the client's raw `post`. Its typed methods build a pydantic model for each event and walk the whole
history on each step, which doubles a step's cost.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import Any

import httpx2
import openai
from pydantic_core import PydanticSerializationError, to_json

from wakeful.models.attempt import Attempt
from wakeful.models.endpoints import Endpoint, variable
from wakeful.models.failures import failure
from wakeful.models.reply import Reply, whole_characters
from wakeful.ports.model import ModelError, ModelUnavailable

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
    url_name = variable(endpoint.provider, "BASE_URL")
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
        raise failure(endpoint, id, error.status_code, error.body, error.response.headers) from None
    except openai.APITimeoutError:
        raise ModelUnavailable(f"{id} did not answer in time.") from None
    except openai.APIConnectionError:
        raise ModelUnavailable(f"{id} could not be reached. Check the network and {url_name}.") from None
    with closing(stream.response) as response:
        try:
            yield response
        except httpx2.TimeoutException:
            raise ModelUnavailable(f"{id} sent nothing for {attempt.stall_seconds:g} seconds.") from None
        except httpx2.RequestError:
            return  # The connection broke. `Reply` knows whether the reply was already complete.


def events(attempt: Attempt, response: httpx2.Response, reply: Reply) -> Iterator[Event]:
    """Reads on past `[DONE]` to the end of the body, or the connection could not be used again."""
    if "text/event-stream" not in response.headers.get("content-type", "").lower():
        raise _not_a_stream(attempt, response)
    response.encoding = "utf-8"  # Every event stream is UTF-8, whatever its header says.
    for count, event in enumerate(httpx2.EventSource(response, max_event_size=32_000_000), 1):
        if count % 50 == 0:
            reply.show("")  # Lets the caller stop a long tool call, which has no text to show.
        if event.data.strip():
            yield _decode(attempt, event.data)


def _decode(attempt: Attempt, data: str) -> Event:
    if data.startswith("[DONE]"):
        return END
    try:
        event: Event = json.loads(data)
    except ValueError:
        raise ModelUnavailable(f"The stream from {attempt.id} was damaged.") from None
    if event.get("error") or event.get("type") == "error":
        raise failure(attempt.endpoint, attempt.id, None, event)
    return event


def _not_a_stream(attempt: Attempt, response: httpx2.Response) -> ModelError:
    endpoint, id = attempt.endpoint, attempt.id
    try:
        body = json.loads(response.read())
    except ValueError:
        body = None
    if isinstance(body, dict) and body.get("error"):
        return failure(endpoint, id, None, body)
    return ModelError(f"{id} did not answer with a stream. Check {variable(endpoint.provider, 'BASE_URL')}.")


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
        ),
    )
