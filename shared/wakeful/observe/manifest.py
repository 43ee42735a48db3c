"""What a provider declares before any of its code sees a terminal."""

import re
from typing import Annotated, Literal

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import AfterValidator, Field, field_validator

from wakeful.ports.data import Strict

API_VERSION = "1.0"

Capability = Literal["process-observation", "filesystem-observation", "agent-journal"]


def _range(text: str) -> str:
    try:
        if len(SpecifierSet(text)):
            return text
    except InvalidSpecifier:
        pass
    raise ValueError(f'"{text}" is not a range of versions. Write it like ">=1,<2".')


def _executable(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        raise ValueError(f'"{name}" is not an exact file name. Paths, patterns and commands are refused.')
    return name


Range = Annotated[str, AfterValidator(_range)]


class MappingVersion(Strict):
    """One way of reading the journal, and the versions of the CLI that it is right for."""

    version: str = Field(min_length=1)
    provider_versions: Range


class Folder(Strict):
    """Where a provider may read: `~/a/b`, or `**/a/b` for such a folder in which the CLI has a file open."""

    path: str
    extension: str = Field(pattern=r"^\.\w+$")
    moved_by: str | None = None  # An environment variable of the CLI. If set, it replaces `~/a`.

    @field_validator("path")
    @classmethod
    def _is_beneath_a_base(cls, path: str) -> str:
        base, *names = path.split("/")
        if base not in ("~", "**") or not names or {"", ".", ".."} & set(names):
            raise ValueError(
                f'"{path}" must name a folder beneath "~/" or "**/", such as "~/.acme/sessions".'
            )
        return path


class Manifest(Strict):
    manifest_version: Literal[1] = 1
    id: str = Field(pattern=r"^[a-z0-9][a-z0-9./-]{0,99}$")
    display_name: str = Field(min_length=1, max_length=60)
    api: Range
    permissions: tuple[Literal["agent-observation"], ...] = Field(min_length=1)
    executables: tuple[Annotated[str, AfterValidator(_executable)], ...] = Field(min_length=1)
    required_capabilities: tuple[Capability, ...] = ()
    folders: tuple[Folder, ...] = Field(min_length=1)
    mappings: tuple[MappingVersion, ...] = Field(min_length=1)

    def mapping_for(self, cli_version: str | None) -> str | None:
        """The mapping that fits. A journal that names no version gets the last one."""
        release = re.match(r"v?(\d{1,9}(?:\.\d{1,9})*)", cli_version or "")
        if not release:
            return self.mappings[-1].version
        fitting = (each for each in self.mappings if release[1] in SpecifierSet(each.provider_versions))
        return next((each.version for each in fitting), None)
