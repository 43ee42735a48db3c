"""Changes one value in the text of a JSON file. Layout, key order, encoding and line ends are kept."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wakeful import charsets
from wakeful.manifest.packages.package import MANIFEST
from wakeful.manifest.reading.problems import place_of, refuse
from wakeful.manifest.reading.text import parse_json

KEY_ORDER = ("kind", "type", "id", "version", "models", "tools", "triggers")

_GAP = re.compile(r"[ \t\r\n,:]*")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _Member:
    key: str | int
    start: int
    value: int
    end: int


def set_value(data: bytes, path: Sequence[str | int], value: Any, place: str = MANIFEST) -> bytes:
    """Creates any missing parent objects. An index equal to a list's length appends to the list."""
    text = _open(data, place)
    opening = _skip(text, 0)
    for depth, key in enumerate(path):
        members, closing = _members(text, opening)
        member = next((member for member in members if member.key == key), None)
        last = depth == len(path) - 1
        if member and not last and not text.startswith("null", member.value):
            opening = member.value
            continue
        for inner in reversed(path[depth + 1 :]):
            value = {inner: value} if isinstance(inner, str) else [value]
        if member:
            written = _render(value, text, _indent_at(text, member.start))
            text = text[: member.value] + written + text[member.end :]
        elif text[opening] == "{" if isinstance(key, str) else text[opening] == "[" and key == len(members):
            later = KEY_ORDER[KEY_ORDER.index(key) :] if depth == 0 and key in KEY_ORDER else ()
            text = _insert(text, opening, closing, members, later, key, value)
        else:
            raise refuse(place_of(place, tuple(path[: depth + 1])), "There is no such place in the file.")
        break
    try:
        return charsets.encode_like(data, text)
    except UnicodeEncodeError:  # The old code page lacks a character of the new value.
        return text.encode(errors="backslashreplace")


def remove_value(data: bytes, path: Sequence[str | int], place: str = MANIFEST) -> bytes:
    """A value that is not there leaves the file as it is."""
    text = _open(data, place)
    opening = _skip(text, 0)
    for depth, key in enumerate(path):
        members, closing = _members(text, opening)
        index = next((n for n, member in enumerate(members) if member.key == key), None)
        if index is None:
            break
        if depth < len(path) - 1:
            opening = members[index].value
            continue
        if index:
            start, end = members[index - 1].end, members[index].end
        else:
            start, end = (members[0].start, members[1].start) if members[1:] else (opening + 1, closing)
        return charsets.encode_like(data, text[:start] + text[end:])
    return data


def _open(data: bytes, place: str) -> str:
    parse_json(data, place)  # Refuses broken JSON, so the callers need not check the syntax.
    return charsets.decode(data)


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """The members of the object or list at `opening`, and the position of its closing bracket."""
    members: list[_Member] = []
    at = _skip(text, opening + 1)
    while text[opening] in "{[" and text[at] not in "}]":
        key, value = len(members), at
        if text[opening] == "{":
            key, after_key = _DECODER.raw_decode(text, at)
            value = _skip(text, after_key)
        end = _DECODER.raw_decode(text, value)[1]
        members.append(_Member(key, at, value, end))
        at = _skip(text, end)
    return members, at


def _insert(
    text: str,
    opening: int,
    closing: int,
    members: list[_Member],
    later: Sequence[str],
    key: str | int,
    value: Any,
) -> str:
    """Inserts a member before the first one whose key is in `later`, or else at the end."""
    label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
    if not members:
        outer = _line_indent(text, opening)
        inner = outer + _indent_step(text)
        entry = _newline(text) + inner + label + _render(value, text, inner) + _newline(text) + outer
        return text[: opening + 1] + entry + text[closing:]
    following = next((member for member in members if member.key in later), None)
    indent = _indent_at(text, (following or members[-1]).start)
    comma = ", " if indent is None else f",{_newline(text)}{indent}"
    entry = label + _render(value, text, indent)
    if following:
        return text[: following.start] + entry + comma + text[following.start :]
    return text[: members[-1].end] + comma + entry + text[members[-1].end :]


def _render(value: Any, text: str, indent: str | None) -> str:
    """The value as JSON: on one line if it is short or its siblings share a line, and otherwise indented."""
    line = json.dumps(value, ensure_ascii=False, allow_nan=False)
    if indent is None or len(line) <= 60:
        return line
    return json.dumps(value, ensure_ascii=False, indent=_indent_step(text)).replace(
        "\n", _newline(text) + indent
    )


def _line_indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent_at(text: str, at: int) -> str | None:
    """The indentation before `at`, or None if other text precedes `at` on its line."""
    indent = _line_indent(text, at)
    return indent if text.endswith("\n" + indent, 0, at) else None


def _indent_step(text: str) -> str:
    first = re.search(r"\n([ \t]+)\S", text)
    return first[1] if first else "  "


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
