"""Converts a publisher's schemas to JSON Schema that is self-contained, small, and safe to validate with.

Only keywords that are understood are kept. A `pattern` is shown to the model and never run, since a
publisher's regular expression could take for ever. The service checks its own input in any case.
"""

import json
import re
from collections import deque
from typing import Any

from wakeful.tools.services.composition import ALTERNATIVES, Schema, flatten, listed, parts, properties_of

MAX_DEFINITIONS = 12_000  # Characters for one function. Definitions that do not fit accept any value.
MAX_DESCRIPTION = 400
MAX_DEPTH = 16

_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_OBJECT_KEYWORDS = {"$ref", "allOf", "properties", "required"}
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")


class Schemas:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._names: dict[str | int, str] = {}  # By reference, or by the `id` of a schema that has none.
        self._sources: dict[str, Schema] = {}
        self._definitions: dict[str, tuple[Schema, list[str], int]] = {}

    def arguments(self, properties: dict[str, Any], required: list[str], closed: bool = True) -> Schema:
        """The parameters of a function, from a raw schema for each argument."""
        references: list[str] = []
        converted = {name: self._convert(raw, references) for name, raw in properties.items()}
        schema: Schema = {"type": "object", "properties": converted}
        if required:
            schema["required"] = required
        if closed:
            schema["additionalProperties"] = False
        waiting, room = deque(references), MAX_DEFINITIONS
        while waiting:
            if (name := waiting.popleft()) not in schema.setdefault("$defs", {}):
                definition, further, size = self._definition(name)
                schema["$defs"][name] = definition if size <= room else {}
                if size <= room:
                    waiting += further
                    room -= size
        return schema

    def _definition(self, name: str) -> tuple[Schema, list[str], int]:
        if name not in self._definitions:
            further: list[str] = []
            schema = self._convert(self._sources[name], further)
            self._definitions[name] = schema, further, len(json.dumps(schema))
        return self._definitions[name]

    def _convert(self, raw: Any, references: list[str], depth: int = 0) -> Schema:
        """An argument or a definition is flattened. Flattening deeper schemas in place could never end."""
        if not isinstance(raw, dict) or depth > MAX_DEPTH:
            return {}
        if depth == 0:
            raw = flatten(self._document, raw)
        elif _combines_objects(raw):
            return self._refer(id(raw), raw, references)

        def inner(node: Any) -> Schema:
            return self._convert(node, references, depth + 1)

        schema = _plain_keywords(raw)
        if isinstance(reference := raw.get("$ref"), str):
            schema |= self._refer(reference, {"$ref": reference}, references)
        properties = properties_of(raw)
        read_only = {name for name, each in properties.items() if self._is_read_only(each)}
        if "properties" in raw:
            schema["properties"] = {name: inner(p) for name, p in properties.items() if name not in read_only}
        if required := [n for n in listed(raw, "required") if isinstance(n, str) and n not in read_only]:
            schema["required"] = list(dict.fromkeys(required))
        if isinstance(more := raw.get("additionalProperties"), dict):
            schema["additionalProperties"] = inner(more)
        if "items" in raw or "array" in schema.get("type", ""):
            schema["items"] = inner(raw.get("items"))
        for keyword in ("allOf", *ALTERNATIVES):
            if members := listed(raw, keyword):
                schema["allOf" if keyword == "allOf" else "anyOf"] = [inner(each) for each in members]
        nullable = any(each.get("nullable") is True for each in _own_parts(raw))
        return _nullable(schema) if nullable else schema

    def _is_read_only(self, raw: Any) -> bool:
        return any(part.get("readOnly") is True for part in parts(self._document, raw))

    def _refer(self, key: str | int, source: Schema, references: list[str]) -> Schema:
        if key not in self._names:
            stem = (
                re.sub(r"\W", "_", key.rpartition("/")[2], flags=re.A) if isinstance(key, str) else "Object"
            )
            self._names[key] = name = f"{stem}_{len(self._names)}"
            self._sources[name] = source
        references.append(self._names[key])
        return {"$ref": f"#/$defs/{self._names[key]}"}


def _own_parts(raw: Schema) -> list[Schema]:
    return [raw, *(each for each in listed(raw, "allOf") if isinstance(each, dict))]


def _combines_objects(raw: Schema) -> bool:
    """Then one part may require a property that another marks `readOnly`, so they must be read together."""
    own, *members = _own_parts(raw)
    count = ("$ref" in own) + bool({"properties", "required"} & own.keys())
    return count + sum(bool(_OBJECT_KEYWORDS & each.keys()) for each in members) > 1


def _plain_keywords(raw: dict[str, Any]) -> Schema:
    schema: Schema = {}
    stated = raw.get("type")
    if types := [kind for kind in _TYPES if kind in (stated if isinstance(stated, list) else [stated])]:
        schema["type"] = types[0] if len(types) == 1 else types
    notes = [" ".join(str(raw.get("description") or "").split())[:MAX_DESCRIPTION]]
    if isinstance(raw.get("pattern"), str):
        notes.append(f"Matches {raw['pattern'][:200]}")
    if any(notes):
        schema["description"] = " ".join(filter(None, notes))
    if isinstance(raw.get("enum"), list) and 0 < len(raw["enum"]) <= 100:
        schema["enum"] = raw["enum"]
    if isinstance(raw.get("format"), str):
        schema["format"] = raw["format"]
    schema |= {key: raw[key] for key in ("const", "default") if key in raw}
    schema |= {key: raw[key] for key in _BOUNDS if type(raw.get(key)) in (int, float)}
    schema |= {key: raw[key] for key in _COUNTS if type(raw.get(key)) is int}
    for bound, exclusive in zip(_BOUNDS[:2], _BOUNDS[2:], strict=True):
        if raw.get(exclusive) is True and bound in schema:  # OpenAPI 3.0 uses a boolean here.
            schema[exclusive] = schema.pop(bound)
    return schema


def _nullable(schema: Schema) -> Schema:
    if isinstance(schema.get("type"), str) and not {"$ref", "allOf", "anyOf", "enum"} & schema.keys():
        return schema | {"type": list(dict.fromkeys([schema["type"], "null"]))}
    return {"anyOf": [schema, {"type": "null"}]}
