"""Calling Slack's Web API, and listening on its socket."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar
from urllib.parse import urlencode

from pydantic import Field

from wakeful.bots.kind import BotAccount, BotKind, BotMessage, Inbox, RemoteFile, SentMessage
from wakeful.bots.services.slack import app, events
from wakeful.bots.services.slack.blocks import MRKDWN, card_content
from wakeful.errors import Invalid, Unavailable
from wakeful.net import Response, host_of
from wakeful.notify.channel_kind import TIMEOUT_SECONDS, FormField, Undelivered, check_response, field
from wakeful.ports.data import Data
from wakeful.store.bots import ChatAddress, Outgoing
from wakeful.triggers.webhook import signatures
from wakeful.triggers.webhook.payloads import MAX_BYTES

EARLIER_MESSAGES = 50
WORKING = "eyes"
_PASSING_ERRORS = ("ratelimited", "internal_error", "fatal_error", "request_timeout", "service_unavailable")


class SlackSettings(Data):
    """The same setting as the Slack connector's."""

    api_url: str = Field("https://slack.com/api", pattern=r"^https?://[^\s/]+")


class SlackBot(BotKind):
    title = "Slack"
    fields: ClassVar = {
        "token": FormField(label="Bot User OAuth Token (xoxb-…)", type="password"),
        "signing_secret": FormField(label="Signing Secret", type="password", required=False),
        "app_token": FormField(label="App-level token (xapp-…)", type="password", required=False),
    }
    max_card = 8000
    setup = staticmethod(app.setup)
    read = staticmethod(events.read)

    @classmethod
    def needs(cls, public: bool) -> list[str]:
        return ["token", "signing_secret" if public else "app_token"]

    def connect(self, url: str, public: bool) -> BotAccount:
        signing_secret, listens = self.secrets.get("signing_secret"), "app_token" in self.secrets
        if listens and self.context.deployed:
            raise Invalid("A deployment holds no connection open. Give the signing secret, and no app token.")
        if not (signing_secret or listens):
            raise Invalid("A Slack bot needs its signing secret, or an app-level token for Socket Mode.")
        me = self._call("auth.test")
        if listens:
            self._socket_url()
        return BotAccount(
            me.get("user_id", ""), f"@{me.get('user')} in {me.get('team')}", listens, signing_secret
        )

    @staticmethod
    def verify(signing_secret: str, headers: Mapping[str, str], body: bytes, now: float) -> None:
        signatures.verify("slack", signing_secret, headers, body, now)

    def listen(self, inbox: Inbox) -> None:
        """Slack's own client is not used: it has a retry loop of its own, and takes seconds to close."""
        from websockets.exceptions import ConnectionClosedOK, WebSocketException
        from websockets.sync.client import connect

        try:
            with connect(self._socket_url(), proxy=None, close_timeout=1, max_size=MAX_BYTES) as socket:
                while inbox.wait(0):
                    with suppress(TimeoutError):
                        envelope = json.loads(socket.recv(timeout=1))
                        if envelope.get("type") == "disconnect":  # Slack does that every few hours.
                            return
                        if "envelope_id" in envelope:
                            inbox.take(self.read(envelope.get("payload", {}), self.account))
                            socket.send(json.dumps({"envelope_id": envelope["envelope_id"]}))
        except ConnectionClosedOK:
            return
        except (WebSocketException, OSError) as error:  # Its text may quote the address, which is a secret.
            raise Unavailable(f"The Socket Mode connection failed with {type(error).__name__}.") from None

    def download(self, file: RemoteFile, max_bytes: int) -> bytes:
        # A file that is only linked from another service has that service's address, and gets no token.
        if not file.ref or not f".{host_of(file.ref)}".endswith(f".{host_of(self._api_url)}"):
            raise Invalid("Slack does not hold this file.")
        response = self.context.net.request(
            "GET", file.ref, headers=self._signed_in(), timeout=TIMEOUT_SECONDS, max_bytes=max_bytes
        )
        self._check(response)
        return response.body

    def earlier(self, message: BotMessage, after: str | None) -> Sequence[tuple[str, str]]:
        address, own = message.address, _ts(message.id)
        if address.thread == own:
            return ()
        oldest = _ts(after) if after else "0"
        answer = self._call("conversations.replies", channel=address.chat, ts=address.thread, oldest=oldest)
        others = [
            (each.get("user") or each.get("username", "An app"), events.text_of(each))
            for each in answer["messages"]
            if float(oldest) < float(each["ts"]) < float(own) and each.get("user") != self.account
        ]
        return others[:1] + others[1:][-EARLIER_MESSAGES:]

    def show_working(self, address: ChatAddress, message_id: str, working: bool) -> None:
        method = "reactions.add" if working else "reactions.remove"
        self._call(method, channel=address.chat, timestamp=_ts(message_id), name=WORKING)

    def mention(self, message: BotMessage) -> str:
        return f"{message.sender_name} ({message.sender})" if message.sender_name else message.sender

    def parts(self, outgoing: Outgoing) -> Sequence[Outgoing]:
        return MRKDWN.parts(outgoing)

    def send(self, part: Outgoing, post_id: str) -> SentMessage:
        address = part.address
        for file in part.files:
            self._upload(address, file.name, self.blobs.get(file.blob))
            return SentMessage(address)
        content = card_content(part.card) if part.card else {"text": MRKDWN.render(part.text)}
        if part.replaces:
            self._call("chat.update", channel=address.chat, ts=_ts(part.replaces), **content)
            return SentMessage(address)
        # Slack would fetch a link to unfurl it, and so hand over whatever a model put in its address.
        content |= {
            "channel": address.chat,
            "thread_ts": address.thread,
            "unfurl_links": False,
            "unfurl_media": False,
        }
        if part.only_for:
            self._call("chat.postEphemeral", user=part.only_for, **content)
            return SentMessage(address)
        posted = self._call("chat.postMessage", **content)
        address = ChatAddress(chat=posted.get("channel", address.chat), thread=address.thread or posted["ts"])
        threads, sent_id = [f"{address.chat}:{address.thread}"], f"{address.chat}:{posted['ts']}"
        return SentMessage(address, threads, sent_id, position=float(posted["ts"]))

    def _upload(self, address: ChatAddress, name: str, data: bytes) -> None:
        slot = self._call("files.getUploadURLExternal", filename=name, length=len(data))
        headers = {"content-type": "application/octet-stream"}
        self._check(
            self.context.net.request("POST", slot["upload_url"], headers=headers, content=data, redirects=0)
        )
        files = [{"id": slot["file_id"], "title": name}]
        self._call(
            "files.completeUploadExternal", files=files, channel_id=address.chat, thread_ts=address.thread
        )

    def _socket_url(self) -> str:
        url = str(self._call("apps.connections.open", secret="app_token")["url"])
        self.context.net.check(url.replace("ws", "http", 1))
        return url

    def _call(self, method: str, secret: str = "token", **arguments: Any) -> Any:
        """Methods that write take JSON. The others take only a form."""
        given = {name: value for name, value in arguments.items() if value is not None}
        as_form = method in ("conversations.replies", "files.getUploadURLExternal")
        media_type = "application/x-www-form-urlencoded" if as_form else "application/json; charset=utf-8"
        response = self.context.net.request(
            "POST",
            f"{self._api_url}/{method}",
            headers={"content-type": media_type, **self._signed_in(secret)},
            content=urlencode(given) if as_form else json.dumps(given),
            timeout=TIMEOUT_SECONDS,
            redirects=0,
        )
        self._check(response)
        if not field(response, "ok"):
            error, needed = field(response, "error"), field(response, "needed")
            why = f"Slack refused {method}: {error}" + (f", since it needs {needed}." if needed else ".")
            raise Undelivered(why, temporary=error is None or error in _PASSING_ERRORS)
        return response.json()

    def _check(self, response: Response) -> None:
        check_response(response, self.context.clock.now())

    def _signed_in(self, secret: str = "token") -> dict[str, str]:
        return {"authorization": f"Bearer {self.secrets[secret]}"}

    @property
    def _api_url(self) -> str:
        return str(self.context.settings(SlackSettings, "slack").api_url).rstrip("/")


def _ts(message_id: str) -> str:
    return message_id.partition(":")[2]
