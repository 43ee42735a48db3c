"""Reads a schema that is composed with `$ref`, `allOf`, `anyOf` or `oneOf` as its flat form."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from wakeful.manifest.openapi import target_of

Schema = dict[str, Any]
MAX_VARIANTS = 100
ALTERNATIVES = ("anyOf", "oneOf")
_COMPOSING = {"$ref", "allOf", *ALTERNATIVES}
_TIGHTER = {
    **dict.fromkeys(("minimum", "exclusiveMinimum", "minLength", "minItems"), max),
    **dict.fromkeys(("maximum", "exclusiveMaximum", "maxLength", "maxItems"), min),
}


def parts(document: Schema, schema: Any) -> Iterator[Schema]:
    """The schema and the parts that apply with it, outermost first. Each comes once, so a circle ends."""
    stack, seen = [schema], set()
    while stack:
        if isinstance(part := stack.pop(), dict) and id(part) not in seen:
            seen.add(id(part))
            yield part
            inner = [target_of(document, part["$ref"])] if isinstance(part.get("$ref"), str) else []
            inner += listed(part, "allOf")
            for group in (listed(part, keyword) for keyword in ALTERNATIVES):
                inner += group if len(group) == 1 else []
            stack += reversed(inner)


def flatten(document: Schema, schema: Any) -> Schema:
    """Merges the parts that all apply. Real alternatives stay, under `anyOf`."""
    flat: Schema = {}
    choices = []
    for part in parts(document, schema):
        # Alternatives often overlap and rely on a discriminator, so `oneOf` would refuse good values.
        choices += [{"anyOf": part[keyword]} for keyword in ALTERNATIVES if len(listed(part, keyword)) > 1]
        for key, value in part.items():
            if key not in _COMPOSING:
                flat[key] = _merge(key, flat[key], value) if key in flat else value
    return flat | ({"allOf": choices} if len(choices) > 1 else choices[0] if choices else {})


def variants_of(document: Schema, schema: Any) -> list[Schema]:
    """The flat schemas of which a value must match one. Each includes what the alternatives share."""
    found: list[Schema] = []
    waiting = deque([schema])
    for _ in range(MAX_VARIANTS):  # Alternatives may be circular, and several choices multiply.
        if not waiting:
            break
        flat = flatten(document, waiting.popleft())
        choice, *others = flat.pop("allOf", None) or [{"anyOf": flat.pop("anyOf", [])}]
        waiting += ({"allOf": [each, flat, *others]} for each in choice["anyOf"])
        if not choice["anyOf"]:
            found.append(flat)
    return [*found, *(flatten(document, each) for each in islice(waiting, MAX_VARIANTS))]


def flatten_object(document: Schema, schema: Any) -> Schema:
    """For a tool's arguments and a form's fields, which must be one object and not a choice of several.

    The result has the properties of every alternative, and requires those that all alternatives require.
    """
    variants = [each for each in variants_of(document, schema) if each.get("type") != "null"]
    forms: dict[str, list[Any]] = {}
    for variant in variants:
        for name, form in properties_of(variant).items():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
    demands = [listed(each, "required") for each in variants]
    required = [name for each in demands[:1] for name in each if all(name in other for other in demands)]
    shared = {key: value for key, value in flatten(document, schema).items() if key not in _COMPOSING}
    return shared | {
        "type": "object",
        "properties": {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()},
        "required": list(dict.fromkeys(name for name in required if isinstance(name, str))),
    }


def listed(schema: Schema, keyword: str) -> list[Any]:
    return value if isinstance(value := schema.get(keyword), list) else []


def properties_of(schema: Schema) -> Schema:
    return value if isinstance(value := schema.get("properties"), dict) else {}


def _merge(key: str, outer: Any, inner: Any) -> Any:
    """The value of a keyword that two parts have. For an annotation, the outer part's wins."""
    if key == "type":
        outer, inner = (each if isinstance(each, list) else [each] for each in (outer, inner))
        integer = ["integer"] * ("integer" in outer + inner and "number" in outer + inner)
        common = [kind for kind in outer if kind in inner] or integer or outer
        return common[0] if len(common) == 1 else common
    if isinstance(outer, dict) and isinstance(inner, dict):
        if key == "properties":
            both = {name: {"allOf": [outer[name], inner[name]]} for name in outer if name in inner}
            return outer | inner | both
        if key in ("items", "additionalProperties"):
            return {"allOf": [outer, inner]}
    if isinstance(outer, list) and isinstance(inner, list):
        if key == "required":
            return outer + inner
        if key == "enum":
            return [value for value in outer if value in inner]
    if key in _TIGHTER and {type(outer), type(inner)} <= {int, float}:
        return _TIGHTER[key](outer, inner)
    return outer
