"""What commands print: data on standard output, everything else on standard error."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from models, payloads and publishers must not be able to steer the terminal."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def echo(text: str = "", end: str = "\n") -> None:
    print(printable(text), end=end, flush=True)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_json(data: Any) -> None:
    print(json.dumps(data), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    cells = [["" if cell is None else " ".join(str(cell).split()) for cell in row] for row in rows]
    if not cells:
        warn(empty)
        return
    lines = [[heading.upper() for heading in headings], *cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def print_result(as_json: bool, data: Any, text: str) -> None:
    """Prints `data` under --json, and otherwise `text`."""
    print_json(data) if as_json else echo(text)


def print_items(
    as_json: bool, items: list[Any], headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str
) -> None:
    """Prints `items` under --json, and otherwise the table of `rows`."""
    print_json({"items": items}) if as_json else print_table(headings, rows, empty)
