"""Settings. Each area has a model of its own, filled from `WAKEFUL_<FIELD>` and then from config.toml.

This is plain pydantic, because pydantic-settings would add to every function's cold start.
"""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ValidationError

from wakeful.errors import Invalid
from wakeful.ports.settings import S

if TYPE_CHECKING:
    from wakeful.manifest.known import Known


def user_folder(kind: Literal["config", "data", "cache"]) -> Path:
    """The XDG variables are honoured on every system. Without them, the system's own convention applies."""
    if base := os.environ.get(f"XDG_{kind.upper()}_HOME"):
        return Path(base) / "wakeful"
    import platformdirs

    folder: Path = getattr(platformdirs, f"user_{kind}_path")("wakeful", appauthor=False)
    return folder


class Config:
    def __init__(self, environ: Mapping[str, str], path: Path | None = None) -> None:
        self.environ, self.path = environ, path
        self._read: dict[tuple[type[BaseModel], str | None], Any] = {}

    @classmethod
    def of_this_machine(cls) -> "Config":
        return cls(os.environ, user_folder("config") / "config.toml")

    @cached_property
    def file(self) -> dict[str, Any]:
        if self.path is None or not self.path.exists():
            return {}
        import tomllib

        from wakeful.manifest.reading.text import decode

        try:
            return tomllib.loads(decode(self.path.read_bytes(), str(self.path)))
        except tomllib.TOMLDecodeError as error:
            raise Invalid(f"{self.path} is not valid TOML: {error}.") from None

    def read(self, model: type[S], section: str | None = None) -> S:
        """With a section, the fields come from that table and from `WAKEFUL_<SECTION>_<FIELD>`."""
        if (model, section) not in self._read:
            self._read[model, section] = self._fill(model, section)
        settings: S = self._read[model, section]
        return settings

    def _fill(self, model: type[S], section: str | None) -> S:
        table = self.file.get(section, {}) if section else self.file
        if not isinstance(table, dict):
            raise Invalid(f"{self.path}: {section} must be a table, begun by the line [{section}].")
        values, places = {}, {}
        for name in model.model_fields:
            variable = "_".join(filter(None, ["wakeful", section, name])).upper()
            if self.environ.get(variable):
                values[name], places[name] = self.environ[variable], variable
            elif name in table:
                values[name], places[name] = (
                    table[name],
                    f"{self.path}: {section + '.' if section else ''}{name}",
                )
        try:
            return model.model_validate(values)
        except ValidationError as error:
            from wakeful.manifest.reading.text import fault_of

            path, message = fault_of(error.errors()[0])
            name, *inside = map(str, path or [section or "settings"])
            place = ".".join([places.get(name, name), *inside])
            raise Invalid(f"{place}: {message}") from None


def known(config: Config | None = None) -> "Known":
    from wakeful.runs.known import known_from

    return known_from(config or Config.of_this_machine())
