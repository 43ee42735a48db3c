"""Reads text and JSON files, and reports each error with its line or key."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from wakeful import charsets
from wakeful.manifest.reading.problems import KeyPath, Problem, Problems, place_of, refuse, shown

MAX_DEPTH = 100

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]')
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(data: bytes, place: str = "") -> str:
    """The text with no byte order mark and with `\\n` line ends, from UTF-8, -16, -32 or Windows-1252."""
    try:
        text = charsets.decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise refuse(place, f"Line {line} has bytes that are not text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise refuse(place, "This is not a text file. Save it as plain text, in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class _Pairs(list[tuple[str, Any]]):
    """The members of a JSON object in file order, including repeated keys."""


def parse_json(data: bytes | str, place: str) -> Any:
    found: list[Problem] = []
    value = read_json(data, place, found)
    if found:
        raise Problems(found)
    return value


def read_json(data: bytes | str, place: str, found: list[Problem]) -> Any:
    """Like `parse_json`, but a flaw that leaves the rest readable, like a repeated key, goes to `found`."""
    text = decode(data, place) if isinstance(data, bytes) else data.lstrip("\ufeff")
    if not text.strip():
        raise refuse(place, "The file is empty. It needs JSON, such as {}.")
    try:
        check_depth(text)
        pairs = json.loads(text, object_pairs_hook=_Pairs, parse_int=_integer)
    except json.JSONDecodeError as error:
        position, cause = _cause(text, error)
        line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
        raise refuse(f"{place}: line {line}, column {column}", cause) from None
    return _checked(pairs, place, (), found)


def _integer(digits: str) -> float:
    return int(digits) if len(digits) < 300 else math.inf


def check_depth(text: str) -> None:
    """Raises JSONDecodeError where the JSON gets too deep, before any parser recurses into it."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > MAX_DEPTH:
            raise json.JSONDecodeError("depth", text, token.start())


def _checked(value: Any, place: str, path: KeyPath, found: list[Problem]) -> Any:
    if isinstance(value, _Pairs):
        result = {}
        for written, item in value:
            key = _checked(written, place, path, found)
            if key in result:
                found.append(Problem(place_of(place, (*path, key)), "This key is repeated. Keep only one."))
            result[key] = _checked(item, place, (*path, key), found)
        return result
    if isinstance(value, list):
        return [_checked(item, place, (*path, index), found) for index, item in enumerate(value)]
    if isinstance(value, float) and not math.isfinite(value):
        found.append(Problem(place_of(place, path), "This is not a finite number. Write an ordinary one."))
    elif isinstance(value, str) and _LONE_SURROGATE.search(value):
        found.append(Problem(place_of(place, path), "A \\u escape is half of a character. Type it again."))
        return _LONE_SURROGATE.sub("\ufffd", value)
    return value


def _cause(text: str, error: json.JSONDecodeError) -> tuple[int, str]:
    """The position and likely cause of a syntax error. Python's message says only what it expected."""
    at, said = error.pos, error.msg
    rest, before = text[at : at + 20], text[:at].rstrip()
    if said == "depth":
        return at, f"This is nested more than {MAX_DEPTH} levels deep. Flatten it."
    if "escape" in said:
        return at, 'A backslash in JSON text must be doubled: write "\\\\d" for \\d.'
    if said.startswith(("Unterminated", "Invalid control")):
        return at, 'The text is not closed on this line. End it with ", and write \\n or \\t inside it.'
    if "trailing comma" in said or (rest.startswith(("}", "]")) and before.endswith(",")):
        return at if "trailing" in said else len(before) - 1, "A trailing comma is not JSON. Remove it."
    if not rest:
        return len(before), "The file ends too soon. Close each { and [."
    if rest.startswith(("//", "/*", "#")):
        return at, "JSON has no comments. Remove this one."
    if rest.startswith("```"):
        return at, "This is a Markdown code fence, and no part of the JSON. Remove the lines with ```."
    if rest[0] in "'“”‘’„":
        return at, f'{rest[0]} is not a quote in JSON. Use straight double quotes: ".'
    if rest[0].isspace() or not rest[0].isprintable():
        return at, f"There is an invisible character here, U+{ord(rest[0]):04X}. Delete it."
    if said.startswith("Extra data"):
        return at, "More follows the end of the JSON. Remove it, or look for a } too many above."
    if "property name" in said:
        return at, 'A key in double quotes is expected here, such as "name".'
    if "':'" in said:
        return at, "A colon is missing after the key. Add it."
    if "','" in said:
        return at, 'A comma or a closing bracket is missing before this. Inside text, write " as \\".'
    return at, "A value is expected here: text in double quotes, a number, true, false, { } or [ ]."


_EXPECTED = {
    "string_type": "text in double quotes",
    "int_type": "a whole number, with no quotes",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number, with no quotes",
    "float_parsing": "a number",
    "finite_number": "an ordinary number",
    "bool_type": "true or false, with no quotes",
    "bool_parsing": "true or false",
    "list_type": "a list in [ ]",
    "tuple_type": "a list in [ ]",
    "dict_type": "an object in {{ }}",
    "model_type": "an object in {{ }}",
    "model_attributes_type": "an object in {{ }}",
    "literal_error": "{expected}",
    "enum": "{expected}",
    "greater_than": "more than {gt}",
    "greater_than_equal": "{ge} or more",
    "less_than": "less than {lt}",
    "less_than_equal": "{le} or less",
    "string_pattern_mismatch": "text that matches {pattern}",
    "string_too_long": "at most {max_length} characters",
    "string_too_short": "{min_length} or more characters",
    "too_long": "at most {max_length} entries",
    "too_short": "{min_length} or more entries",
}


def explain(error: ValidationError, place: str) -> Problems:
    return Problems(Problem(place_of(place, path), message) for path, message in faults(error))


def faults(error: ValidationError) -> Iterator[tuple[KeyPath, str]]:
    return (fault_of(detail, shown(detail["input"])) for detail in error.errors(include_url=False))


def fault_of(detail: ErrorDetails, value: str = "This value") -> tuple[KeyPath, str]:
    """One of pydantic's errors in Wakeful's words. The value is not quoted by default: it may be a secret."""
    return tuple(key for key in detail["loc"] if key != "[key]"), _message(detail, value)


def _message(detail: ErrorDetails, value: str) -> str:
    kind, context = detail["type"], detail.get("ctx", {})
    if context.get("pattern") == r"\S" or context.get("min_length") == 1:
        return "This cannot be empty."
    if kind in _EXPECTED:
        expected = _EXPECTED[kind].format(**context).replace("'", '"')
        return f"{value} is not allowed here. Use {expected}."
    if kind == "missing":
        return "This key is missing. Add it."
    if kind == "extra_forbidden":
        return "This key is unknown. Remove it."
    if kind in ("value_error", "assertion_error"):
        return str(context["error"])
    return f"{value} is not allowed here ({kind.replace('_', ' ')})."
