"""`gmail.read` and `gmail.send`, on the Gmail API."""

from typing import Any

from wakeful.manifest.service import OAuth
from wakeful.net import Net, Response
from wakeful.tools.connectors.connector import Connector
from wakeful.tools.connectors.gmail import reading, sending
from wakeful.tools.services.connections.oauth import post_revocation
from wakeful.tools.services.provider import Client, Get, Provider, Tokens

_SCOPE = "https://www.googleapis.com/auth/gmail."


class Gmail(Provider):
    scopes = {"gmail.read": (_SCOPE + "readonly",), "gmail.send": (_SCOPE + "compose",)}
    scope_kind = "labels"

    def status(self, response: Response) -> int:
        return (
            429
            if response.status == 403 and "ratelimitexceeded" in response.text.lower()
            else response.status
        )

    def complaint(self, body: Any) -> str | None:
        error = body.get("error") if isinstance(body, dict) else None
        return str(error.get("message") or "") if isinstance(error, dict) else None

    def account(self, get: Get) -> str:
        return str(get(reading.at("profile"))["emailAddress"])

    def revoke(self, net: Net, client: Client, tokens: Tokens) -> bool:
        return post_revocation(net, self, tokens)


CONNECTOR = Connector(
    "gmail",
    "Gmail",
    Gmail,
    "https://gmail.googleapis.com",
    OAuth(
        authorize_url="https://accounts.google.com/o/oauth2/v2/auth",
        token_url="https://oauth2.googleapis.com/token",
        parameters={"access_type": "offline", "prompt": "consent"},  # Or there is no refresh token.
    ),
    {"gmail.read": reading.FUNCTIONS, "gmail.send": sending.FUNCTIONS},
    scoped_argument="label",
    self_scoped=(*reading.FUNCTIONS, sending.reply, sending.draft_reply),
)
