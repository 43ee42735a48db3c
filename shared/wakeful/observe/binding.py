"""What a provider may answer when it is asked which journal a process writes."""

from dataclasses import dataclass
from typing import Literal

from wakeful.observe.claims import ProofKind
from wakeful.observe.files import FileHandle
from wakeful.observe.session import WaitReason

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


@dataclass(frozen=True, eq=False)
class Proof:
    journal: FileHandle
    kind: ProofKind


@dataclass(frozen=True)
class Bound:
    """Made by `Terminal.bind`."""

    proof: Proof
    identity: Identity
    mapping_version: str
    waiting: WaitReason | None = None
    busy: bool | None = None


@dataclass(frozen=True)
class NotBound:
    """Not an error: no journal has been proven to belong to this process yet."""


@dataclass(frozen=True)
class Unavailable:
    reason: Reason
    detail: str = ""


Outcome = Bound | NotBound | Unavailable
