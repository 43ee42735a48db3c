"""A run's configuration. Each worker builds it afresh, so that a tightened policy applies at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wakeful.engine.tool import Tool
from wakeful.manifest.rules.policy import Policy
from wakeful.ports.folder import Folder
from wakeful.ports.model import Effort, Model
from wakeful.store.marks import UNMARKED, Marks


@dataclass(frozen=True)
class Cap:
    """A limit on dollars a month."""

    name: str  # Identifies the cap, so that the user is notified only once.
    usd: float
    account: str | None  # None counts all that the payer spends.
    label: str  # As it reads in "… is used up".


@dataclass(frozen=True)
class Payer:
    """Whose money a run spends."""

    user: str
    account: str  # Usually the install's id.
    caps: Sequence[Cap] = ()  # Beside the policies' own `usd_per_month`.


@dataclass(frozen=True)
class RunConfig:
    instructions: str
    release: str
    grants: Sequence[str]
    model: Model
    tools: Sequence[Tool]
    policies: Sequence[Policy]  # The release's first. All of them must allow a call.
    payer: Payer
    fallbacks: Sequence[Model] = ()  # In order. They take over when the provider of `model` cannot answer.
    effort: Effort | None = None
    mounts: Mapping[str, Folder] = field(default_factory=dict)  # Such as /agent and /skills/<slug>.
    has_workspace: bool = True  # False when its tools work on a real folder or in a container instead.
    model_reads_log: bool = False  # If so, deferred events are stored before each model call.
    notes: Sequence[str] = ()  # More sections of the system prompt. Never outside data.
    retry_seconds: float = 0  # How long to keep retrying while the model's provider is down.
    check_output: Callable[[Any], None] | None = None  # Extra validation of the answer. Raises Invalid.
    how_to_price: Callable[[str], str] = lambda _: ""  # The remedy for a cap on a model of unknown price.
    parallel_calls: bool = True  # If not, even calls that only read run one after another.


@dataclass(frozen=True)
class Situation:
    """What a run is told once, as it starts."""

    zone: str
    briefing: str = ""  # For a wake: when it last succeeded, and its last replies.
    marks: Marks = UNMARKED  # Of the briefing.
