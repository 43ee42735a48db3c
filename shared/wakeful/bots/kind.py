"""What a kind of bot does. The rest of the package knows no service.

The webhook function loads a kind's module, so the module imports anything heavy where it is used.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from wakeful.errors import Forbidden
from wakeful.notify.channel_kind import ChannelContext, FormField
from wakeful.ports.blobs import Blobs
from wakeful.ports.data import Data
from wakeful.store.bots import ChatAddress, Outgoing


class RemoteFile(Data):
    name: str
    ref: str  # What `download` needs to fetch it.


class BotMessage(Data):
    """A person's message, or their press of a button."""

    id: str  # The same on each retry, and for no other message to this bot.
    sender: str  # The service's id of the person. It must be one that nobody else can send under.
    sender_name: str | None = None
    address: ChatAddress
    # The service's names for its thread and for the messages that it answers, best first. The first that
    # is known gives the conversation. The last names the thread: messages that share it stay in order.
    threads: tuple[str, ...]
    addressed: bool = True  # If False, it counts only in a thread that has a conversation.
    anew: bool = False  # It starts a conversation, in place of the one that its thread has.
    text: str = ""  # What the sender wrote, without the bot's name and without quotes.
    quoted: str = ""  # What it quotes or forwards. The agent gets that as outside text.
    files: tuple[RemoteFile, ...] = ()
    pressed: str | None = None  # The `value` of the button.
    card: str | None = None  # With `pressed`: the id of the message that has the button.
    position: float | None = None  # As `SentMessage.position`.


@dataclass(frozen=True)
class BotAccount:
    id: str
    label: str  # Such as "@oncall in Acme".
    listens: bool = False  # The service will post nothing, so `listen` must fetch the messages.
    signing_secret: str | None = None  # What `verify` is given. Without it, the URL refuses every request.


@dataclass(frozen=True)
class BotSetup:
    """What the installer does at the service, in the order of `steps`."""

    steps: Sequence[str]
    manifest: Mapping[str, Any] | None = None
    link: str | None = None


@dataclass(frozen=True)
class SentMessage:
    address: ChatAddress  # Where its thread goes on.
    threads: Sequence[str] = ()  # The names in `BotMessage.threads` of an answer to it.
    id: str | None = None  # For `Outgoing.replaces`, if the service can change a message.
    position: float = 0  # Greater for a later message of its chat, if the service numbers them.


class Inbox(Protocol):
    """What a bot that listens gives its messages to."""

    cursor: str | None

    def hears(self, person: str, chat: str) -> bool:
        """False if `take` would drop their message, which then need not be fetched."""

    def take(self, message: BotMessage | None, cursor: str | None = None) -> None:
        """Stores the message, then the cursor. Acknowledge the message only once this has returned."""

    def wait(self, seconds: float) -> bool:
        """Reports that listening works. Call it every half minute, and return once it gives False."""


class BotKind(ABC):
    """An instance speaks for one bot. A failed call raises Undelivered, or a WakefulError with no secret."""

    title: ClassVar[str]
    fields: ClassVar[Mapping[str, FormField]]  # The keys of the request that adds a bot, such as `token`.
    window: ClassVar[float] = 0  # A thread's messages within so many seconds are one turn, as an album's are.
    listen_pause: ClassVar[float] = 1  # The seconds between two calls of `listen`.
    typing_seconds: ClassVar[float] = 0  # How often `show_typing` must be called, if the service has it.
    max_card: ClassVar[int] = 3000  # A card with more characters shows no arguments, and only its link.

    def __init__(
        self, secrets: Mapping[str, str], account: str, context: ChannelContext, blobs: Blobs
    ) -> None:
        self.secrets, self.account, self.context, self.blobs = secrets, account, context, blobs

    @staticmethod
    @abstractmethod
    def setup(name: str, url: str | None, public: bool) -> BotSetup:
        """`url` is None until the bot is added. `public` says whether the service can reach this Wakeful."""

    @classmethod
    def needs(cls, public: bool) -> list[str]:
        """The fields that the CLI and the console ask for."""
        return list(cls.fields)

    @abstractmethod
    def connect(self, url: str, public: bool) -> BotAccount:
        """Checks the secrets with the service, and tells it `url` if it can be told."""

    def disconnect(self) -> None:  # noqa: B027
        """Undoes what `connect` told the service."""

    @staticmethod
    def verify(signing_secret: str, headers: Mapping[str, str], body: bytes, now: float) -> None:
        """Raises Unauthenticated unless the service made this request. Header names are in lower case."""
        raise Forbidden("This bot takes no requests.")

    @staticmethod
    def read(document: Any, account: str) -> BotMessage | None:
        """The message in a request's JSON. None for any other event, and for what a bot has written."""
        return None

    @abstractmethod
    def listen(self, inbox: Inbox) -> None:
        """Fetches the new messages once, or holds a connection for as long as `inbox.wait` allows."""

    @abstractmethod
    def download(self, file: RemoteFile, max_bytes: int) -> bytes:
        """Is called only for a person who may talk."""

    def earlier(self, message: BotMessage, after: str | None) -> Sequence[tuple[str, str]]:
        """Who wrote what in the thread, between the message with the id `after` and this message."""
        return ()

    def acknowledge(self, press: BotMessage) -> None:  # noqa: B027
        """Tells the service that a press has arrived, if its button would spin until then."""

    def show_working(self, address: ChatAddress, message_id: str, working: bool) -> None:  # noqa: B027
        """Shows or ends the sign that work on a message is under way. A failure is ignored."""

    def show_typing(self, address: ChatAddress) -> None:  # noqa: B027
        """Shows that a reply is being written. It is called only if `typing_seconds` is set."""

    def mention(self, message: BotMessage) -> str:
        """How the `outcome` of a card names the sender."""
        return message.sender_name or message.sender

    @abstractmethod
    def parts(self, outgoing: Outgoing) -> Sequence[Outgoing]:
        """What takes one `send` each. It always gives the same, so that a retry can go on in the middle."""

    @abstractmethod
    def send(self, part: Outgoing, post_id: str) -> SentMessage:
        """`post_id` is the same on each retry."""
