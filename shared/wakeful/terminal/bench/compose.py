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
from wakeful.terminal.container import ContainerSpec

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


def expand_variables(text: str, variables: Mapping[str, str]) -> str:
    """Never reads this computer's environment, because a downloaded task must not get the user's keys."""

    def value(found: re.Match[str]) -> str:
        if found[0] == "$$":
            return "$"
        if (given := variables.get(found[1], found[2])) is None:
            raise Unsupported(f"It needs the variable {found[1]} from this computer.")
        return given

    return _VARIABLE.sub(value, text)


def apply_compose(
    path: Path, spec: ContainerSpec, build: Build | None, variables: Mapping[str, str]
) -> tuple[ContainerSpec, Build | None]:
    written = parse_yaml(decode(path.read_bytes(), path.name), path.name)
    services = _Compose.model_validate(written).services
    if len(services) != 1:
        raise Unsupported(f"It needs {len(services)} containers, and only one is run.")
    [service] = services.values()
    needs = set(service.model_extra or ()) - _HARMLESS
    # Every task.yaml task has two volumes that only export logs, so those are allowed.
    if any("LOGS_PATH}" not in str(volume) for volume in service.volumes):
        needs.add("volumes")
    if service.network_mode not in (None, "none", "bridge"):
        needs.add("network_mode")
    if needs:
        raise Unsupported(f"Its {path.name} asks for {', '.join(sorted(needs))}.")

    def words(line: list[str] | str) -> list[str]:
        if isinstance(line, str):
            return shlex.split(expand_variables(line, variables))
        return [expand_variables(word, variables) for word in line]

    def pairs(given: Pairs) -> dict[str, str]:
        items = given.items() if isinstance(given, dict) else (each.partition("=")[::2] for each in given)
        return {name: expand_variables(_as_text(value), variables) for name, value in items}

    if service.build is not None:
        how = _Build(context=service.build) if isinstance(service.build, str) else service.build
        context = path.parent / expand_variables(how.context, variables)
        build = replace(
            build or Build(context),
            context=context,
            dockerfile=how.dockerfile,
            arguments=pairs(how.args),
            target=how.target,
        )
    elif service.image:
        spec, build = replace(spec, image=expand_variables(service.image, variables)), None
    return replace(
        spec,
        entrypoint=None if service.entrypoint is None else words(service.entrypoint),
        command=spec.command if service.command is None else words(service.command),
        environment={**spec.environment, **pairs(service.environment)},
        workdir=service.working_dir or spec.workdir,
        user=None if service.user is None else str(service.user),
        hostname=service.hostname,
        network=service.network_mode or spec.network,
    ), build


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
