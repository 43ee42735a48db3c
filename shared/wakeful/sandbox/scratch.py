"""The copy of the run's files that one call works on, in a temporary folder on the host."""

import os
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from wakeful.errors import Invalid
from wakeful.ports.sandbox import EMPTY_FOLDER, WRITABLE, AbortReason, File, Limits, is_writable


class Aborted(Exception):
    def __init__(self, reason: AbortReason) -> None:
        self.reason = reason


@dataclass(frozen=True)
class Scratch:
    root: Path
    files: Mapping[str, File]
    limits: Limits
    # On a disk that ignores case, two paths can name one file. The second is neither copied nor deleted.
    left_out: set[str] = field(default_factory=set)

    @property
    def folders(self) -> list[str]:
        return sorted(f"/{folder.name}" for folder in self.root.iterdir())

    def fill(self) -> None:
        for folder in WRITABLE:
            self._real(folder).mkdir()
        for path, file in self.files.items():
            if not path.startswith("/") or path.count("/") < 2 or {"", ".", ".."} & set(path[1:].split("/")):
                raise Invalid(f"{path!r} is not the absolute path of a file in a folder.")
            real = self._real(path)
            real.parent.mkdir(parents=True, exist_ok=True)
            if real.name == EMPTY_FOLDER and not file.data:
                continue
            if real.exists():
                self.left_out.add(path)
                continue
            real.write_bytes(file.data)
            real.chmod(0o755 if file.data.startswith(b"#!") or real.suffix == ".sh" else 0o644)
            if file.modified_at is not None:
                os.utime(real, (file.modified_at, file.modified_at))
        self.root.chmod(0o500)  # So that `rm -r /tmp` only empties it.

    def scan(self) -> dict[str, Path | None]:
        """Checks the limits, also while the program runs. Gives each file, or None for an empty folder."""
        found: dict[str, Path | None] = {}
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
                found[path] = None if size is None else self._real(path)
        return found

    def changes(self) -> tuple[dict[str, bytes], list[str]]:
        """The files that were written and those that were deleted. Call it once every process has ended."""
        found, written = self.scan(), {}
        for path, real in found.items():
            if real:
                real.chmod(0o600)
            data = real.read_bytes() if real else b""
            if path not in self.files or self.files[path].data != data:
                written[path] = data
        gone = self.files.keys() - found.keys() - self.left_out
        return written, sorted(filter(is_writable, gone))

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
def scratch(files: Mapping[str, File], limits: Limits) -> Iterator[Scratch]:
    holder = Path(tempfile.mkdtemp(prefix="wakeful-sandbox-")).resolve()
    try:
        (holder / "root").mkdir()
        made = Scratch(holder / "root", files, limits)
        made.fill()
        yield made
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
                Path(entry).unlink()
    for folder in reversed(folders):
        folder.rmdir()
