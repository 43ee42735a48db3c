"""The operator's settings, wherever they are kept."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel

S = TypeVar("S", bound=BaseModel)


class Settings(Protocol):
    environ: Mapping[str, str]
    path: Path | None  # Of config.toml. A deployment has none.

    @property
    def file(self) -> dict[str, Any]: ...

    def read(self, model: type[S], section: str | None = None) -> S: ...
