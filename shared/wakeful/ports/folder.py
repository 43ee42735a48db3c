"""A read-only tree of files, such as a package or a skill."""

from collections.abc import Mapping
from typing import Protocol

from wakeful.ports.data import Data


class FileInfo(Data):
    size: int
    version: str  # Changes whenever the content does, so it can key a cache.
    # Lets a sandbox tell a script from other files without reading it. None if stored by an earlier release.
    shebang: str | None = None


def shebang_of(data: bytes) -> str:
    """The first line if it starts with `#!`, and otherwise nothing."""
    return data[:200].partition(b"\n")[0].decode(errors="replace") if data.startswith(b"#!") else ""


class Folder(Protocol):
    @property
    def archive(self) -> str:
        """The key of the blob that holds these files as a zip."""

    def listing(self) -> Mapping[str, FileInfo]:
        """Every file, by its relative POSIX path."""

    def read(self, path: str) -> bytes:
        """The content of a file that `listing` names."""
