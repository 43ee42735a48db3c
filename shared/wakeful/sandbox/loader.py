"""Puts a run's files into the call's folder only when the program needs them.

A file appears when the program first names it, or lists or rearranges its top-level folder. It appears as a
placeholder: a sparse file with the right size, time and mode. The content is fetched when the program opens
the file. `program.need` is the program's side of this.

Each placeholder has a second hard link outside the program's reach. The content is written through that
link, so the host never opens a path that the program chose, and a file that was moved is still found.
"""

import hashlib
import io
import os
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock

from wakeful.errors import Invalid, NotFound, WakefulError
from wakeful.ports.sandbox import EMPTY_FOLDER, WRITABLE, File, is_writable
from wakeful.sandbox.program import Aborted

# On AWS each fetch is a request. So a program that goes through many files gets some of the next ones too.
MISSES_PER_FILE_AHEAD = 2
MAX_FILES_AHEAD = 31
MAX_BYTES_AHEAD = 8 * 2**20
# A folder is listed whole if it has at most this many files, or once this many paths in it were asked for.
FEW = 32


class Loader:
    def __init__(
        self, root: Path, links: Path, files: Mapping[str, File], fetch: Callable[[str], bytes]
    ) -> None:
        self._root, self._links, self._files, self._fetch = root, links, files, fetch
        self._unlisted: dict[str, dict[str, File]] = defaultdict(dict, {folder: {} for folder in WRITABLE})
        for path, file in files.items():
            parts = path.split("/")
            if parts[0] or len(parts) < 3 or not {"", ".", ".."}.isdisjoint(parts[1:]):
                raise Invalid(f"{path!r} is not the absolute path of a file in a folder.")
            self._unlisted[f"/{parts[1]}"][path] = file
        self.folders = sorted(self._unlisted)
        for folder in self.folders:
            (root / folder[1:]).mkdir()
        self.placeholders: dict[int, str] = {}  # The original path of each, by inode.
        self.listed: set[str] = set()  # The paths that the program could see.
        self.loaded: dict[str, bytes | None] = {}  # With the digest of the content, if it is writable.
        self._misses, self._asked = 0, Counter[str]()
        self._archive, self._archive_lock = cache(self._open_archive), Lock()

    def answer(self, request: str) -> bool:
        """Takes a placeholder's inode, a path, or a top-level folder. True if the folder is now whole.

        The program could send anything, so a request is only ever looked up, and never used as a path.
        """
        if request.isascii() and request.isdigit():
            self.load(int(request[:30]))
            return False
        folder = "/" + request[1:].partition("/")[0]
        if not (unlisted := self._unlisted.get(folder)):
            return True
        self._asked[folder] += 1
        if request == folder or len(unlisted) <= FEW or self._asked[folder] > FEW:
            self._list(folder, list(unlisted))
        else:
            self._list(folder, _on_the_way_to(request, unlisted))
        return not unlisted

    def _list(self, folder: str, paths: list[str]) -> None:
        make_folder = cache(lambda path: Path(path).mkdir(parents=True, exist_ok=True))
        for path in paths:
            file, (parent, _, name) = self._unlisted[folder].pop(path), f"{self._root}{path}".rpartition("/")
            # On a disk that ignores case, two paths can name one file. The second is not shown or deleted.
            with suppress(FileExistsError):
                make_folder(parent)
                if name != EMPTY_FOLDER or file.size:
                    self._make_placeholder(path)
                if not file.size:
                    self.loaded[path] = digest(b"")
                self.listed.add(path)

    def load(self, inode: int) -> None:
        if path := self.placeholders.get(inode):
            self._misses += 1
            count = min(self._misses // MISSES_PER_FILE_AHEAD, MAX_FILES_AHEAD)
            with ThreadPoolExecutor(count or 1) as pool:
                for other in self._siblings(inode, path, count):
                    pool.submit(self._fill_if_possible, other)
                self._fill(inode)

    def load_files_with_unknown_shebang(self) -> None:
        """bash has to know which files are scripts, and earlier releases did not record that."""
        unknown = {path for path, file in self._files.items() if file.shebang is None}
        for path in unknown:
            self.answer(f"/{path.split('/')[1]}")
        with ThreadPoolExecutor(8) as pool:
            pool.map(self._fill_if_possible, [n for n, path in self.placeholders.items() if path in unknown])

    def _make_placeholder(self, path: str) -> None:
        file, real = self._files[path], f"{self._root}{path}"
        mode = 0o755 if file.shebang or path.endswith(".sh") else 0o644
        descriptor = os.open(real, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        try:
            os.fchmod(descriptor, mode)
            os.ftruncate(descriptor, file.size)
            if file.modified_at is not None:
                os.utime(descriptor, (file.modified_at, file.modified_at))
            inode = os.fstat(descriptor).st_ino
        finally:
            os.close(descriptor)
        if file.size:
            os.link(real, f"{self._links}/{inode}", follow_symlinks=False)
            self.placeholders[inode] = path

    def _siblings(self, inode: int, path: str, count: int) -> list[int]:
        """Up to `count` other placeholders from the same folder."""
        folder, room, found = path.rpartition("/")[0], MAX_BYTES_AHEAD, list[int]()
        for other, other_path in self.placeholders.items():
            if len(found) == count:
                break
            size = self._files[other_path].size
            if other != inode and size <= room and other_path.rpartition("/")[0] == folder:
                found.append(other)
                room -= size
        return found

    def _fill_if_possible(self, inode: int) -> None:
        """For a file that the program has not asked for. If it does ask, the failure is reported then."""
        with suppress(Aborted, WakefulError, OSError):
            self._fill(inode)

    def _fill(self, inode: int) -> None:
        path, link = self.placeholders[inode], self._links / str(inode)
        data, before = self._content(self._files[path]), link.stat()
        link.chmod(0o600)
        link.write_bytes(data)
        is_script = self._files[path].shebang is None and data.startswith(b"#!")
        link.chmod(0o755 if is_script else before.st_mode)
        os.utime(link, ns=(before.st_atime_ns, before.st_mtime_ns))
        link.unlink()  # With only one link left, the program stops asking for this file.
        self.loaded[path] = digest(data) if is_writable(path) else None
        del self.placeholders[inode]

    def _content(self, file: File) -> bytes:
        try:
            if file.member is None:
                return self._fetch(file.blob)
            with self._archive_lock:
                return self._archive(file.blob).read(file.member)
        except NotFound:
            raise Aborted("changed") from None

    def _open_archive(self, blob: str) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self._fetch(blob)))


def _on_the_way_to(wanted: str, unlisted: Mapping[str, File]) -> list[str]:
    """The files that make each step of a path exist: the file itself, or any one file in a folder."""
    parts, found = wanted.split("/"), set()
    for step in ("/".join(parts[:end]) for end in range(3, len(parts) + 1)):
        inside = (path for path in unlisted if path.startswith(f"{step}/"))
        if not (path := step if step in unlisted else next(inside, None)):
            break
        found.add(path)
    return sorted(found)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
