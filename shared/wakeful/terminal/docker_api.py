"""Finds a Docker or Podman service, and turns its errors into Wakeful's."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from docker import APIClient
from docker.context import ContextAPI
from docker.errors import APIError, DockerException
from docker.errors import NotFound as DockerNotFound
from docker.utils import kwargs_from_env

from wakeful.errors import NotFound, Refused, Unavailable


class NoService(Unavailable):
    """Neither Docker nor Podman answers."""


def connect() -> APIClient:
    tried = []
    for address in _addresses():
        try:
            return APIClient(address, version="auto", timeout=120, tls=kwargs_from_env().get("tls", False))
        except (DockerException, OSError) as error:
            tried.append(f"{address} (permission denied)" if "PermissionError" in str(error) else address)
    raise NoService(
        f"Neither Docker nor Podman answers at {', '.join(tried)}. Start Docker, or run "
        "`podman system service --time 0`, or set DOCKER_HOST to where one listens."
    )


def _addresses() -> list[str]:
    """If the user named an address, no other is tried, so no container starts on an unexpected service."""
    if named := os.environ.get("DOCKER_HOST") or os.environ.get("CONTAINER_HOST"):
        return [named]
    addresses = []
    with suppress(Exception):  # The library raises a bare Exception for a damaged context.
        if context := ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT")):
            addresses.append(str(context.Host).replace("http+unix://", "unix://"))
    sockets = [
        Path("/var/run/docker.sock"),
        Path(os.environ.get("XDG_RUNTIME_DIR", "/run"), "podman/podman.sock"),
        Path("/run/podman/podman.sock"),
        Path(tempfile.gettempdir(), "podman/podman-machine-default-api.sock"),
    ]
    return list(dict.fromkeys([*addresses, *(f"unix://{socket}" for socket in sockets)]))


@contextmanager
def docker_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise Refused(f"Could not {doing}: {error.explanation or error}") from None
    except DockerException as error:
        raise Refused(f"Could not {doing}: {error}") from None
    except OSError as error:
        raise Unavailable(f"Could not {doing}: {error}") from None


def ensure_image(api: APIClient, image: str, *, pull: bool) -> None:
    with docker_errors(f"get the image {image}"):
        with suppress(DockerNotFound):
            api.inspect_image(image)  # type: ignore[no-untyped-call]
            return
        if not pull:
            raise NotFound(f"The image {image} is not on this machine, and pulling is switched off.")
        for report in api.pull(image, stream=True, decode=True):
            if "error" in report:
                raise Refused(f"Could not get the image {image}: {report['error']}")
