"""Whether a call, a value or a text is the one that a test describes."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any
from unicodedata import normalize

import regex

from wakeful.manifest.reading.problems import shown
from wakeful.testing.case import Calls, Text

PATTERN_SECONDS = 2


def is_call(wanted: Calls, tool: str, arguments: Any) -> bool:
    return wanted.tool == tool and (not wanted.arguments or fits(wanted.arguments, arguments))


def fits(wanted: Any, value: Any) -> bool:
    """An object may have more keys than are asked for, and `*` in a text stands for anything."""
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(fits(part, value.get(key)) for key, part in wanted.items())
    if isinstance(wanted, list):
        return isinstance(value, list) and len(wanted) == len(value) and all(map(fits, wanted, value))
    if isinstance(wanted, str):
        only_stars = wanted.replace("[", "[[]").replace("?", "[?]")
        return isinstance(value, str) and fnmatchcase(value, only_stars)
    return bool(wanted == value) and isinstance(wanted, bool) == isinstance(value, bool)


def flaws(wanted: Text, text: str | None) -> Iterator[str]:
    """Each mismatch, as words that complete "It should ..."."""
    if text is None or not wanted.present:
        if wanted.present != (text is not None):
            yield "exist" if wanted.present else "not exist"
        return
    folded = _folded(text)
    yield from (f"contain {shown(words)}" for words in wanted.contains if _folded(words) not in folded)
    yield from (f"not contain {shown(words)}" for words in wanted.lacks if _folded(words) in folded)
    if wanted.equals is not None and wanted.equals.strip() != text.strip():
        yield f"be {shown(wanted.equals)}"
    try:
        if wanted.matches and not regex.search(wanted.matches, text, timeout=PATTERN_SECONDS):
            yield f"match {shown(wanted.matches)}"
    except TimeoutError:
        yield f"match {shown(wanted.matches)}, a pattern that takes too long"


def _folded(text: str) -> str:
    """Models and editors differ in how they write an accent or a space, and a reader sees no difference."""
    return normalize("NFKC", text).casefold()
