"""Everything that is wrong with a file, each problem with its place and its remedy."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from wakeful.errors import Invalid, WakefulError
from wakeful.remedies import Remedy, with_remedy

KeyPath = tuple[str | int, ...]

MOST_SHOWN = 50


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
    """ " Did you mean …?" with the most similar choice, or "" if no choice is similar."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(word[:200].casefold(), by_folded, n=1)
    return f" Did you mean {shown(by_folded[near[0]])}?" if near else ""
