"""What a provider is, and what it may answer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from wakeful.observe.manifest import Manifest
from wakeful.observe.processes import Process
from wakeful.observe.record import Record
from wakeful.observe.session import Session, WaitReason

if TYPE_CHECKING:
    from wakeful.observe.terminal import Proof, Terminal

Reason = Literal[
    "environment-capability-missing",
    "unsupported-provider-version",
    "malformed-observation",
    "provider-failed",
    "provider-timeout",
]


@dataclass(frozen=True)
class Identity:
    """What a journal's first records say about its session."""

    session_id: str
    version: str | None = None  # The CLI's version.
    cwd: str | None = None
    began: float | None = None
    subagent: bool = False  # A subagent's journal is never bound to a terminal.


@dataclass(frozen=True)
class Bound:
    """Made by `Terminal.bind`."""

    proof: "Proof"
    identity: Identity
    mapping_version: str
    waiting: WaitReason | None = None


@dataclass(frozen=True)
class NotBound:
    """Not an error: no journal has been proven to belong to this process yet."""


@dataclass(frozen=True)
class Unavailable:
    reason: Reason
    detail: str = ""


Outcome = Bound | NotBound | Unavailable


class Provider(Protocol):
    def matches_foreground(self, process: Process) -> bool:
        """Must be cheap and have no side effects. Called only for the executables that the manifest names."""

    def observe(self, terminal: "Terminal") -> Outcome:
        """Finds the process's journal. Called about once a second, since a CLI can change sessions."""

    def identify(self, record: Record) -> Identity | None:
        """Called with each of a journal's first records, until it returns an identity."""

    def map_record(self, record: Record, session: Session) -> None:
        """Publishes the events that a record stands for. Most records have none."""


@dataclass(frozen=True)
class Plugin:
    """What an entry point in the group `wakeful.observe` names. The entry point's name is the id."""

    manifest: Manifest
    provider: Provider
