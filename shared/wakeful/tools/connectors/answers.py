"""Tells a service's malformed answer from a bug in a connector.

Each field of an answer is checked when the connector reads it, and a missing or mistyped field raises
`Malformed`. Any other exception is the connector's own, and the engine logs it with its traceback.
"""

from base64 import b64decode
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from wakeful.errors import Unavailable

FieldTypes = Mapping[str, Any]  # By the field's name, wherever in an answer it is.


class Malformed(Unavailable):
    """The service's fault. The text never quotes the answer, only the name that the connector asked for."""


def checked(value: Any, types: FieldTypes) -> Any:
    """Parsed JSON, with objects and arrays that check what is read from them."""
    if isinstance(value, dict):
        return _Object(value, types)
    return _Array(checked(item, types) for item in value) if isinstance(value, list) else value


def expect(value: Any, expected: Any, name: str) -> Any:
    try:
        _adapter(expected).validate_python(value, strict=True)
    except ValidationError:
        raise Malformed(f"{name} is not of the expected type") from None
    return value


def from_base64(text: Any, name: str) -> bytes:
    """Takes either alphabet, with or without padding."""
    try:
        return b64decode(expect(text, str, name) + "==", altchars=b"-_")
    except ValueError:
        raise Malformed(f"{name} is not base64") from None


@cache
def _adapter(expected: Any) -> TypeAdapter[Any]:
    return TypeAdapter(expected)


class _Object(dict[str, Any]):
    def __init__(self, fields: Mapping[str, Any], types: FieldTypes) -> None:
        super().__init__({key: checked(value, types) for key, value in fields.items()})
        self._types = types

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise Malformed(f"`{key}` is missing")
        value = super().__getitem__(key)
        return expect(value, self._types[key], f"`{key}`") if key in self._types else value

    def get(self, key: str, default: Any = None) -> Any:
        """A field that is null counts as absent."""
        return default if super().get(key) is None else self[key]


class _Array(list[Any]):
    def __getitem__(self, index: Any) -> Any:
        try:
            return super().__getitem__(index)
        except (IndexError, TypeError):
            raise Malformed(f"an array has no `{index}`") from None

    def get(self, key: str, default: Any = None) -> Any:
        raise Malformed("an array is where an object belongs")
