"""A task, whichever layout it came in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from wakeful.errors import Invalid
from wakeful.terminal.container import ContainerSpec


class Unsupported(Invalid):
    """The task needs something that this runner cannot give, so a score would mean nothing."""


@dataclass(frozen=True)
class Build:
    context: Path
    dockerfile: str = "Dockerfile"
    arguments: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    timeout: float = 1800


@dataclass(frozen=True)
class Tests:
    files: Mapping[str, Path]  # By path in the container. Copied in only once the agent has finished.
    command: str
    verdict: Literal["pytest", "reward"]
    timeout: float
    user: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    same_shell: bool = False


@dataclass(frozen=True)
class Task:
    id: str
    instruction: str
    spec: ContainerSpec  # With a `build`, the built image replaces the image named here.
    build: Build | None
    tests: Tests
    timeout: float  # 0 for none.
    user: str | None = None
