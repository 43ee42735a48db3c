"""Anthropic refuses a tool with an argument named like `$filter`, so Claude is shown an alias for it."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any
from zlib import crc32

from wakeful.ports.model import ToolSpec

_LEGAL = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_MAPS_OF_SCHEMAS = ("$defs", "definitions", "patternProperties", "dependentSchemas")
_VALUES = ("const", "enum", "default", "examples")


def with_aliases(tool: ToolSpec) -> ToolSpec:
    parameters, real_names = _aliased(json.dumps(tool.parameters))
    return replace(tool, parameters=parameters) if real_names else tool


def with_real_names(arguments: str, tool: ToolSpec) -> str:
    """The arguments of a call to `tool`, which may be broken JSON, with each alias put back."""
    for alias, name in _aliased(json.dumps(tool.parameters))[1].items():
        arguments = arguments.replace(f'"{alias}"', json.dumps(name))
    return arguments


@lru_cache(maxsize=1024)
def _aliased(schema: str) -> tuple[dict[str, Any], Mapping[str, str]]:
    """The schema with aliases, and the real name of each alias."""
    real_names: dict[str, str] = {}

    def alias_of(name: Any) -> Any:
        if not isinstance(name, str) or _LEGAL.fullmatch(name):
            return name
        # The checksum keeps an alias apart from other names, and from any value that a call holds.
        alias = f"{re.sub(r'[^A-Za-z0-9_.-]', '', name)[:55]}_{crc32(json.dumps(name).encode()):08x}"
        real_names[alias] = name
        return alias

    def walk(node: Any, keyword: str = "") -> Any:
        if keyword in _VALUES or not isinstance(node, dict | list):
            return node
        if isinstance(node, list):
            return [alias_of(item) if keyword == "required" else walk(item) for item in node]
        if keyword == "properties":
            return {alias_of(name): walk(value) for name, value in node.items()}
        return {key: walk(value, "" if keyword in _MAPS_OF_SCHEMAS else key) for key, value in node.items()}

    return walk(json.loads(schema)), real_names
