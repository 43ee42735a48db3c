"""The copy of the run's files that one call works on, in a temporary folder on the host."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from wakeful.ports.sandbox import EMPTY_FOLDER, WRITABLE, CodeRequest, Limits, is_writable
from wakeful.sandbox.loader import Loader, digest
from wakeful.sandbox.program import Aborted


@dataclass(frozen=True)
class Scratch:
    root: Path
    loader: Loader
    limits: Limits

    def scan(self) -> dict[str, int | None]:
        """Checks the limits, also while the program runs. Gives each size, or None for an empty folder."""
        found: dict[str, int | None] = {}
        for top in WRITABLE:
            total = 0
            for count, (path, size) in enumerate(self._walk(top), 1):
                total += size or 0
                if count > self.limits.files:
                    raise Aborted("files")
                if (size or 0) > self.limits.file_bytes:
                    raise Aborted("file_size")
                if total > self.limits.folder_bytes:
                    raise Aborted("folder_size")
                found[path] = size
        return found

    def changes(self) -> tuple[dict[str, bytes], list[str]]:
        """The files that were written and those that were deleted. Call it once every process has ended."""
        found, written = self.scan(), {}
        for path, size in found.items():
            data = b""
            if size is not None:
                inode = os.stat(f"{self.root}{path}").st_ino  # noqa: PTH116
                if self.loader.placeholders.get(inode) == path:
                    continue
                # A placeholder that was moved or linked is stored under its new path.
                self.loader.load(inode)
                (real := self._real(path)).chmod(0o600)
                data = real.read_bytes()
            if self.loader.loaded.get(path) != digest(data):
                written[path] = data
        return written, sorted(filter(is_writable, self.loader.listed - found.keys()))

    def _real(self, path: str) -> Path:
        return self.root / path[1:]

    def _walk(self, top: str) -> Iterator[tuple[str, int | None]]:
        """Each file with its size. A link to a file under `top` counts as a copy. Others are skipped."""
        pending = [top]
        while pending:
            folder, empty = pending.pop(), True
            for entry in self._entries(folder):
                path = f"{folder}/{entry.name}"
                if len(os.fsencode(path)) > self.limits.path_bytes:
                    raise Aborted("path")
                with suppress(OSError):  # The program has removed it meanwhile, or it is a broken link.
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(path)
                    elif entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(
                        self._real(top)
                    ):
                        continue
                    elif stat.S_ISREG((found := entry.stat()).st_mode):
                        yield path, found.st_size
                    else:
                        continue
                    empty = False
            if empty and folder != top:
                yield f"{folder}/{EMPTY_FOLDER}", None

    def _entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        real = self._real(folder)
        with suppress(FileNotFoundError, NotADirectoryError):
            if not os.access(real, os.R_OK | os.X_OK):  # `chmod` must not hide files from the limits.
                real.chmod(0o700)
            with os.scandir(real) as entries:
                yield from entries


@contextmanager
def scratch(request: CodeRequest) -> Iterator[Scratch]:
    holder = Path(tempfile.mkdtemp(prefix="wakeful-sandbox-")).resolve()
    try:
        (root := holder / "root").mkdir()
        (links := holder / "links").mkdir()
        loader = Loader(root, links, request.files, request.fetch)
        root.chmod(0o500)  # So that `rm -r /tmp` only empties it.
        if request.language == "bash":
            loader.load_files_with_unknown_shebang()
        yield Scratch(root, loader, request.limits)
    finally:
        _destroy(holder)


def _destroy(holder: Path) -> None:
    """Flattens the tree first, because a program can nest folders too deeply for `shutil.rmtree`."""
    folders = [holder]
    for folder in folders:
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                Path(entry).chmod(0o700)
                folders.append(Path(entry).rename(holder / str(len(folders))))
            else:
                os.unlink(entry)  # noqa: PTH108 (a Path for each of thousands of files is slow)
    for folder in reversed(folders):
        folder.rmdir()
