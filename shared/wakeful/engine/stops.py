"""The ways in which a run leaves its worker."""

from dataclasses import dataclass
from typing import Any, Literal

from wakeful.remedies import Remedy
from wakeful.store.runs import Ending


@dataclass
class End(Exception):
    status: Ending
    error: str | None = None
    reply: str | None = None
    output: Any = None
    capped: str | None = None
    forget: bool = False  # Leave the turn out of the context, where it could make later turns fail.
    refused: bool = False  # The provider refused the request, perhaps for something in the conversation.
    remedy: Remedy | None = None


@dataclass
class Delay(Exception):
    """The run is postponed. It resumes by itself, and keeps its permits meanwhile."""

    why: Literal["fault", "hand-over"]
    reason: str
    seconds: float = 0
