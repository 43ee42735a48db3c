"""A provider's access to files: it reads only regular files of a declared kind, beneath a declared folder."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from wakeful.errors import Forbidden
from wakeful.observe.manifest import Folder
from wakeful.observe.processes import RunningProcess
from wakeful.observe.record import Record, parse

MAX_JSON_BYTES = 64 * 1024
MAX_FOUND = 2000


class FileHandle:
    """An opaque reference to a file. Only the terminal that issued it knows the path."""

    __slots__ = ("modified", "name")

    def __init__(self, name: str, modified: float) -> None:
        self.name = name
        self.modified = modified


class FileLocation(NamedTuple):
    """Where the file behind a handle is."""

    root: Path
    path: Path

    def open(self) -> BinaryIO:
        """Follows no link beneath the root, in case a link was swapped in after the path was checked."""
        *folders, name = self.path.relative_to(self.root).parts
        with ExitStack() as stack:
            parent = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, parent)
            for folder in folders:
                parent = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
                stack.callback(os.close, parent)
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        if not _is_plain(os.fstat(descriptor)):
            os.close(descriptor)
            raise PermissionError(f"{name} is not a plain file.")
        return os.fdopen(descriptor, "rb")


class Files:
    def __init__(self, declared: Sequence[Folder], running: RunningProcess) -> None:
        self._declared = declared
        self._running = running
        self._locations: dict[FileHandle, FileLocation] = {}

    def find(self, folder: Folder, pattern: str) -> list[FileHandle]:
        """The files that match a glob, relative to the folder. The newest comes first."""
        root = self._root(folder)
        if root is None or not pattern or pattern.startswith("/") or ".." in pattern.split("/"):
            return []
        found = (self._handle(folder, root, path) for path in islice(root.glob(pattern), MAX_FOUND))
        return _newest_first(filter(None, found))

    def read_json(self, handle: FileHandle) -> Record | None:
        """A whole small file. None if it is gone, too large or no JSON object."""
        try:
            with self._location(handle).open() as stream:
                content = stream.read(MAX_JSON_BYTES + 1)
        except OSError:
            return None
        return parse(content) if len(content) <= MAX_JSON_BYTES else None

    def _held_open(self, folder: Folder) -> list[FileHandle]:
        fixed, found = self._root(folder), []
        for path in self._running.open_paths():
            ending = folder.path.removeprefix("**")
            root = fixed or next((each for each in path.parents if str(each).endswith(ending)), None)
            if root and (handle := self._handle(folder, root, path)):
                found.append(handle)
        return _newest_first(found)

    def _location(self, handle: FileHandle) -> FileLocation:
        if handle not in self._locations:
            raise Forbidden("That file handle was not given out by this terminal.")
        return self._locations[handle]

    def _root(self, folder: Folder) -> Path | None:
        if folder not in self._declared:
            raise Forbidden(f"{folder.path} is not among the folders in the provider's manifest.")
        base, first, *rest = folder.path.split("/")
        if base != "~":
            return None
        moved = folder.moved_by and self._running.variable(folder.moved_by)
        top = Path(self._running.process.cwd or "/", moved) if moved else Path.home() / first
        return Path(os.path.realpath(top.joinpath(*rest)))

    def _handle(self, folder: Folder, root: Path, path: Path) -> FileHandle | None:
        try:
            real = Path(os.path.realpath(path, strict=True))
            status = real.lstat()
        except (OSError, ValueError):
            return None
        if not (real.is_relative_to(root) and real.suffix == folder.extension and _is_plain(status)):
            return None
        handle = FileHandle(real.name, status.st_mtime)
        self._locations[handle] = FileLocation(root, real)
        return handle


def _is_plain(status: os.stat_result) -> bool:
    """A file with a second hard link is refused, because it could be a file from outside the folder."""
    return stat.S_ISREG(status.st_mode) and status.st_nlink <= 1


def _newest_first(handles: Iterable[FileHandle]) -> list[FileHandle]:
    return sorted(handles, key=lambda handle: -handle.modified)
