"""`wakeful sandbox`."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

import typer

from wakeful.cli.output import AsJson, print_result, warn
from wakeful.ports.sandbox import Progress

app = typer.Typer(no_args_is_help=True)


@contextmanager
def building() -> Iterator[Progress]:
    """A `progress` for `Sandbox.prepare`. It shows nothing unless something is built."""
    with ExitStack() as shown:

        def progress(step: str) -> None:
            shown.close()
            if sys.stderr.isatty():
                from rich.console import Console

                shown.enter_context(Console(stderr=True).status(step))
            else:
                warn(step)

        yield progress


@app.command()
def prepare(
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Discard what was built before.")] = False,
    as_json: AsJson = False,
) -> None:
    """Build the sandboxes now, so that no agent waits for that later."""
    from wakeful.sandbox.build import build, engines_folder, native_target

    folder = engines_folder(native_target())
    if rebuild and folder.parent.exists():
        shutil.rmtree(folder.parent)
    with building() as progress:
        build(folder, "bash", progress)
    print_result(as_json, {"folder": str(folder)}, f"bash, Python and JavaScript are ready, in {folder}")
