"""`wakeful generate`."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from wakeful.atomic import save
from wakeful.cli.addresses import address_of
from wakeful.cli.connect.targets import Deployment, ThisMachine
from wakeful.cli.output import AsJson, print_result
from wakeful.errors import Refused
from wakeful.registry.installing.programs import is_built_in
from wakeful.sdk.calls import toolbox
from wakeful.sdk.current import backends
from wakeful.sdk.generated import MARK, module_text
from wakeful.sdk.login import LOCAL, deployment
from wakeful.sdk.providers import attio_objects, slack_channels


def _repos() -> Iterator[str]:
    page = 1
    while page:
        listed = toolbox.github.list_repos(page=page)
        yield from (repo["full_name"] for repo in listed["repos"])
        page = listed.get("next_page")


ENUMERATIONS: dict[str, tuple[str, Callable[[], Iterable[str]]]] = {
    "attio": ("AttioObject", attio_objects),
    "github": ("GitHubRepo", _repos),
    "slack": ("SlackChannel", lambda: (f"#{name}" for name in slack_channels())),
}


def generate(
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False)] = Path("wakeful_generated.py"),
    more: Annotated[
        list[str] | None,
        typer.Option("--service", metavar="@PUBLISHER/SLUG", help="Another published service."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a typed module of the services that you have connected or published, with their channels,
    objects and repositories. Like the SDK, it asks the deployment only if WAKEFUL_URL is set.
    """
    if output.exists() and MARK.encode() not in output.read_bytes()[:200]:
        raise Refused(f"{output} was not written by this command. Choose another file with --output.")
    backend = backends.current()
    wanted = dict.fromkeys(["web", *_own_services(), *map(address_of, more or ())])
    services = {service: backend.signatures(service) for service in wanted}
    choices = {name: list(values()) for service, (name, values) in ENUMERATIONS.items() if service in wanted}
    output.parent.mkdir(parents=True, exist_ok=True)
    save(output, module_text(services, choices).encode())
    written = {"file": str(output), "services": list(services), "choices": choices}
    print_result(as_json, written, f"Wrote {output}, with {', '.join([*services, *choices])}.")


def _own_services() -> Iterator[str]:
    client = deployment()
    is_remote = client and (os.environ.get("WAKEFUL_URL") or LOCAL) != LOCAL
    target = Deployment(client) if client and is_remote else ThisMachine(client, None)
    connected = (status.name for status in target.statuses() if status.status == "connected")
    yield from (name for name in connected if client or is_built_in(name))
    creations = client.items("/v1/creations") if client else ()
    yield from (made["id"] for made in creations if made["kind"] == "service" and made["version"])
