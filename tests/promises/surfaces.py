"""What others build on, read from the code as subjects and their facts.

A fact is `place:what`. One that begins with `!` is a demand on the caller, such as `!name:required`.
"""

import dataclasses
import inspect
import json
import pkgutil
import tempfile
from importlib import import_module
from pathlib import Path
from typing import get_args
from unittest.mock import patch

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

import wakeful.store
from tests.promises.output import output
from wakeful.api.app import create_app
from wakeful.cli.app import COMMANDS, load
from wakeful.store.record import BaseRecord
from wakeful.wiring.local import local_platform
from wakeful.wiring.settings import Config

MODULES = ("wakeful.sdk", "wakeful.terminal", "wakeful.observe", "wakeful.plugins")
UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems")


def _word(value):
    return "".join(str(value).split())


def _default(place, value, path=""):
    """An object's default is given key by key, so that the object may gain a field."""
    value = to_jsonable_python(value, fallback=lambda other: type(other).__name__)
    if isinstance(value, dict) and value:
        return {fact for key, inner in value.items() for fact in _default(place, inner, f"{path}.{key}")}
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    text = json.dumps(value, separators=(",", ":")).replace(" ", "\\u0020")
    return {f"{place}:default{path}={text}"}


def _with_made_defaults():
    """Has JSON Schemas show what a `default_factory` makes, which pydantic leaves out."""

    def default_of(_, schema):
        return schema["default_factory"]() if "default_factory" in schema else schema.get("default")

    return patch.object(GenerateJsonSchema, "get_default_value", default_of)


def _accepted(schema, place, definitions, above=()):
    """What a JSON Schema takes and demands. The names of classes do not count."""
    if reference := schema.get("$ref"):
        if reference not in above:
            named = definitions[reference.rpartition("/")[2]]
            yield from _accepted(named, place, definitions, (*above, reference))
        return
    for option in (options := schema.get("anyOf") or schema.get("oneOf") or []):
        tag = schema.get("discriminator", {})
        named = [f"<{k}>" for k, to in tag.get("mapping", {}).items() if to == option.get("$ref")]
        yield from _accepted(option, place + "".join(named[:1]), definitions, above)
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    yield from (f"{place}:={_word(value)}" for value in values)
    if not options and not values:
        yield f"{place}:{schema.get('type', 'any')}"
    yield from (
        f"!{place}:{key}={_word(schema[key])}" for key in (*UPPER, *LOWER, "pattern") if key in schema
    )
    yield from (f"!{place}.{name}:required" for name in schema.get("required", []))
    for name, value in schema.get("properties", {}).items():
        if name not in schema.get("required", []):
            yield from _default(f"{place}.{name}", value.get("default"))
    inner = {f".{name}": value for name, value in schema.get("properties", {}).items()}
    inner |= {f"[{number}]": value for number, value in enumerate(schema.get("prefixItems", []))}
    for step, value in {**inner, "[]": schema.get("items"), "{}": schema.get("additionalProperties")}.items():
        if isinstance(value, dict):
            yield from _accepted(value, place + step, definitions, above)


def _given(schema, place, definitions, found):
    """What an answer holds. Each named shape is a subject of its own, since many routes share them."""
    if reference := schema.get("$ref"):
        name = reference.rpartition("/")[2]
        if f"shape {name}" not in found:
            found[f"shape {name}"] = facts = set()
            facts.update(_given(definitions[name], "", definitions, found))
        yield f"{place}:{name}"
        return
    options = schema.get("anyOf") or schema.get("oneOf") or []
    for option in options:
        if option.get("type") == "null":
            yield f"!{place}:null"  # The reader has to cope with it.
        else:
            yield from _given(option, place, definitions, found)
    if not options:
        yield f"{place}:{schema.get('type', 'any')}"
    yield from (f"{place}:={_word(value)}" for value in schema.get("enum", []))
    inner = {f".{name}": value for name, value in schema.get("properties", {}).items()}
    for step, value in {**inner, "[]": schema.get("items"), "{}": schema.get("additionalProperties")}.items():
        if isinstance(value, dict):
            yield from _given(value, place + step, definitions, found)


def of_openapi(document):
    found, definitions = {}, document.get("components", {}).get("schemas", {})
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            found[f"{method.upper()} {path}"] = facts = {"!:token"} if operation.get("security") else set()
            for parameter in operation.get("parameters", []):
                if parameter["in"] != "path":
                    name = parameter["name"].lower()
                    facts.update(_accepted(parameter["schema"], name, definitions))
                    if parameter.get("required"):
                        facts.add(f"!{name}:required")
                    else:
                        facts.update(_default(name, parameter["schema"].get("default")))
            body = operation.get("requestBody", {})
            facts.update(["!body:required"] * body.get("required", False))
            for content in body.get("content", {}).values():
                facts.update(_accepted(content["schema"], "body", definitions))
            for status, response in operation["responses"].items():
                if status != "422":
                    schema = response.get("content", {}).get("application/json", {}).get("schema", {})
                    facts.update(_given(schema, status, definitions, found))
    return found


def of_command(name, command):
    facts, position = set(), 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            names, position = [f"#{position + 1}"], position + 1
        else:
            names = [*parameter.opts, *parameter.secondary_opts]
        for place in names:
            facts.add(f"{place}:{'flag' if getattr(parameter, 'is_flag', False) else 'value'}")
            facts.update(f"{place}:={_word(choice)}" for choice in parameter.type_descriptor.choices or ())
            facts.update([f"{place}:many"] * (parameter.multiple or parameter.nargs == -1))
            facts.update({f"!{place}:required"} if parameter.required else _default(place, parameter.default))
    found = {name: facts}
    for word, inner in getattr(command, "commands", {}).items():
        found |= of_command(f"{name} {word}", inner)
    return found


def _signature(function):
    facts = {":async" if inspect.iscoroutinefunction(function) else ":sync"}
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(parameters, 1):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            facts.add(":*args" if parameter.kind == parameter.VAR_POSITIONAL else ":**kwargs")
            continue
        facts.update([f"{parameter.name}:#{position}"] * (parameter.kind != parameter.KEYWORD_ONLY))
        facts.update([f"{parameter.name}:keyword"] * (parameter.kind != parameter.POSITIONAL_ONLY))
        if parameter.default is parameter.empty:
            facts.add(f"!{parameter.name}:required")
        else:
            facts.update(_default(parameter.name, parameter.default))
    return facts


def of_object(name, value):
    if not inspect.isclass(value):
        members = {
            f":member={member.__name__}" for member in get_args(value)
        }  # Of a union, such as RunEvent.
        return {name: _signature(value) if inspect.isfunction(value) else members}
    found = {name: (facts := set())}
    package = value.__module__.partition(".")[0]
    ours = [base for base in value.__mro__ if base.__module__.partition(".")[0] == package]
    is_protocol = getattr(value, "_is_protocol", False)
    facts.update(f":is={base.__name__}" for base in ours[1:] if not base.__name__.startswith("_"))
    if issubclass(value, BaseModel):
        facts.update(f"{field}:field" for field in value.model_fields)
        with _with_made_defaults():
            schema = value.model_json_schema(mode="serialization")
        # Programs read these models and do not make them, so a new required field demands nothing.
        facts.update(fact for fact in _accepted(schema, "", schema.get("$defs", {})) if fact[0] != "!")
    elif dataclasses.is_dataclass(value):
        facts.update(f"{f.name}:field" for f in dataclasses.fields(value) if not f.name.startswith("_"))
        for made in (f for f in dataclasses.fields(value) if f.default_factory is not dataclasses.MISSING):
            facts.update(_default(made.name, made.default_factory()))
    for member in {member for base in ours for member in vars(base)} - {"model_config", "model_post_init"}:
        held = getattr(value, member, None)
        if member.startswith("_") and (member != "__init__" or is_protocol or not inspect.isfunction(held)):
            continue
        if inspect.isroutine(held) and callable(held):
            found[f"{name}.{member}"] = _signature(held)
            facts.update([f"!{member}:required"] * is_protocol)  # Each plug-in has to supply it.
        else:
            facts.add(f"{member}:field")
    return found


def record_types():
    for module in pkgutil.iter_modules(wakeful.store.__path__):
        import_module(f"wakeful.store.{module.name}")
    kinds, pending = set(), [BaseRecord]
    while pending:
        kinds.add(kind := pending.pop())
        pending += kind.__subclasses__()
    return [k for k in kinds if k.__module__.startswith("wakeful.") and hasattr(k, "key_format")]


def of_record(kind):
    with _with_made_defaults():
        schema = kind.model_json_schema()
    facts = {f":format={kind.format}", *_accepted(schema, "", schema.get("$defs", {}))}
    if "kind" in kind.__class_vars__:
        facts.add(f":kind={kind.kind}")
    facts.update(f":key={key}" for key in getattr(kind, "key_format", ()))
    return {f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}": facts}


def _merged(parts):
    return {subject: facts for part in parts for subject, facts in part.items()}


def http():
    with tempfile.TemporaryDirectory() as folder, _with_made_defaults():
        return of_openapi(create_app(local_platform(Path(folder), Config({}))).openapi())


def cli():
    return _merged(of_command(f"wakeful {name}", load(name)) for name in COMMANDS)


def python():
    modules = map(import_module, MODULES)
    return _merged(of_object(f"{m.__name__}.{n}", getattr(m, n)) for m in modules for n in m.__all__)


def records():
    return _merged(map(of_record, record_types()))


SURFACES = {"http": http, "cli": cli, "python": python, "records": records, "output": output}
