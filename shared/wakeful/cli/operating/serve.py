"""`wakeful serve`."""

from pathlib import Path
from typing import Annotated

import typer

from wakeful.cli.output import echo

DEFAULT_PORT = 8420


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = DEFAULT_PORT,
    data: Annotated[Path | None, typer.Option(file_okay=False, help="Where its state is kept.")] = None,
    jobs: Annotated[Path | None, typer.Option(metavar="FILE", help="A Python file of jobs to run.")] = None,
) -> None:
    """Run the whole platform on 127.0.0.1, on SQLite."""
    from wakeful.cli.operating.jobs import serve_jobs
    from wakeful.cli.server import listen, serve_until_stopped
    from wakeful.console.app import create_console
    from wakeful.registry.people.accounts import ensure_owner, owner_of
    from wakeful.registry.people.tokens import sign_in_link
    from wakeful.runs.runtime import LocalRuntime
    from wakeful.wiring.embedded import machine_zone
    from wakeful.wiring.local import local_platform
    from wakeful.wiring.settings import user_folder

    listener, url = listen(port)
    platform = local_platform(data or user_folder("data") / "serve", own_url=url)
    settings = platform.settings
    made = ensure_owner(platform.store, settings.owner, settings.owner_token, machine_zone())
    platform, hints = serve_jobs(platform, jobs)
    app = create_console(platform)
    link = sign_in_link(platform.store, owner_of(platform.store), platform.public_url)
    with LocalRuntime(platform):
        echo(f"Wakeful is at {url}")
        if made:
            echo("The owner's token is shown only now. Sign in with:")
            echo(f"  wakeful login --url {url} --token {made}")
        for hint in hints:
            echo(hint)
        echo("Open the console with this link, which signs in once, in the next 15 minutes:")
        echo(f"  {link}")
        serve_until_stopped(app, listener)
