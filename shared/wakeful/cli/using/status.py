"""`wakeful status`."""

import typer

from wakeful.cli import session
from wakeful.cli.output import AsJson, echo, print_json
from wakeful.remedies import read_remedy


def status(as_json: AsJson = False) -> None:
    """List all that needs you. Exits with 1 if there is any."""
    found = list(session.client().items("/v1/status"))
    if as_json:
        print_json({"items": found})
    elif not found:
        echo("Nothing needs you.")
    else:
        for concern in found:
            heading = "  ".join(filter(None, [concern["kind"].replace("_", " "), concern["agent"]]))
            lines = [" ".join(concern["text"].split()), str(read_remedy(concern) or ""), concern["link"]]
            echo("\n  ".join(filter(None, [heading, *lines])))
    raise typer.Exit(bool(found))
