"""A Telegram bot: a webhook where Telegram can reach Wakeful, and long polling where it cannot.

A private chat, or each of its topics, is one conversation. In a group a mention starts a conversation, and
replies carry it on. `account` is the bot's username.
"""

import hmac
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from wakeful.bots.kind import BotAccount, BotKind, BotMessage, BotSetup, Inbox, RemoteFile, SentMessage
from wakeful.bots.markup import Markup, escape
from wakeful.errors import Unauthenticated
from wakeful.notify.channel_kind import FormField, Json, Undelivered
from wakeful.notify.message import without_mentions
from wakeful.notify.telegram import MAX_TEXT, NO_PREVIEW, TelegramApi, check_token
from wakeful.store.bots import ButtonCard, ChatAddress, Outgoing

HTML = Markup(
    bold="<b>{}</b>",
    italic="<i>{}</i>",
    strike="<s>{}</s>",
    code="<code>{}</code>",
    code_block="<pre>{}</pre>",
    link='<a href="{url}">{text}</a>',
    quote="<blockquote>{}</blockquote>".format,
    max_length=MAX_TEXT,
)
UPDATES = ("message", "callback_query")
POLL_SECONDS = 5  # Kept short, since `serve` waits for the poll before it stops.
CARD_UNITS = 3400  # Leaves room in a message for the link and the outcome.
WORKING = {"type": "emoji", "emoji": "👀"}
# The key of each kind of file in a message, and the name for a file that comes without any.
_FILES = {
    "photo": "photo.jpg",
    "document": "file",
    "audio": "audio.mp3",
    "voice": "voice.ogg",
    "video": "video.mp4",
    "video_note": "video.mp4",
}


class TelegramBot(BotKind):
    title = "Telegram"
    fields: ClassVar = {
        "token": FormField(label="Bot token", type="password"),
        "signing_secret": FormField(label="The webhook's secret_token", type="password", required=False),
    }
    typing_seconds = 4  # Telegram shows it for five.
    window = 1.5  # Each picture of an album is an update of its own.
    max_card = CARD_UNITS // 2  # A character may take two units.

    @staticmethod
    def setup(name: str, url: str | None, public: bool) -> BotSetup:
        if url:
            return BotSetup(
                ["For a mention to reach it in a group, send /setprivacy to BotFather and disable it."]
            )
        return BotSetup(["Send /newbot to BotFather, and copy the token."], link="https://t.me/BotFather")

    @classmethod
    def needs(cls, public: bool) -> list[str]:
        return ["token"]

    def connect(self, url: str, public: bool) -> BotAccount:
        check_token(self.secrets["token"], "That is not a bot's token.")
        name, secret = self._api.call("getMe")["username"], self.secrets.get("signing_secret")
        if not public:
            self.disconnect()  # Telegram refuses to be polled while a webhook is set.
            return BotAccount(name, f"@{name}", listens=True, signing_secret=secret)
        secret = secret or secrets.token_urlsafe(32)
        # With a single connection, updates come in order.
        self._api.call("setWebhook", url=url, secret_token=secret, allowed_updates=UPDATES, max_connections=1)
        return BotAccount(name, f"@{name}", signing_secret=secret)

    def disconnect(self) -> None:
        self._api.call("deleteWebhook")

    @staticmethod
    def verify(signing_secret: str, headers: Mapping[str, str], body: bytes, now: float) -> None:
        offered = headers.get("x-telegram-bot-api-secret-token", "")
        if not hmac.compare_digest(offered.encode(errors="replace"), signing_secret.encode()):
            raise Unauthenticated("X-Telegram-Bot-Api-Secret-Token is missing or wrong.")

    @staticmethod
    def read(document: Any, account: str) -> BotMessage | None:
        if query := document.get("callback_query"):
            return _press(query) if "message" in query and "data" in query else None
        message = document.get("message", {})
        # With `sender_chat`, as from an anonymous admin, the sender is a stand-in that many people share.
        if "from" not in message or message["from"].get("is_bot") or "sender_chat" in message:
            return None
        return _said(message, account)

    def listen(self, inbox: Inbox) -> None:
        offset = inbox.cursor and int(inbox.cursor)
        updates = self._api.call("getUpdates", offset=offset, timeout=POLL_SECONDS, allowed_updates=UPDATES)
        # The call has confirmed the earlier updates. After a quiet week, ids may begin below the cursor.
        inbox.cursor = None
        for update in updates or ():
            inbox.take(self.read(update, self.account), str(update["update_id"] + 1))

    def download(self, file: RemoteFile, max_bytes: int) -> bytes:
        return self._api.download(file.ref, max_bytes)

    def acknowledge(self, press: BotMessage) -> None:
        self._api.call("answerCallbackQuery", callback_query_id=press.id.removeprefix("press:"))

    def show_working(self, address: ChatAddress, message_id: str, working: bool) -> None:
        reaction = [WORKING] * working
        self._api.call(
            "setMessageReaction", chat_id=address.chat, message_id=_number(message_id), reaction=reaction
        )

    def show_typing(self, address: ChatAddress) -> None:
        self._api.call("sendChatAction", **_place(address), action="typing")

    def parts(self, outgoing: Outgoing) -> Sequence[Outgoing]:
        return HTML.parts(outgoing)

    def send(self, part: Outgoing, post_id: str) -> SentMessage:
        address, to = part.address, _place(part.address)
        if replied := address.extra.get("reply_to"):
            to["reply_parameters"] = {"message_id": int(replied), "allow_sending_without_reply": True}
        content = _card(part.card) if part.card else {"text": HTML.render(part.text)}
        content |= {"parse_mode": "HTML", **NO_PREVIEW}
        if part.replaces:
            self._edit(address.chat, _number(part.replaces), content)
            return SentMessage(address)
        if part.files:
            sent = self._api.send_document(part.files[0].name, self.blobs.get(part.files[0].blob), **to)
        else:
            sent = self._api.call("sendMessage", **to, **content)
        sent_id = f"{address.chat}:{sent['message_id']}"
        address = ChatAddress(chat=address.chat, thread=address.thread)
        return SentMessage(address, [sent_id], sent_id, position=sent["message_id"])

    def _edit(self, chat: str, number: int, content: Json) -> None:
        try:
            self._api.call("editMessageText", chat_id=chat, message_id=number, **content)
        except Undelivered as failure:
            if "message is not modified" not in failure.message:  # An earlier try has arrived.
                raise

    @property
    def _api(self) -> TelegramApi:
        return TelegramApi(self.context, self.secrets["token"])


def _said(message: Json, account: str) -> BotMessage | None:
    address, private = _address(message), message["chat"]["type"] == "private"
    replied = message.get("reply_to_message", {})
    if "forum_topic_created" in replied:  # Every message of a topic counts as a reply to its first.
        replied = {}
    to_bot = replied.get("from", {}).get("username") == account
    text, quoted = _text(message), []
    if "forward_origin" in message or "via_bot" in message:
        text, quoted = "", [text]
    if not to_bot and replied.get("from") != message["from"]:
        quoted.append(message.get("quote", {}).get("text") or _text(replied))
    text, mentions = re.subn(rf"(?i)(?:^(/\w+)|(?<!\w))@{re.escape(account)}\b(?(1)|[:,]? ?)", r"\1", text)
    text, anew = re.subn(r"^/(new|start)(\s+|$)", "", text.strip())
    addressed, album = private or to_bot or bool(mentions), message.get("media_group_id")
    files = tuple(_files(message))
    # In a group, only the picture of an album that has the caption mentions the bot.
    if not (addressed or replied or album) or not (text or any(quoted) or files or mentions or anew):
        return None
    thread = (
        f"{address.chat}/{address.thread}" if private else f"{address.chat}/{album or message['message_id']}"
    )
    return BotMessage(
        id=_id(message),
        sender=str(message["from"]["id"]),
        sender_name=message["from"].get("first_name"),
        address=address,
        threads=(*([_id(replied)] if replied else []), *([] if private else [_id(message)]), thread),
        position=message["message_id"],
        addressed=addressed,
        anew=bool(anew),
        text=text,
        quoted="\n\n".join(filter(None, quoted)),
        files=files,
    )


def _press(query: Json) -> BotMessage:
    return BotMessage(
        id=f"press:{query['id']}",
        sender=str(query["from"]["id"]),
        sender_name=query["from"].get("first_name"),
        address=_address(query["message"]),
        threads=(_id(query["message"]),),
        pressed=query["data"],
        card=_id(query["message"]),
    )


def _address(message: Json) -> ChatAddress:
    """`message_thread_id` is also set for a chain of replies, but only a topic can be posted to."""
    topic = str(message["message_thread_id"]) if message.get("is_topic_message") else None
    extra = {} if message["chat"].get("type") == "private" else {"reply_to": str(message["message_id"])}
    return ChatAddress(chat=str(message["chat"]["id"]), thread=topic, extra=extra)


def _text(message: Json) -> str:
    """With the addresses that links hide behind their words."""
    entities = message.get("entities") or message.get("caption_entities") or ()
    place = message.get("location")
    lines = [
        message.get("text") or message.get("caption") or message.get("sticker", {}).get("emoji"),
        place and f"Location: {place['latitude']}, {place['longitude']}",
        *(entity["url"] for entity in entities if entity["type"] == "text_link"),
    ]
    return "\n".join(filter(None, lines))


def _files(message: Json) -> Iterator[RemoteFile]:
    for key, usual_name in _FILES.items():
        if file := message.get(key):
            file = max(file, key=lambda size: size["width"]) if key == "photo" else file
            yield RemoteFile(name=file.get("file_name") or usual_name, ref=file["file_id"])


def _card(card: ButtonCard) -> dict[str, Any]:
    text = without_mentions(card.text).encode("utf-16-le", "replace")[: 2 * CARD_UNITS]
    lines = [
        escape(text.decode("utf-16-le", "ignore")),
        card.details and HTML.code_block.format(escape(card.details)),
        card.outcome and HTML.bold.format(escape(without_mentions(card.outcome))),
        HTML.link.format(url=escape(card.link), text="Open in Wakeful"),
    ]
    rows = [[{"text": button.label, "callback_data": button.value}] for button in card.buttons]
    return {"text": "\n".join(filter(None, lines)), "reply_markup": {"inline_keyboard": rows}}


def _place(address: ChatAddress) -> dict[str, Any]:
    return {"chat_id": address.chat, "message_thread_id": address.thread and int(address.thread)}


def _id(message: Json) -> str:
    """Telegram numbers the messages of each chat separately."""
    return f"{message['chat']['id']}:{message['message_id']}"


def _number(message_id: str) -> int:
    return int(message_id.partition(":")[2])
