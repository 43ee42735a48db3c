"""OpenAPI's parameter styles: how a value is serialized in a path, a query, a header, a cookie or a form."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

Encode = Callable[[str], str]
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}


@dataclass(frozen=True)
class Style:
    name: str
    style: str
    explode: bool
    as_json: bool = False

    @classmethod
    def of(cls, name: str, described: dict[str, Any], default: str) -> "Style":
        style = str(described.get("style") or default)
        return cls(name, style, bool(described.get("explode", style == "form")), "content" in described)

    def joined(self, value: Any, encode: Encode = str) -> str:
        """For a path or a header."""
        if self.style == "matrix":
            return "".join(f";{k}={v}" if v else f";{k}" for k, v in self.pairs(value, encode))
        lead = "." if self.style == "label" else ""
        value = self._prepared(value)
        if self.explode and isinstance(value, dict):
            parts = [f"{encode(key)}={encode(text_of(item))}" for key, item in value.items()]
        else:
            parts = [encode(text) for text in _flat(value)]
        return lead + (lead if lead and self.explode else ",").join(parts)

    def pairs(self, value: Any, encode: Encode = str) -> list[tuple[str, str]]:
        """For a query, a cookie or a form."""
        value = self._prepared(value)
        if self.style == "deepObject":
            return [(encode(key), encode(text)) for key, text in _deep(self.name, value)]
        if self.explode and isinstance(value, dict):
            return [(encode(key), encode(text)) for key, item in value.items() for text in _each(item)]
        if self.explode:
            return [(encode(self.name), encode(text)) for text in _each(value)]
        delimiter = encode(_DELIMITERS[self.style]) if self.style in _DELIMITERS else ","
        return [(encode(self.name), delimiter.join(map(encode, _flat(value))))]

    def _prepared(self, value: Any) -> Any:
        return json.dumps(value, separators=(",", ":")) if self.as_json else value


def escape(text: str) -> str:
    return quote(text, safe="", errors="replace")


def text_of(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # JSON Schema counts 2.0 as an integer, and a server would not.
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _each(value: Any) -> list[str]:
    return [text_of(item) for item in (value if isinstance(value, list) else [value])]


def _flat(value: Any) -> list[str]:
    return _each([part for pair in value.items() for part in pair] if isinstance(value, dict) else value)


def _deep(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _deep(f"{name}[{key}]", item)
    else:
        yield name, text_of(value)
