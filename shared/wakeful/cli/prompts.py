"""Asking the person at the terminal, or reading what was piped in instead."""

import io
import sys

import typer

from wakeful.errors import Refused


def ask(what: str, hidden: bool = True, lines: bool = False) -> str:
    """Reads a value that must stay out of the shell's history and the process list. It may be empty.

    Piped input is one answer, or with `lines` one on each line. It may be saved in any usual encoding.
    """
    if sys.stdin.isatty():
        return str(typer.prompt(what, default="", show_default=False, hide_input=hidden, err=True)).strip()
    if not isinstance(sys.stdin, io.StringIO):
        from wakeful.manifest.reading.text import decode

        sys.stdin = io.StringIO(decode(sys.stdin.buffer.read(), "standard input"))
    return (sys.stdin.readline() if lines else sys.stdin.read()).strip()


def confirm(question: str, yes: bool) -> None:
    try:
        if yes or typer.confirm(question, err=True):
            return
    except typer.Abort:
        print(file=sys.stderr)
    raise Refused("Nothing was changed. To agree without being asked, add --yes.")
