"""How one package differs from another, file by file."""

import difflib
from collections.abc import Iterator
from typing import Literal

from wakeful.charsets import text_of
from wakeful.manifest.packages.package import Package
from wakeful.ports.data import Data

# difflib is quadratic at worst, and a response has a size limit.
MAX_LINES = 5000
MAX_BYTES = 2**20


class Difference(Data):
    path: str
    change: Literal["added", "changed", "removed"]
    diff: str | None  # Unified. None for a file that is not text, or is too large to show.


def differences(old: Package | None, new: Package) -> Iterator[Difference]:
    before, after, room = old.files if old else {}, new.files, MAX_BYTES
    for path in sorted({*before, *after}):
        if before.get(path) == after.get(path):
            continue
        was, now = before.get(path, b""), after.get(path, b"")
        diff = _unified(path, was, now) if len(was) + len(now) <= room else None
        room -= 0 if diff is None else len(was) + len(now)
        if path in before and path in after:
            yield Difference(path=path, change="changed", diff=diff)
        else:
            yield Difference(path=path, change="added" if path in after else "removed", diff=diff)


def _unified(path: str, was: bytes, now: bytes) -> str | None:
    before, after = text_of(was), text_of(now)
    if before is None or after is None:
        return None
    old, new = before.splitlines(), after.splitlines()
    if max(len(old), len(new)) > MAX_LINES:
        return None
    return "\n".join(difflib.unified_diff(old, new, path, path, lineterm=""))
