"""The operator's account with a provider, for the requests of tools: search, pictures, sound and video."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from wakeful.errors import Invalid
from wakeful.models.endpoints import Endpoint, find_endpoint, variable
from wakeful.models.failures import failure
from wakeful.net import Net, Response
from wakeful.net.guard import parse

Upload = tuple[str, tuple[str, bytes]]  # The field, then the file's name and content.

_KEY_HEADERS = {"brave": "x-subscription-token", "elevenlabs": "xi-api-key"}
_OTHER_HEADERS = {"brave": {"accept": "application/json"}, "runway": {"x-runway-version": "2024-11-06"}}


@dataclass(frozen=True)
class Account:
    endpoint: Endpoint

    def send(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        uploads: Sequence[Upload] = (),
        timeout: float,
    ) -> Response:
        """`body` goes as JSON, or as a form beside uploads. A refusal is raised as a ModelError."""
        provider, key = self.endpoint.provider, self.endpoint.key
        headers = dict(_OTHER_HEADERS.get(provider, {}))
        if key and provider in _KEY_HEADERS:
            headers[_KEY_HEADERS[provider]] = key
        elif key:
            headers["authorization"] = f"Bearer {key}"
        content = None
        if uploads:
            headers["content-type"], content = _multipart(body or {}, uploads)
        elif body is not None:
            headers["content-type"], content = "application/json", json.dumps(body).encode()
        url = self.endpoint.base_url + path
        response = _net(self.endpoint.base_url).request(
            method, url, headers=headers, content=content, timeout=timeout, max_bytes=50 * 2**20
        )
        if response.ok:
            return response
        said = response.json() if response.media_type == "application/json" else response.text[:2000]
        raise failure(self.endpoint, provider, response.status, said, response.headers)


def open_account(provider: str, environ: Mapping[str, str], user: str) -> Account:
    """`user` is the tool that needs it."""
    endpoint = find_endpoint(provider, environ)
    if endpoint.lacks_key:
        raise Invalid(f"{user} needs a key. The operator must set {variable(provider, 'API_KEY')}.")
    return Account(endpoint)


@lru_cache(maxsize=32)
def _net(base_url: str) -> Net:
    """The operator chose this address, so it may be private. That opens it to nothing else."""
    return Net([parse(base_url).endpoint])


def _multipart(fields: Mapping[str, Any], uploads: Sequence[Upload]) -> tuple[str, bytes]:
    import httpx2

    request = httpx2.Request("POST", "/", data=fields, files=list(uploads))
    return request.headers["content-type"], request.read()
