"""Everything that is wrong with a file, each problem with its place and its remedy."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from wakeful.errors import Invalid, WakefulError
from wakeful.remedies import Remedy, with_remedy

KeyPath = tuple[str | int, ...]

MOST_SHOWN = 50
_WORDS = re.compile(r"[A-Z]*[^\W_A-Z]+|[A-Z]+")  # Of snake_case, camelCase and dotted names.


@dataclass(frozen=True)
class Problem:
    place: str  # A file, and then a key path or a line: `terminus.json: tools[0]`.
    message: str
    remedy: Remedy | None = None

    @property
    def line(self) -> str:
        text = f"{self.place}: {self.message}" if self.place else self.message
        return text.encode(errors="replace").decode()

    def __str__(self) -> str:
        return with_remedy(self.line, self.remedy)


class Problems(Invalid):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__(_listed([problem.line for problem in self.problems]))

    def __str__(self) -> str:
        return _listed([str(problem) for problem in self.problems])


def _listed(lines: list[str]) -> str:
    more = [f"And {len(lines) - MOST_SHOWN} more problems."] if len(lines) > MOST_SHOWN else []
    return "\n".join([*lines[:MOST_SHOWN], *more])


def refuse(place: str, message: str, remedy: Remedy | None = None) -> Problems:
    return Problems([Problem(place, message, remedy)])


@contextmanager
def gathering(found: list[Problem]) -> Iterator[None]:
    """Adds the problems of one step to `found`, so that the next step is still checked."""
    try:
        yield
    except Problems as error:
        found.extend(error.problems)


@contextmanager
def as_field_error() -> Iterator[None]:
    """Turns a Wakeful error into the ValueError that pydantic reports at the field. Also a decorator."""
    try:
        yield
    except WakefulError as error:
        raise ValueError(str(error)) from None


def place_of(file: str, path: KeyPath) -> str:
    keys = "".join(f"[{key}]" if isinstance(key, int) else f".{key[:80]}" for key in path).removeprefix(".")
    return ": ".join(part for part in (file, keys) if part)


def shown(value: object) -> str:
    """A value as JSON on one short line, to quote in an error message."""
    text = json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace").decode()
    return text if len(text) <= 80 else f"{text[:77]}..."


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A "Did you mean" sentence with a leading space, or "" unless `word` looks like a mistyped choice."""
    from difflib import get_close_matches

    word, by_folded = word[:200], {choice.casefold(): choice for choice in choices}
    similar = (by_folded[near] for near in get_close_matches(word.casefold(), by_folded, n=5))
    meant = next((choice for choice in similar if _is_typo(word, choice)), None)
    return f" Did you mean {shown(meant)}?" if meant else ""


def _is_typo(given: str, choice: str) -> bool:
    """Compares only the words that differ, since a shared word makes `delete_file` resemble `edit_file`."""
    from difflib import SequenceMatcher

    ours, theirs = ([word.casefold() for word in _WORDS.findall(name)] for name in (given, choice))
    typed, meant = ("".join(word for word in a if word not in b) for a, b in ((ours, theirs), (theirs, ours)))
    if not typed or not meant:  # A word was left out or added.
        return True
    stem = max(4, min(len(typed), len(meant)) - 1)
    other_ending = typed[:stem] == meant[:stem]
    enough = 0.75 if len(meant) <= 5 else 0.8  # One slip is a larger share of a short word.
    return other_ending or (typed[0] == meant[0] and SequenceMatcher(None, typed, meant).ratio() >= enough)
