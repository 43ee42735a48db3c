"""The operator's account with a provider, for the requests of tools: search, pictures, sound and video."""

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


@dataclass(frozen=True)
class ProviderAccount:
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
        import httpx2

        entry, key = self.endpoint.entry, self.endpoint.key
        encoded = httpx2.Request(method, "/", data=body if uploads else None, files=uploads, json=body)
        headers, content = {**encoded.headers, **entry.headers}, encoded.read()
        if key:
            headers |= {entry.key_header: key} if entry.key_header else {"authorization": f"Bearer {key}"}
        url = self.endpoint.base_url + path
        response = _net(self.endpoint.base_url).request(
            method, url, headers=headers, content=content, timeout=timeout, max_bytes=50 * 2**20
        )
        if response.ok:
            return response
        error = response.json() if response.media_type == "application/json" else response.text[:2000]
        raise failure(self.endpoint, self.endpoint.provider, response.status, error, response.headers)


def open_account(provider: str, environ: Mapping[str, str], tool: str) -> ProviderAccount:
    """`tool` is named in the error for a missing key."""
    endpoint = find_endpoint(provider, environ)
    if endpoint.lacks_key:
        raise Invalid(f"{tool} needs a key. The operator must set {variable(provider, 'API_KEY')}.")
    return ProviderAccount(endpoint)


@lru_cache(maxsize=32)
def _net(base_url: str) -> Net:
    """The operator chose this address, so it may be private. This `Net` allows no other private address."""
    return Net([parse(base_url).endpoint])
