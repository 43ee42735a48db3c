"""Settings. Each area has a model of its own, filled from `WAKEFUL_<FIELD>` and then from config.toml.

This is plain pydantic, because pydantic-settings would add to every function's cold start.
"""

import os
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from wakeful.errors import Invalid
from wakeful.ports.data import Data

if TYPE_CHECKING:
    from wakeful.manifest.known import Known

S = TypeVar("S", bound=BaseModel)


class PlatformSettings(Data):
    public_url: str | None = Field(None, pattern=r"^https?://[^\s/]+")
    retention_days: int = Field(90, ge=1, le=3650)
    smtp_url: str | None = None
    mail_from: str | None = None
    owner: str = "you"
    owner_token: str | None = None


def user_folder(kind: Literal["config", "data", "cache"]) -> Path:
    """The XDG variables count on every system, and the system's own convention without them."""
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
            problem = error.errors()[0]
            name, *inside = map(str, problem["loc"] or [section or "settings"])
            place = ".".join([places.get(name, name), *inside])
            raise Invalid(f"{place}: {problem['msg'].removeprefix('Value error, ')}") from None


def known(config: Config | None = None) -> "Known":
    """What the operator has added to the rules of a folder: hosts, providers and media models."""
    from wakeful.manifest.known import Known
    from wakeful.models.endpoints import named_providers
    from wakeful.models.prices import is_known
    from wakeful.models.settings import ModelSettings
    from wakeful.net import NetSettings
    from wakeful.tools.media.catalogue import MediaSettings

    config = config or Config.of_this_machine()
    return Known(
        allow_hosts=config.read(NetSettings).allow_hosts,
        providers=named_providers(config.environ),
        knows_model=partial(is_known, settings=config.read(ModelSettings)),
        media_models=config.read(MediaSettings).functions(),
    )
