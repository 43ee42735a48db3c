"""The token address of OAuth 2: trading a code or a refresh token for tokens."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlencode, urljoin

from wakeful.errors import Refused, Unauthenticated
from wakeful.net import Net, Response, Unreachable
from wakeful.tools.services.provider import Client, Provider, Tokens, parsed

TIMEOUT = 12
FORM = "application/x-www-form-urlencoded"
# The standard's word for a grant that is gone for good, then GitHub's and Slack's.
_GONE = {"invalid_grant", "bad_refresh_token", "invalid_refresh_token", "token_revoked"}


class Withdrawn(Unauthenticated):
    """Only connecting again can help."""

    status = 409  # It is not the caller's own sign-in that is wrong.


@dataclass(frozen=True)
class Issued:
    tokens: Tokens
    seconds: float | None
    scopes: frozenset[str]  # Empty if the provider does not say.


def basic(client: Client) -> dict[str, str]:
    from authlib.oauth2 import ClientAuth

    return dict(ClientAuth(client.id, client.secret).prepare("POST", "", {}, "")[1])


def post_form(
    net: Net, url: str, form: Mapping[str, str], headers: Mapping[str, str] | None = None
) -> Response:
    sent = {"content-type": FORM, "accept": "application/json", **(headers or {})}
    return net.request(
        "POST", url, headers=sent, content=urlencode(form), timeout=TIMEOUT, max_bytes=100_000, redirects=0
    )


def ask_for_tokens(net: Net, provider: Provider, client: Client, form: Mapping[str, str]) -> Issued:
    login = {"client_id": client.id} | ({"client_secret": client.secret} if client.secret else {})
    try:
        response = post_form(net, provider.oauth.token_url, {**form, **login})
        # Providers differ in where they want the client's secret, and a refused client has spent nothing.
        if client.secret and (response.status == 401 or _fields(response).get("error") == "invalid_client"):
            response = post_form(net, provider.oauth.token_url, form, basic(client))
    except Unreachable as error:
        raise Refused(f"{provider.title} gave no token: {error} Try again later.") from None
    answer = _fields(response)
    fields = provider.token_fields(answer)
    access, refresh = fields.get("access_token"), fields.get("refresh_token")
    if not (response.ok and isinstance(access, str) and re.fullmatch("[!-~]+", access)):
        # Only the error's code is repeated. Its description may quote what was sent.
        code = str(answer.get("error")) if "error" in answer else ""
        why = code if re.fullmatch("[a-z_]{1,40}", code) else f"status {response.status}"
        raise (Withdrawn if code in _GONE else Refused)(f"{provider.title} gave no token ({why}).")
    seconds = str(fields.get("expires_in")).partition(".")[0][:12]
    return Issued(
        Tokens(access=access, refresh=refresh if refresh and isinstance(refresh, str) else None),
        int(seconds) or None if seconds.isdecimal() else None,
        frozenset(str(fields.get("scope") or "").replace(",", " ").split()),
    )


def post_revocation(net: Net, provider: Provider, tokens: Tokens) -> bool:
    """For a provider whose `revoke` address lies beside its token address."""
    url = urljoin(provider.oauth.token_url, "revoke")
    return post_form(net, url, {"token": tokens.refresh or tokens.access}).ok


def _fields(response: Response) -> dict[str, Any]:
    body = parsed(response)
    return body if isinstance(body, dict) else dict(parse_qsl(response.text))
