"""Converts a publisher's schemas to JSON Schema that is self-contained, small, and safe to validate with.

Only keywords that are understood are kept. A `pattern` is shown to the model and never run, since a
publisher's regular expression could take for ever. The service checks its own input in any case.
"""

import json
import re
from collections import deque
from typing import Any

from wakeful.manifest.openapi import resolve

MAX_DEFINITIONS = 12_000  # Characters for one function. Definitions that do not fit accept any value.
MAX_DESCRIPTION = 400
MAX_DEPTH = 16

Schema = dict[str, Any]
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")


class Schemas:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._names: dict[str, str] = {}
        self._definitions: dict[str, tuple[Schema, list[str], int]] = {}

    def arguments(self, properties: dict[str, Any], required: list[str], closed: bool = True) -> Schema:
        """The parameters of a function, from a raw schema for each argument."""
        references: list[str] = []
        converted = {name: self._convert(self._inlined(raw), references) for name, raw in properties.items()}
        schema: Schema = {"type": "object", "properties": converted}
        if required:
            schema["required"] = required
        if closed:
            schema["additionalProperties"] = False
        waiting, room = deque(references), MAX_DEFINITIONS
        while waiting:
            name = self._names[reference := waiting.popleft()]
            if name not in schema.setdefault("$defs", {}):
                definition, further, size = self._definition(reference)
                schema["$defs"][name] = definition if size <= room else {}
                if size <= room:
                    waiting += further
                    room -= size
        return schema

    def _inlined(self, raw: Any) -> Any:
        if not isinstance(raw, dict) or "$ref" not in raw:
            return raw
        return resolve(self._document, raw) | {key: value for key, value in raw.items() if key != "$ref"}

    def _definition(self, reference: str) -> tuple[Schema, list[str], int]:
        if reference not in self._definitions:
            further: list[str] = []
            schema = self._convert(resolve(self._document, {"$ref": reference}), further)
            self._definitions[reference] = schema, further, len(json.dumps(schema))
        return self._definitions[reference]

    def _convert(self, raw: Any, references: list[str], depth: int = 0) -> Schema:
        if not isinstance(raw, dict) or depth > MAX_DEPTH:
            return {}

        def inner(node: Any) -> Schema:
            return self._convert(node, references, depth + 1)

        schema = _plain_keywords(raw)
        if isinstance(reference := raw.get("$ref"), str):
            references.append(reference)
            schema["$ref"] = f"#/$defs/{self._name(reference)}"
        if isinstance(properties := raw.get("properties"), dict):
            schema["properties"] = {name: inner(p) for name, p in properties.items() if self._is_input(p)}
        if isinstance(raw.get("required"), list):
            given = properties if isinstance(properties, dict) else {}
            schema["required"] = [
                n for n in raw["required"] if isinstance(n, str) and self._is_input(given.get(n))
            ]
        if isinstance(more := raw.get("additionalProperties"), dict):
            schema["additionalProperties"] = inner(more)
        if "items" in raw or "array" in schema.get("type", ""):
            schema["items"] = inner(raw.get("items"))
        # Alternatives often overlap and rely on a discriminator, so `oneOf` would refuse good values.
        for keyword, kept_as in (("allOf", "allOf"), ("anyOf", "anyOf"), ("oneOf", "anyOf")):
            if isinstance(parts := raw.get(keyword), list) and parts:
                schema[kept_as] = [inner(part) for part in parts]
        return _nullable(schema) if raw.get("nullable") is True else schema

    def _is_input(self, node: Any) -> bool:
        return not (isinstance(node, dict) and self._inlined(node).get("readOnly") is True)

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"\W", "_", reference.rpartition("/")[2], flags=re.A)
            self._names[reference] = f"{name}_{len(self._names)}"
        return self._names[reference]


def is_file(raw: dict[str, Any]) -> bool:
    return raw.get("format") == "binary" or ("contentMediaType" in raw and "contentEncoding" not in raw)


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
