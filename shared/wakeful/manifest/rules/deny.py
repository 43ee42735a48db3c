"""Deny rules: `tool`, `tool()`, `tool("glob")` and `tool(key="glob")`.

A rule refuses too much rather than too little: case is ignored, and `*` crosses `/` and lines.
"""

import json
import posixpath
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Self

from wakeful.errors import Invalid, WakefulError
from wakeful.manifest.reading.problems import shown
from wakeful.manifest.rules.shell import TooDeeplyNested, commands

_CALL = re.compile(r"([A-Za-z0-9_-]{1,64})\s*(?:\((.*)\))?", re.S)
_GLOB = re.compile(r"""\s*+(?:([\w$.-]+)\s*=\s*)?("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')\s*+(?:,|\Z)""", re.S)


@dataclass(frozen=True)
class DenyRule:
    tool: str
    # (argument, glob) pairs, which must all match. An argument of None means the function's main argument.
    globs: tuple[tuple[str | None, str], ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        malformed = Invalid(
            f'{shown(text)} is not a deny rule. Write the name of a function: tool, tool("glob") '
            'or tool(key="glob"), with the glob in quotes.'
        )
        if not (call := _CALL.fullmatch(text.strip())):
            raise malformed
        inside, position, globs = (call[2] or "").strip(), 0, dict[str | None, str]()
        while position < len(inside):
            if not (found := _GLOB.match(inside, position)) or found[1] in globs:
                raise malformed
            globs[found[1]] = re.sub(r"""\\(["'\\])""", r"\1", found[2][1:-1])
            position = found.end()
        return cls(call[1], tuple(globs.items()))

    def includes(self, other: "DenyRule") -> bool:
        """Whether this rule is certain to refuse every call that `other` refuses."""
        return self.tool == other.tool and set(self.globs) <= set(other.globs)

    def matches(
        self,
        name: str,
        arguments: Mapping[str, Any],
        *,
        main_argument: str | None = None,
        path_arguments: Collection[str] = (),
        shell_argument: str | None = None,
        normalise: Callable[[str], str] = posixpath.normpath,
    ) -> bool:
        """`normalise` makes a path absolute. With no main argument, a bare glob tries every argument."""

        def argument_matches(key: str, glob: str) -> bool:
            for text in _texts(arguments.get(key)):
                if key in path_arguments:
                    hit = _matches_path(text, glob, normalise)
                else:
                    hit = _matches_shell(text, glob) if key == shell_argument else _matches_text(text, glob)
                if hit:
                    return True
            return False

        main = [main_argument] if main_argument else list(arguments)
        return name == self.tool and all(
            any(argument_matches(key, glob) for key in ([named] if named else main))
            for named, glob in self.globs
        )


def _texts(value: Any) -> Iterator[str]:
    """Every value inside an argument, since a list or an object matches if any of its values does."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield value if isinstance(value, str) else json.dumps(value)


def _glob_matches(text: str, glob: str) -> bool:
    text, glob = (unicodedata.normalize("NFC", part).casefold() for part in (text, glob))
    return text == glob or fnmatchcase(text, glob)


def _matches_text(text: str, glob: str) -> bool:
    # An address gains a final slash when it is normalised, which the author of a rule may not write.
    return _glob_matches(text.strip(), glob) or _glob_matches(text.strip().removesuffix("/"), glob)


def _matches_path(path: str, glob: str, normalise: Callable[[str], str]) -> bool:
    def absolute(text: str) -> str:
        try:
            return normalise(text)
        except WakefulError:
            return posixpath.normpath(text)

    full = absolute(path)
    spellings = (full, full.removeprefix(absolute(".").rstrip("/") + "/"))
    globs = (glob, absolute(glob) + "/*" * glob.endswith("/"))
    # With the slash, `secrets/*` also refuses the folder itself.
    return any(_glob_matches(text + end, each) for text in spellings for end in ("", "/") for each in globs)


def _matches_shell(line: str, glob: str) -> bool:
    try:
        spellings = [line.strip(), *commands(line)]
    except TooDeeplyNested:
        return True
    # With the space, `rm *` also refuses the bare `rm` of `xargs rm`.
    return any(_glob_matches(text + end, glob) for text in spellings for end in ("", " "))
