"""A conversation: what people read back, and what the model is sent.

One that a person has spoken in is kept until it is deleted. A wake's own expires with its run.
"""

from wakeful.ports.model import Message
from wakeful.store.record import Expiring, Record, Ref, Span
from wakeful.store.runs import Ending, Usage


class Conversation(Expiring):
    id: str
    user: str
    install: str
    title: str
    created_at: float
    trigger: str | None = None
    parent: str | None = None  # For a hand-off: the run that started this conversation.

    @staticmethod
    def of(install: str) -> Span["Conversation"]:
        return Span(Conversation, f"conversations#{install}", "conversation#")

    @property
    def ref(self) -> Ref["Conversation"]:
        return self.of(self.install).at(self.id)


class Chat(Record):
    """Lists a conversation that a person has spoken in, so that thousands of wakes do not bury it."""

    id: str
    install: str
    title: str
    created_at: float
    trigger: str | None = None

    @staticmethod
    def of(install: str) -> Span["Chat"]:
        return Span(Chat, f"conversations#{install}", "chat#")

    @property
    def ref(self) -> Ref["Chat"]:
        return self.of(self.install).at(self.id)


class Turn(Expiring):
    """A message and its reply. It is written when its run is queued, and completed when the run ends."""

    conversation_id: str
    run_id: str
    at: float
    text: str
    attachments: tuple[str, ...] = ()
    status: Ending | None = None
    reply: str | None = None
    error: str | None = None
    usage: Usage = Usage()

    @staticmethod
    def of(conversation_id: str) -> Span["Turn"]:
        return Span(Turn, f"conversation#{conversation_id}", "turn#")

    @property
    def ref(self) -> Ref["Turn"]:
        return self.of(self.conversation_id).at(self.run_id)


class Checkpoint(Expiring):
    """The context after the last finished turn. A turn reads this one record however many came before."""

    conversation_id: str
    messages: tuple[Message, ...]
    revealed: tuple[str, ...] = ()
    refused: bool = False  # The provider refused the last request that held these messages.

    @staticmethod
    def at(conversation_id: str) -> Ref["Checkpoint"]:
        return Ref(Checkpoint, f"conversation#{conversation_id}", "checkpoint")

    @property
    def ref(self) -> Ref["Checkpoint"]:
        return self.at(self.conversation_id)
