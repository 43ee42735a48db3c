"""An install's bots, their threads, and the messages that they have yet to post."""

import hashlib
from typing import Any

from wakeful.kinds import Kinds
from wakeful.ports.data import Data
from wakeful.remedies import Remedy
from wakeful.store.channels import Channel, OutgoingFile, Send
from wakeful.store.codec import INLINE_BYTES
from wakeful.store.deliveries import Audience, Endpoint
from wakeful.store.notifications import Notification
from wakeful.store.record import Expiring, Job, Ref
from wakeful.store.transaction import Transaction

BOTS = Kinds[Any](
    {
        "slack": "wakeful.bots.services.slack.bot:SlackBot",
        "telegram": "wakeful.bots.services.telegram:TelegramBot",
        "email": "wakeful.bots.services.email:EmailBot",
    }
)


class ChatAddress(Data):
    """Where a message was written, and so where its answer goes."""

    chat: str  # A channel, a chat or an e-mail address. `allow` may list it.
    thread: str | None = None
    extra: dict[str, str] = {}  # What else the service needs for an answer, such as a mail's subject.


class Bot(Channel):
    """It is a channel too, so its posts are retried, and its health is kept, as a channel's are."""

    key_format = "user#{user}", "bot#{id}"

    kind: str
    install: str
    endpoint: str  # The digest of its URL's secret.
    account: str  # The service's id of the bot itself.
    listens: bool = False  # It fetches its messages, since the service does not post them.
    installer: str | None = None  # The service's id of the installer, once they have linked it.
    allow: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()
    notify: str | None = None  # The chat that gets the install's notifications.
    link_digest: str | None = None
    link_until: float = 0
    heard_at: float | None = None  # When a message last became a turn.
    listen_error: str | None = None  # Why it cannot fetch its messages.

    @property
    def vault_context(self) -> str:
        return f"bot:{self.user}:{self.id}"

    @property
    def problem(self) -> str | None:
        """What needs the installer. A failed post is left out for as long as it is being retried."""
        return self.listen_error or (self.error if self.given_up else None)

    def send_of(self, note: Notification) -> Send:
        return Post(user=self.user, channel=self.id, notification=note.id, created_at=note.created_at)

    def given_up_notice(self, why: str) -> tuple[str, Remedy]:
        return f"Your bot {self.name} could not post a message. {why}", Remedy("list_bots")

    def may_talk(self, person: str, chat: str) -> bool:
        return person == self.installer or _lists(self.allow, person) or _lists(self.allow, chat)

    def may_approve(self, person: str) -> bool:
        return person == self.installer or _lists(self.approvers, person)

    @property
    def audience(self) -> Audience:
        listed = (form for each in (*self.allow, *self.approvers) for form in (each, each.lower()))
        ids = dict.fromkeys(filter(None, (self.installer, *listed)))
        return Audience(ids=tuple(ids), anybody_until=self.link_until)


def save_bot(tx: Transaction, bot: Bot) -> None:
    """Also brings the audience of its URL up to date."""
    tx.put(bot)
    # A large record goes to the bucket, which the webhook function may not read.
    fits = len(bot.audience.model_dump_json().encode()) < INLINE_BYTES // 2
    audience, ref = bot.audience if fits else None, Endpoint.at(bot.endpoint)
    # Each request writes to the endpoint's item, so the transaction leaves it out unless it must change.
    stored = tx.store.get(ref)
    if (stored is None or stored.audience != audience) and (endpoint := tx.get(ref)):
        tx.put(endpoint.but(audience=audience))


def _lists(ids: tuple[str, ...], wanted: str) -> bool:
    return any(wanted in (each, each.lower()) for each in ids)  # A mail's sender is given in lower case.


class PostedQuestion(Data):
    id: str
    threads: tuple[str, ...]  # The service's names for what an answer to it replies to.
    position: float  # In its chat. A later message has a greater one.


class BotThread(Expiring):
    """Where a conversation is carried on."""

    key_format = "threads#{bot}", "conversation#{conversation_id}"

    bot: str
    conversation_id: str
    address: ChatAddress
    read_until: str | None = None  # The id of the last message that the agent was given.
    # From the top down. Some may be answered by now. None in a thread of 0.3.0, until its next turn.
    questions: tuple[PostedQuestion, ...] | None = None


class ThreadKey(Expiring):
    """Finds a conversation by a name that the service has for its thread, or for a message in it."""

    key_format = "threads#{bot}", "key#{digest}"

    bot: str
    digest: str
    conversation_id: str

    @staticmethod
    def digest_of(key: str) -> str:
        return hashlib.sha256(key.encode(errors="replace")).hexdigest()


class Button(Data):
    label: str
    value: str  # ASCII, at most 64 characters. A press brings it back.


class ButtonCard(Data):
    """An approval or a question. All of it is plain text, and can quote outside text."""

    text: str
    details: str = ""  # A call's exact arguments, for a fixed-width font.
    buttons: tuple[Button, ...] = ()
    link: str  # The console's page for answering, which needs a sign-in.
    outcome: str | None = None  # Who decided what. A card that has it has no buttons.


class Outgoing(Data):
    """What a bot says."""

    address: ChatAddress
    text: str = ""  # Markdown.
    files: tuple[OutgoingFile, ...] = ()
    card: ButtonCard | None = None
    asks: str | None = None  # The id of an approval or a question. Its card is made when it is sent.
    replaces: str | None = None  # The id of the message whose card this one takes the place of.
    only_for: str | None = None  # The person whom it concerns. A service may hide it from the others.
    conversation_id: str | None = None  # An answer to it continues this conversation.
    run_id: str | None = None
    link: str = ""  # The console's page of that run, which has all of the text.


class Post(Send):
    """A message on its way through a bot. Without `content`, it is the notification in the inbox."""

    kind = "bot.post"

    created_at: float
    content: Outgoing | None = None
    answers: str | None = None  # The id of the message whose sign of work ends with it.

    @property
    def channel_ref(self) -> Ref[Any]:
        return Bot.at(self.user, self.channel)


class PostedCard(Data):
    bot: str
    address: ChatAddress
    message: str  # The service's id of it.
    card: ButtonCard


class CloseCards(Job):
    """Takes the buttons off the cards of an approval or a question. Due when that lapses or is withdrawn."""

    kind = "bot.close_cards"
    key_format = "cards#{id}", "due"

    id: str  # Of the approval or the question.
    user: str
    cards: tuple[PostedCard, ...] = ()
    outcome: str | None = None  # Set by a press, which knows the person's name.


class Listen(Job):
    """Fetches a bot's messages. Its lease keeps a second process from fetching them too."""

    kind = "bot.listen"
    key_format = "listen#{bot}", "due"
    lease_seconds = 90

    user: str
    bot: str
    cursor: str | None = None  # How far the service's messages have been stored.
    failures: int = 0


class Typing(Job):
    """Renews a sign of typing that lasts only seconds, while its run is at work."""

    kind = "bot.typing"
    key_format = "typing#{run_id}", "due"

    run_id: str
    user: str
    bot: str
    address: ChatAddress
