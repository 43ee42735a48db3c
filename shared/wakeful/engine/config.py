"""What the floors above give a run. It is asked for anew on every worker, so a tightened policy applies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wakeful.engine.tool import Tool
from wakeful.manifest.rules.policy import Policy
from wakeful.ports.folder import Folder
from wakeful.ports.model import Model


@dataclass(frozen=True)
class Cap:
    """A limit on dollars a month."""

    name: str  # Stable, so that reaching it is told once.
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
    mounts: Mapping[str, Folder] = field(default_factory=dict)  # Such as /agent and /skills/<slug>.
    has_workspace: bool = True  # False when its tools work on a real folder or in a container instead.
    model_reads_log: bool = False  # Then nothing is held back from the store when it is asked.
    notes: Sequence[str] = ()  # More sections of the system prompt. Never outside data.
    patience: float = 0  # For how many seconds a passing fault is waited out.
    check_output: Callable[[Any], None] | None = None  # Beyond the schema. Raises Invalid.
    how_to_price: str = ""  # The remedy for a dollar cap on a model with no known price.


@dataclass(frozen=True)
class Situation:
    """What a run is told once, as it starts."""

    zone: str
    briefing: str = ""  # For a wake: when it last succeeded, and its last replies.
