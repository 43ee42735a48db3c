"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Id = Annotated[str, typer.Argument(metavar="ID", help="@publisher/slug")]
Handle = Annotated[str, typer.Argument(metavar="HANDLE")]
Folder = Annotated[Path, typer.Argument(metavar="[DIR]", help="An agent, a service or a skill.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Agree without being asked.")]
Region = Annotated[str | None, typer.Option(help="Default: your AWS configuration's.")]
Profile = Annotated[str | None, typer.Option(help="An AWS profile.")]
WithFolders = Annotated[
    list[Path] | None,
    typer.Option("--with", metavar="DIR", help="A folder that stands in for a published tool."),
]
