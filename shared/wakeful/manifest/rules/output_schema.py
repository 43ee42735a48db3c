"""Checks the JSON Schema that a final answer must meet. Imported only when a policy has one."""

from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from wakeful.manifest.reading.problems import place_of, shown


def check_output_schema(schema: dict[str, Any]) -> None:
    """Raises ValueError. A reference must stay inside the schema, so that validating never fetches."""
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("$schema must be the address of a JSON Schema draft. Correct it, or remove it.")
    try:
        validator_for(schema, default=Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        where = place_of("", tuple(error.absolute_path))
        raise ValueError(
            f"This is not a JSON Schema: at {where}, {error.message[:200]}. Correct it."
        ) from None
    except RecursionError:
        raise ValueError("The schema is nested too deeply. Flatten it.") from None
    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    resolver = Registry().resolver_with_root(root)
    for reference in _references(root):
        try:
            resolver.lookup(reference)
        except (Unresolvable, ValueError):
            remedy = 'Put that schema under "$defs", and refer to it as "#/$defs/name".'
            raise ValueError(f"{shown(reference)} is not a part of this schema. {remedy}") from None


def _references(resource: Resource[Any]) -> Iterator[str]:
    if isinstance(resource.contents, dict):
        yield from (
            str(resource.contents[key]) for key in ("$ref", "$dynamicRef") if key in resource.contents
        )
        for part in resource.subresources():
            yield from _references(part)
