"""A run, and the small records that others use to reach it. Only the holder of its lease writes the run."""

from collections.abc import Iterable
from typing import Any, Literal, TypeVar

from wakeful.manifest.rules.policy import Policy
from wakeful.ports.data import Data
from wakeful.ports.model import Image
from wakeful.ports.queue import QueueName
from wakeful.remedies import Remedy
from wakeful.store.marks import UNMARKED, UNTRACKED, Marks
from wakeful.store.record import Expiring, Job, Record

Ending = Literal[
    "success",
    "failed",
    "timeout",
    "token_exceeded",
    "step_exceeded",
    "spend_exceeded",
    "cancelled",
    "expired",
]
Status = Literal["queued", "running", "waiting"] | Ending
REMINDER = "a reminder"  # As `Run.trigger`. No trigger can have this name.


class Usage(Data):
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    total_tokens: int = 0
    turns: int = 0
    tool_calls: int = 0
    seconds: float = 0
    usd: float = 0
    estimated: bool = False  # The provider counted no tokens for some call.
    unpriced: bool = False  # `usd` leaves out a model whose price is unknown.

    def __add__(self, other: "Usage") -> "Usage":
        mine, theirs = vars(self), vars(other)
        return Usage(
            **{k: (v or theirs[k]) if isinstance(v, bool) else v + theirs[k] for k, v in mine.items()}
        )


class EffectRecord(Data):
    """An effect that a run made or may have made, or that a dry run only showed."""

    tool: str
    arguments: str
    outcome: Literal["done", "failed", "unknown", "shown"]


class Run(Expiring):
    key_format = "run#{id}", "run"
    sparse = True

    id: str
    user: str
    install: str
    agent: str  # The address, as notifications name it.
    conversation_id: str
    workspace: str
    created_at: float
    trigger: str | None = None
    unattended: bool = False
    dry_run: bool = False  # It reads for real, and only shows what it would change.
    overlay: str | None = None  # For a dry run: the conversation whose tree holds its changes to files.
    forked_from: str | None = None  # For a dry run: the real conversation that it carries on a copy of.
    parent: str | None = None
    chain: tuple[str, ...] = ()  # The agents that handed this work on, outermost first.
    policies: tuple[Policy, ...] = ()  # On top of the release's and the installer's.
    cause: dict[str, str] = {}  # Why it started. Settling reads this back.
    picked: str | None = None  # The model that its starter asked for.
    release: str | None = None
    model: str | None = None
    grants: tuple[str, ...] = ()
    status: Status = "queued"
    reply: str | None = None
    output: Any = None
    error: str | None = None
    remedy: Remedy | None = None  # What a person can do about `error`.
    usage: Usage = Usage()
    effects: tuple[EffectRecord, ...] = ()
    blocked: bool = False  # It waits for a person, itself or through a child.
    capped: str | None = None  # The monthly cap that ended it: a `Cap.name`.
    joined_to: str | None = None  # The turn under way that took its message, and gives the reply.
    started_at: float | None = None
    finished_at: float | None = None
    marks: Marks = UNTRACKED  # Of its first message. Once it has finished, of all that it read.

    @property
    def handed_on_by(self) -> str | None:
        """The parent that waits for this run's signal. A job's code follows its own children instead."""
        return self.parent if self.unattended else None

    @property
    def sender(self) -> str | None:
        """Who sent its message, as in `Answer.by`."""
        return self.cause.get("said_by")

    @property
    def self_started(self) -> bool:
        """Its trigger fired by itself, so nobody is watching it."""
        return self.trigger is not None and self.cause.get("by") != "hand"

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running", "waiting")


class Opening(Record):
    """A run's first message, until the log has it. It is a separate record so that the run stays small."""

    key_format = "run#{run_id}", "opening"

    run_id: str
    text: str
    attachments: tuple[str, ...] = ()
    images: tuple[Image, ...] = ()
    addresses: tuple[str, ...] = ()


class RunMark(Expiring):
    """A run's line in the history of its `scope`: a user's id, an install's id, or a `trigger_scope`."""

    key_format = "history#{scope}", "run#{run_id}"

    scope: str
    run_id: str
    dry_run: bool = False

    @staticmethod
    def trigger_scope(install: str, trigger: str) -> str:
        return f"{install}#{trigger}"


class Contact(Data):
    """How a call to the outside went."""

    error: str | None = None
    remedy: Remedy | None = None


class SharedResult(Data):
    """How an approved call ended, for the identical calls that waited with it."""

    run_id: str
    outcome: Literal["done", "failed", "unknown"]
    text: str
    contact: Contact | None = None
    marks: Marks = UNTRACKED


class Answer(Data):
    approved: bool
    reason: str | None = None
    arguments: dict[str, Any] | None = None  # The person's, in place of the model's.
    by: str | None = None  # Who decided: a handle, or a bot's person as `slack:U123`.
    result: SharedResult | None = None  # An identical call has run, so the call that gets this must not.


class Signals(Expiring):
    """The answers and cancels sent to a run. The run parks only if `count` is unchanged, so none is lost."""

    key_format = "run#{run_id}", "signals"

    run_id: str
    count: int = 0
    cancelled: str | None = None
    answers: dict[str, Answer] = {}  # By the call's id.
    cards: dict[str, Answer] = {}  # What was said to each card that the run opened, to recognise a repeat.
    marks: Marks = UNMARKED  # Of the messages that answered its questions.
    replies: dict[str, str] = {}  # The answers to its questions, by the question's id.
    repliers: dict[str, str | None] = {}  # Who gave each of `replies`, as in `Answer.by`.
    steering: tuple[str, ...] = ()  # The queued runs whose messages it should take at its next step.


class Approval(Record):
    """The card of a call that waits for its user. It exists until it is answered or no run waits for it."""

    key_format = "user#{user}", "approval#{id}"

    id: str
    user: str
    run_id: str
    install: str
    agent: str
    tool: str
    arguments: dict[str, Any]
    lapses_at: float
    summary: str = ""
    parameters: dict[str, Any] | None = None  # The schema that edited arguments must meet.
    fingerprint: str = ""  # Of its `CallGroup`.
    joined: tuple[str, ...] = ()  # The run of each identical call that waits behind that of `run_id`.
    marks: Marks = UNTRACKED  # Of the run that wrote the arguments.
    why: str | None = None  # Set if the guard asked.
    # The places that "Always allow this" would remember. None if the call would wait even so.
    places: tuple[str, ...] | None = None


class OpenQuestion(Record):
    """A question that a run waits on. It exists until it is answered, it lapses, or the run ends."""

    key_format = "user#{user}", "question#{id}"

    id: str
    user: str
    run_id: str
    install: str
    agent: str
    conversation_id: str  # For a hand-off, that of the run which began the chain.
    question: str
    options: tuple[str, ...]
    lapses_at: float
    marks: Marks = UNTRACKED  # Of the run and the tool that asked.


Waiting = TypeVar("Waiting", bound=Approval | OpenQuestion)


def as_asked(waiting: Iterable[Waiting]) -> list[Waiting]:
    """Run by run, in the order of asking. The table sorts the numbers in an id as text, 10 before 9."""
    return sorted(waiting, key=lambda each: [part.zfill(10) for part in each.id.split("-")])


class CallGroup(Expiring):
    """The identical calls that share a card. It outlives the card, until the approved call has run."""

    key_format = "user#{user}", "calls#{fingerprint}"

    user: str
    fingerprint: str
    approval: str
    reads: bool  # The calls change nothing, so each runs for itself once they are approved.
    calls: dict[str, float] = {}  # When each call stops waiting, by its id and in the order of arrival.
    answer: Answer | None = None

    @property
    def lapses_at(self) -> float:
        return max(self.calls.values())


class RequestKey(Expiring):
    """Remembers the run that a chat request with an `Idempotency-Key` started."""

    key_format = "request#{install}#{digest}", "key"

    install: str
    digest: str
    fingerprint: str
    run_id: str


class RunJob(Job):
    kind = "run"
    key_format = "run#{run_id}", "due"
    lease_seconds = 45

    run_id: str
    on: QueueName

    def queue(self) -> QueueName:
        return self.on


class Settle(Job):
    """A run has finished, parked for a person, or been held up for long. It may have moved on since."""

    kind = "settle"
    key_format = "run#{run_id}", "settle#{seq}"
    lease_seconds = 0

    run_id: str
    seq: int
    status: Status
    approvals: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()


class SendTrace(Job):
    """A run has finished at `seq` of its log. It waits on a collector, so it stays off the dispatch queue."""

    kind = "trace"
    key_format = "run#{run_id}", "trace#{seq}"
    lease_seconds = 180

    run_id: str
    seq: int
    tries: int = 0

    def queue(self) -> QueueName:
        return "watch"
