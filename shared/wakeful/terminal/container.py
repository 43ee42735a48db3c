"""Finds, starts or makes a container, and installs tmux in it. Removes only a container that it made."""

import io
import tarfile
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from docker import APIClient
from docker.errors import APIError
from docker.errors import NotFound as DockerNotFound

from wakeful.background import in_background
from wakeful.errors import Refused, Unavailable
from wakeful.terminal.docker_api import docker_errors, ensure_image
from wakeful.terminal.machine import CommandResult, TimedOut

_MAX_OUTPUT_BYTES = 16 * 1024 * 1024

_INSTALL_TMUX = """
if command -v apt-get; then apt-get update; DEBIAN_FRONTEND=noninteractive apt-get install -y tmux
elif command -v apk; then apk add tmux
elif installer=$(command -v dnf || command -v microdnf || command -v yum); then "$installer" install -y tmux
else echo "The image has none of apt-get, apk, dnf, microdnf and yum."
fi
command -v tmux
"""


@dataclass(frozen=True)
class ContainerSpec:
    """The settings for a container that has to be made."""

    image: str
    entrypoint: Sequence[str] | None = None  # None keeps the image's.
    command: Sequence[str] | None = ("sh", "-c", "sleep infinity")
    environment: Mapping[str, str] = field(default_factory=dict)
    workdir: str | None = None
    user: str | None = None
    hostname: str | None = None
    network: str | None = None
    cpus: float | None = None
    memory_mb: int | None = None


class Container:
    def __init__(self, api: APIClient, name: str, container_id: str, *, made_here: bool) -> None:
        self.name, self.made_here = name, made_here
        self.user: str | None = None  # Who runs commands, if not the container's own user.
        self._api, self._id = api, container_id

    def run(
        self,
        command: Sequence[str],
        timeout: float = 60,
        *,
        user: str | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> CommandResult:
        """The API cannot end a command, so a command that times out continues until its container stops."""
        chunks: deque[bytes] = deque()
        execute = docker_errors(f"run a command in the container {self.name}")(self._execute)
        status = in_background(execute, command, user or self.user, environment or {}, chunks)

        def output() -> str:
            return b"".join(chunks.copy()).decode(errors="replace")

        try:
            return CommandResult(status.result(timeout), output())
        except TimeoutError:
            raise TimedOut(timeout, output()) from None

    def put(self, files: Mapping[str, Path]) -> None:
        """Copies files and folders in. The keys are where they go."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for target, source in files.items():
                tar.add(source, target.lstrip("/"), filter=_as_root)
        with docker_errors(f"copy files into the container {self.name}"):
            self._api.put_archive(self._id, "/", archive.getvalue())

    def ensure_tmux(self, timeout: float) -> None:
        if self.run(["sh", "-c", "command -v tmux"]).status == 0:
            return
        try:
            installing = self.run(["sh", "-c", _INSTALL_TMUX], timeout, user="0")
        except TimedOut:
            raise Unavailable(
                f"tmux was not installed in {self.name} within {timeout:g} seconds. Allow more with "
                "install_timeout (--install-timeout), or use an image that has tmux."
            ) from None
        if installing.status:
            said = " ".join(installing.output.strip().splitlines()[-3:])
            raise Refused(f"tmux could not be installed in {self.name}. Use an image that has it. {said}")

    def release(self) -> None:
        if self.made_here:
            # Removed by id, because another container may have the name by now.
            with docker_errors(f"remove the container {self.name}"), suppress(DockerNotFound):
                with suppress(APIError):
                    self._api.kill(self._id)  # Podman's forced removal would first wait ten seconds.
                self._api.remove_container(self._id, v=True, force=True)

    def _execute(
        self, command: Sequence[str], user: str | None, environment: Mapping[str, str], chunks: deque[bytes]
    ) -> int:
        made = self._api.exec_create(self._id, list(command), user=user or "", environment=dict(environment))
        size = 0
        for chunk in self._api.exec_start(made["Id"], stream=True):
            chunks.append(chunk)
            size += len(chunk)
            while size > _MAX_OUTPUT_BYTES:
                size -= len(chunks.popleft())
        while (state := self._api.exec_inspect(made["Id"]))["Running"]:
            time.sleep(0.02)  # The output can end a moment before the exit status is known.
        return int(state["ExitCode"])


def open_container(api: APIClient, name: str, spec: ContainerSpec, *, pull: bool) -> Container:
    with docker_errors(f"start the container {name}"):
        made = None if _find(api, name) else _create(api, name, spec, pull)
        found = _find(api, name)
        if not found:
            raise Unavailable(f"The container {name} was removed while it was being started.")
        container = Container(api, name, found[0], made_here=found[0] == made)
        try:
            if found[1] == "paused":
                api.unpause(found[0])
            elif found[1] != "running":
                api.start(found[0])
        except BaseException:
            container.release()
            raise
        return container


def _as_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    return entry


def _find(api: APIClient, name: str) -> tuple[str, str] | None:
    """The container's id and state, if it exists."""
    try:
        found = api.inspect_container(name)
    except DockerNotFound:
        return None
    # The API also answers for a container whose id merely starts with the name.
    return (found["Id"], found["State"]["Status"]) if found["Name"].lstrip("/") == name else None


def _create(api: APIClient, name: str, spec: ContainerSpec, pull: bool) -> str | None:
    ensure_image(api, spec.image, pull=pull)
    cpus = spec.cpus and min(spec.cpus, api.info()["NCPU"])
    limits = api.create_host_config(
        network_mode=spec.network or "bridge",
        nano_cpus=int(cpus * 1e9) if cpus else None,
        mem_limit=f"{spec.memory_mb}m" if spec.memory_mb else None,
    )
    try:
        made = api.create_container(
            spec.image,
            name=name,
            entrypoint=None if spec.entrypoint is None else list(spec.entrypoint),
            command=None if spec.command is None else list(spec.command),
            environment=dict(spec.environment),
            working_dir=spec.workdir,
            user=spec.user,
            hostname=spec.hostname,
            labels={"wakeful": "terminal"},
            host_config=limits,
            detach=True,
            tty=True,
            stdin_open=True,
        )
    except APIError:
        if _find(api, name):
            return None  # Another agent made the container first, and that agent will remove it.
        raise
    return str(made["Id"])
