"""The requests of one call. Here the credential goes in, and is kept from coming back out.

Only a request that may have taken effect raises Unavailable from a call that writes, since the engine
reads that as an unknown outcome.
"""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlencode

from wakeful.engine.tool import Call
from wakeful.errors import (
    Forbidden,
    Invalid,
    NotFound,
    Refused,
    TooFrequent,
    TooLarge,
    Unavailable,
    WakefulError,
)
from wakeful.net import Net, Response, Unreachable
from wakeful.ports.clock import Clock
from wakeful.remedies import Remedy
from wakeful.tools.services.provider import Provider, parsed
from wakeful.tools.services.scrubbing import Scrubber

READING = ("GET", "HEAD", "OPTIONS")
TIMEOUT = 60
RETRIES = 2
LONGEST_WAIT = 10
MAX_COMPLAINT = 1500


class Credential:
    """A fixed secret, or none."""

    remedy: Remedy | None = None  # For when the service rejects it.

    def __init__(self, secret: str | None = None) -> None:
        self._secret = secret
        self._used = {secret} if secret else set()

    def secret(self) -> str | None:
        return self._secret

    def renew(self) -> bool:
        """The service has rejected the secret. True if there is now another."""
        return False

    def scrubber(self) -> Scrubber:
        return Scrubber(tuple(self._used))


@dataclass(frozen=True)
class Access:
    """A provider, as one grant of one person reaches it."""

    net: Net
    clock: Clock
    provider: Provider
    credential: Callable[[], Credential]


class Api:
    def __init__(self, access: Access, call: Call | None = None, writes: bool = False) -> None:
        self._net, self._clock, self.provider = access.net, access.clock, access.provider
        self._credential, self._call, self._writes = access.credential(), call, writes

    @property
    def call(self) -> Call:
        assert self._call is not None
        return self._call

    def allows(self, *names: str) -> bool:
        """Whether the scopes allow a thing under any of its names."""
        kind = self.provider.scope_kind
        return not (self._call and kind) or any(self.call.in_scope(kind or "", name) for name in names)

    @property
    def scoped(self) -> bool:
        return not self.allows("")  # No scope allows what has no name.

    def scrub(self, text: str) -> str:
        return self._credential.scrubber().text(text)

    def get(self, path: str, /, **query: Any) -> Any:
        return self.json("GET", path, None, **query)

    def json(self, method: str, path: str, body: Any, /, **query: Any) -> Any:
        """Whatever is None, in the query or at the top of the body, is left out."""
        if body is None:
            return self.read(self.send(method, path, query_of(query)))
        content = json.dumps({key: value for key, value in body.items() if value is not None})
        headers = {"content-type": "application/json; charset=utf-8"}
        return self.read(self.send(method, path, query_of(query), headers, content))

    def read(self, response: Response) -> Any:
        """The body: parsed if it is JSON, and else as text."""
        body, scrubber = parsed(response), self._credential.scrubber()
        return scrubber.text(response.text) if body is None else scrubber.value(body)

    def send(
        self,
        method: str,
        path: str,
        query: str = "",
        headers: Mapping[str, str] | None = None,
        content: bytes | str | None = None,
    ) -> Response:
        """Raises for anything but success. `path` and `query` are already encoded."""
        acts, renewed, retries = self._writes and method not in READING, False, 0
        while True:
            response = self._exchange(method, path, query, headers or {}, content, acts)
            status = self.provider.status(response)
            if status < 300 or (acts and status == 303):
                return response
            if status == 401 and not renewed and self._renew():
                renewed = True  # A request that was not authenticated had no effect.
                continue
            wait = self.provider.retry_after(response, self._clock.now())
            pause = 2.0**retries if wait is None else wait
            passing = status in (429, 502, 503, 504) and pause <= min(LONGEST_WAIT, self._seconds / 2)
            if acts or not passing or retries == RETRIES:
                raise self._failure(response, status, wait, acts)
            self._clock.sleep(pause)
            retries += 1

    @property
    def _seconds(self) -> float:
        return min(self._call.seconds_left, TIMEOUT) if self._call else 10

    def _exchange(
        self,
        method: str,
        path: str,
        query: str,
        headers: Mapping[str, str],
        content: bytes | str | None,
        acts: bool,
    ) -> Response:
        provider = self.provider
        if self._call and self._call.stopped.is_set():
            raise Refused("The run has ended.")
        try:
            signed_headers, signed_query = provider.signature(self._credential.secret())
        except Unavailable as error:
            raise Refused(str(error)) from None
        query = "&".join(filter(None, [query, urlencode(signed_query)]))
        try:
            return self._net.request(
                method,
                provider.api_url + path + (f"?{query}" if query else ""),
                headers={"accept": "application/json", **provider.headers, **headers, **signed_headers},
                content=content,
                timeout=self._seconds,
                # What has moved may have left the scope, and a write that is redirected turns into a read.
                redirects=0 if acts or self.scoped else 3,
                permit=provider.owns,
            )
        except Unreachable as error:
            if self._writes and not (acts and error.sent):
                raise Refused(f"{error} Nothing was changed.") from None
            raise
        except TooLarge as error:
            raise (Unavailable if acts else TooLarge)(str(error)) from None

    def _renew(self) -> bool:
        try:
            return self._credential.renew()
        except Unavailable as error:
            raise Refused(str(error)) from None

    def _failure(self, response: Response, status: int, wait: float | None, acts: bool) -> WakefulError:
        title, body = self.provider.title, self.read(response)
        said = self.provider.complaint(body) or (body if isinstance(body, str) else dump(body))
        said = clip(" ".join(said.split()), MAX_COMPLAINT).rstrip(".") or "no reason"
        if status == 401:
            return Unaccepted(f"{title} does not accept the credential: {said}.", self._credential.remedy)
        if status == 429:
            seconds = 60 if wait is None else math.ceil(wait)
            return TooFrequent(
                f"{title} limits the rate of calls: {said}. Try again in {seconds} s.", seconds
            )
        if status < 400:
            return Refused(f"{title} says that this has moved ({status}), and the redirect is not followed.")
        kind = {403: Forbidden, 404: NotFound, 409: Refused}.get(status, Invalid)
        if status >= 500:
            kind = Unavailable if acts or not self._writes else Refused
        return kind(f"{title} answered {status}: {said}.")


class Unaccepted(Invalid):
    """The service does not know the credential."""


def query_of(values: Mapping[str, Any]) -> str:
    given = {k: json.dumps(v) if isinstance(v, bool) else v for k, v in values.items() if v is not None}
    return urlencode(given, doseq=True, errors="replace")


def segment(value: object) -> str:
    """A model's value, as text that stays inside one segment of a path."""
    text = decoded = str(value)
    for _ in range(3):  # Some servers and proxies decode a path, even twice, before they resolve it.
        decoded = unquote(decoded)
    if not text or any(re.fullmatch(r"\s*\.\.?\s*(;.*)?", part) for part in re.split(r"[/\\]", decoded)):
        raise Invalid(f"{text[:100]!r} cannot be part of a path: it is empty, or would leave its place.")
    return quote(text, safe="", errors="replace")


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def clip(text: str | None, most: int) -> str:
    return text[:most] + "… [cut]" if text and len(text) > most else text or ""
