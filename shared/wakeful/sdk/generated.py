"""Writing the typed module of `wakeful generate`. Names and descriptions come from outside, so each enters
the source only as an identifier made here, or as a `repr`.
"""

import keyword
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from wakeful.registry.installing.programs import Signature, is_built_in

MARK = "# Written by `wakeful generate`. Run it again rather than editing this."
_HEAD = f'''\
{MARK}
# ruff: noqa
# fmt: off
"""Your own services, channels and objects, typed."""

import builtins as _b
import enum as _enum
import typing as _t
from collections import abc as _abc

import wakeful.sdk as _sdk
from wakeful.sdk import Skills as Skills, Triggers as Triggers


def _call(service: str, operation: str, needed: dict[str, _t.Any], more: dict[str, _t.Any]) -> _t.Any:
    given = {{name: value for name, value in more.items() if value is not None}}
    return _sdk.toolbox[service][operation](**needed, **given)
'''
_PLAIN = {"string": "_b.str", "integer": "_b.int", "number": "_b.float", "boolean": "_b.bool", "null": "None"}
_DEEPEST = 4


def module_text(services: Mapping[str, Sequence[Signature]], choices: Mapping[str, Iterable[str]]) -> str:
    """`choices` are the values of each enumeration, by its name."""
    parts = [_HEAD, *(_enumeration(name, values) for name, values in choices.items())]
    # The built-in ones go first, and so keep their names whatever is published.
    ordered = sorted(services, key=lambda service: (not is_built_in(service), service))
    attributes = _identifiers({service: service.rpartition("/")[2] for service in ordered})
    for service, attribute in attributes.items():
        methods = _identifiers({each.operation: each.operation for each in services[service]})
        body = [_method(service, methods[each.operation], each) for each in services[service]]
        parts.append(f"class _Service_{attribute}:\n" + ("\n".join(body) or "    pass\n"))
    members = "".join(f"    {attribute} = _Service_{attribute}()\n" for attribute in attributes.values())
    return "\n\n".join([*parts, f"class _Toolbox:\n{members}", "toolbox = _Toolbox()\n"])


def _enumeration(name: str, values: Iterable[str]) -> str:
    members = _identifiers({value: value for value in sorted(values)})
    lines = [f"    {member.upper()} = {value!r}\n" for value, member in members.items()]
    return f"class {name}(_enum.StrEnum):\n" + ("".join(lines) or "    pass\n")


def _method(service: str, name: str, signature: Signature) -> str:
    schemas, required = signature.parameters.get("properties", {}), signature.parameters.get("required", ())
    names = _identifiers({argument: argument for argument in schemas})
    parameters = []
    for argument, own in names.items():
        kinds = [*_kinds(schemas[argument], 0), *["None"] * (argument not in required)]
        parameters.append(f"        {own}: {_union(kinds)}{'' if argument in required else ' = None'},\n")
    needed, more = (
        ", ".join(
            f"{argument!r}: {own}" for argument, own in names.items() if (argument in required) == which
        )
        for which in (True, False)
    )
    description = textwrap.shorten(signature.description, 500, placeholder="…")
    return (
        f"    def {name}(\n        self,\n{'        *,' + chr(10) if parameters else ''}{''.join(parameters)}"
        f"    ) -> _t.Any:\n        {description!r}\n"
        f"        return _call({service!r}, {signature.operation!r}, {{{needed}}}, {{{more}}})\n"
    )


def _kinds(schema: Any, depth: int) -> Iterator[str]:
    if not isinstance(schema, dict) or depth > _DEEPEST:
        yield "_t.Any"
    elif isinstance(options := schema.get("anyOf") or schema.get("oneOf"), list):
        yield from (kind for option in options for kind in _kinds(option, depth + 1))
    elif (
        isinstance(values := schema.get("enum"), list) and values and all(isinstance(v, str) for v in values)
    ):
        yield f"_t.Literal[{', '.join(map(repr, values))}]"
    elif isinstance(kinds := schema.get("type"), list):
        yield from (kind for each in kinds for kind in _kinds(schema | {"type": str(each)}, depth))
    elif kinds == "array":
        yield f"_abc.Sequence[{_union(_kinds(schema.get('items'), depth + 1))}]"
    else:
        yield "_abc.Mapping[_b.str, _t.Any]" if kinds == "object" else _PLAIN.get(str(kinds), "_t.Any")


def _union(kinds: Iterable[str]) -> str:
    return " | ".join(dict.fromkeys(kinds)) or "_t.Any"


def _identifiers(words: Mapping[str, str]) -> dict[str, str]:
    """For each key, its word in snake case: legal, public, and distinct also in capitals."""
    found: dict[str, str] = {}
    taken = {"SELF"}
    for key, word in words.items():
        spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", word).upper().lower()
        letters = (c if f"a{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", spaced))
        stem = re.sub("_+", "_", "".join(letters)).strip("_") or "unnamed"
        name = stem = stem + "_" if keyword.iskeyword(stem) else stem if stem.isidentifier() else f"n{stem}"
        number = 1
        while name.upper() in taken:
            name = f"{stem}_{(number := number + 1)}"
        taken.add(name.upper())
        found[key] = name
    return found
