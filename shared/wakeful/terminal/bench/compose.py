"""The one container that a task's docker-compose.yaml describes."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from wakeful.manifest.reading.text import decode
from wakeful.manifest.reading.yaml_text import parse_yaml
from wakeful.ports.data import Data
from wakeful.terminal.bench.task import Build, Unsupported
from wakeful.terminal.container import Blueprint

_VARIABLE = re.compile(r"\$\$|\$\{(\w+)(?::?-([^}]*))?\}")
_HARMLESS = {"container_name", "tty", "stdin_open", "pull_policy", "restart", "expose", "ports", "labels"}

Pairs = dict[str, Any] | list[str]


class _Build(Data):
    context: str = "."
    dockerfile: str = "Dockerfile"
    args: Pairs = []
    target: str | None = None


class _Service(Data):
    model_config = ConfigDict(extra="allow")

    image: str = ""
    build: _Build | str | None = None
    entrypoint: list[str] | str | None = None
    command: list[str] | str | None = None
    environment: Pairs = []
    volumes: list[Any] = []
    working_dir: str | None = None
    user: str | int | None = None
    hostname: str | None = None
    network_mode: str | None = None


class _Compose(Data):
    services: dict[str, _Service]


def filled(text: str, variables: Mapping[str, str]) -> str:
    """Never from this computer's environment: a downloaded task must not be handed the user's keys."""

    def value(found: re.Match[str]) -> str:
        if found[0] == "$$":
            return "$"
        if (given := variables.get(found[1], found[2])) is None:
            raise Unsupported(f"It needs the variable {found[1]} from this computer.")
        return given

    return _VARIABLE.sub(value, text)


def apply_compose(
    path: Path, blueprint: Blueprint, build: Build | None, variables: Mapping[str, str]
) -> tuple[Blueprint, Build | None]:
    written = parse_yaml(decode(path.read_bytes(), path.name), path.name)
    services = _Compose.model_validate(written).services
    if len(services) != 1:
        raise Unsupported(f"It needs {len(services)} containers, and only one is run.")
    [service] = services.values()
    needs = set(service.model_extra or ()) - _HARMLESS
    # The two that every task.yaml task has only carry logs out.
    if any("LOGS_PATH}" not in str(volume) for volume in service.volumes):
        needs.add("volumes")
    if service.network_mode not in (None, "none", "bridge"):
        needs.add("network_mode")
    if needs:
        raise Unsupported(f"Its {path.name} asks for {', '.join(sorted(needs))}.")

    def words(line: list[str] | str) -> list[str]:
        if isinstance(line, str):
            return shlex.split(filled(line, variables))
        return [filled(word, variables) for word in line]

    def pairs(given: Pairs) -> dict[str, str]:
        items = given.items() if isinstance(given, dict) else (each.partition("=")[::2] for each in given)
        return {name: filled(_as_text(value), variables) for name, value in items}

    if service.build is not None:
        how = _Build(context=service.build) if isinstance(service.build, str) else service.build
        context = path.parent / filled(how.context, variables)
        build = replace(
            build or Build(context),
            context=context,
            dockerfile=how.dockerfile,
            arguments=pairs(how.args),
            target=how.target,
        )
    elif service.image:
        blueprint, build = replace(blueprint, image=filled(service.image, variables)), None
    return replace(
        blueprint,
        entrypoint=None if service.entrypoint is None else words(service.entrypoint),
        command=blueprint.command if service.command is None else words(service.command),
        environment={**blueprint.environment, **pairs(service.environment)},
        workdir=service.working_dir or blueprint.workdir,
        user=None if service.user is None else str(service.user),
        hostname=service.hostname,
        network=service.network_mode or blueprint.network,
    ), build


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
