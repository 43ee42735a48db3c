"""Reads a task folder: Terminal-Bench's first layout (task.yaml), or Harbor's (task.toml)."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from wakeful.errors import Invalid, NotFound
from wakeful.manifest.reading.text import decode, explain
from wakeful.manifest.reading.yaml_text import parse_yaml
from wakeful.ports.data import Data
from wakeful.terminal.bench.compose import apply_compose, expand_variables
from wakeful.terminal.bench.task import Build, Task, Tests, Unsupported
from wakeful.terminal.container import ContainerSpec

_MARKERS = ("task.toml", "task.yaml")
_DEPTH = 3
# Comments that mark a benchmark's text for those who clean training data. They are not for the agent.
_CANARY = re.compile(r"\A(?:\s*(?:<!--|#)[^\n]*canary[^\n]*\n)+", re.IGNORECASE)


class _TaskYaml(Data):
    instruction: str = Field(min_length=1)
    parser_name: str = "pytest"
    max_agent_timeout_sec: float = Field(360, gt=0)
    max_test_timeout_sec: float = Field(60, gt=0)
    run_tests_in_same_shell: bool = False


class _Phase(Data):
    timeout_sec: float | None = Field(None, gt=0)
    user: str | int | None = None
    env: dict[str, str] = {}
    network_mode: str | None = None
    environment_mode: str | None = None
    environment: Any = None


class _Environment(Data):
    build_timeout_sec: float = Field(600, gt=0)
    docker_image: str = ""
    os: str = "linux"
    cpus: float | None = None
    memory_mb: int | None = None
    memory: str | None = Field(None, pattern=r"(?i)^\d+(\.\d+)?[GM]$")
    env: dict[str, str] = {}
    workdir: str | None = None
    allow_internet: bool = True
    network_mode: str = "public"
    gpus: int | None = None
    tpu: Any = None
    mcp_servers: Any = None
    healthcheck: Any = None


class _TaskToml(Data):
    agent: _Phase = _Phase()
    verifier: _Phase = _Phase()
    environment: _Environment = _Environment()
    steps: Any = None


def find_tasks(dataset: Path) -> dict[str, Path]:
    """Task folders by id, in order. The dataset may itself be one."""

    def beneath(folder: Path, depth: int) -> list[Path]:
        if any((folder / marker).is_file() for marker in _MARKERS):
            return [folder]
        inner = sorted(each for each in folder.iterdir() if each.is_dir() and not each.name.startswith("."))
        return [task for each in inner for task in beneath(each, depth - 1)] if depth else []

    if not dataset.is_dir():
        raise NotFound(
            f"{dataset} is not a folder. Give --dataset a folder of tasks that you have downloaded."
        )
    folders = beneath(dataset.resolve(), _DEPTH)
    if not folders:
        raise NotFound(f"No folder in {dataset} has a task.yaml or a task.toml.")
    if len({folder.name for folder in folders}) == len(folders):
        return {folder.name: folder for folder in folders}
    return {folder.relative_to(dataset.resolve()).as_posix(): folder for folder in folders}


def read_task(task_id: str, folder: Path) -> Task:
    try:
        task = (
            _read_task_toml(task_id, folder)
            if (folder / "task.toml").is_file()
            else _read_task_yaml(task_id, folder)
        )
    except ValidationError as error:
        raise Invalid(f"Its settings are invalid. {explain(error, '')}") from None
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"task.toml: {error}") from None
    except ValueError as error:
        raise Invalid(f"Its settings are invalid. {error}") from None
    if task.build:
        _required(task.build.context / task.build.dockerfile)
    return task


def _read_task_yaml(task_id: str, folder: Path) -> Task:
    written = _TaskYaml.model_validate(parse_yaml(_text(folder / "task.yaml"), "task.yaml"))
    if written.parser_name != "pytest":
        raise Unsupported(f"Its results need the parser {written.parser_name}, and only pytest's are read.")
    spec = ContainerSpec("", environment={"TEST_DIR": "/tests"})
    build: Build | None = Build(folder)
    if (compose := folder / "docker-compose.yaml").is_file():
        variables = {
            "T_BENCH_TEST_DIR": "/tests",
            "T_BENCH_CONTAINER_LOGS_PATH": "/logs",
            "T_BENCH_CONTAINER_AGENT_LOGS_PATH": "/agent-logs",
        }
        spec, build = apply_compose(compose, replace(spec, command=None), build, variables)
    files = {"/tests": folder / "tests"} if (folder / "tests").is_dir() else {}
    tests = Tests(
        {**files, "/tests/run-tests.sh": _required(folder / "run-tests.sh")},
        "bash /tests/run-tests.sh",
        "pytest",
        written.max_test_timeout_sec,
        user="0",
        same_shell=written.run_tests_in_same_shell,
    )
    return Task(task_id, written.instruction, spec, build, tests, written.max_agent_timeout_sec)


def _read_task_toml(task_id: str, folder: Path) -> Task:
    written = _TaskToml.model_validate(tomllib.loads(_text(folder / "task.toml")))
    agent, verifier, environment = written.agent, written.verifier, written.environment
    modes = {environment.network_mode, agent.network_mode, verifier.network_mode} - {None}
    needs = {
        "several steps": written.steps,
        "Windows": environment.os != "linux",
        "an accelerator": environment.gpus or environment.tpu,
        "MCP servers": environment.mcp_servers,
        "a health check": environment.healthcheck,
        "a container for its tests": verifier.environment or verifier.environment_mode == "separate",
        "network rules other than on and off": len(modes) > 1 or "allowlist" in modes,
    }
    if lacking := [name for name, needed in needs.items() if needed]:
        raise Unsupported(f"It needs {' and '.join(lacking)}.")

    legacy_mb = environment.memory and int(
        float(environment.memory[:-1]) * (1024 if environment.memory[-1] in "Gg" else 1)
    )
    spec = ContainerSpec(
        environment.docker_image,
        environment=_expanded(environment.env),
        workdir=environment.workdir,
        network=None if environment.allow_internet and environment.network_mode == "public" else "none",
        cpus=environment.cpus,
        memory_mb=environment.memory_mb or legacy_mb or None,
    )
    build = (
        None
        if environment.docker_image
        else Build(folder / "environment", timeout=environment.build_timeout_sec)
    )
    if (compose := folder / "environment/docker-compose.yaml").is_file():
        spec, build = apply_compose(compose, spec, build, {"CONTEXT_DIR": "."})
    tests = Tests(
        {"/tests": _required(folder / "tests/test.sh").parent},
        "/tests/test.sh",
        "reward",
        verifier.timeout_sec or 600,
        user=None if verifier.user is None else str(verifier.user),
        environment=_expanded(verifier.env),
    )
    instruction = _CANARY.sub("", _text(folder / "instruction.md")).strip()
    user = None if agent.user is None else str(agent.user)
    return Task(task_id, instruction, spec, build, tests, agent.timeout_sec or 0, user)


def _expanded(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: expand_variables(value, {}) if value.startswith("${") else value
        for name, value in variables.items()
    }


def _required(path: Path) -> Path:
    if not path.is_file():
        raise Invalid(f"{path} is missing.")
    return path


def _text(path: Path) -> str:
    return decode(_required(path).read_bytes(), path.name)
