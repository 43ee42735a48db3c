"""`wakeful approve`."""

import sys
from typing import Annotated

import typer

from wakeful.cli import session
from wakeful.cli.events import ask, exactly
from wakeful.cli.output import AsJson, echo, print_json, print_result, warn
from wakeful.cli.using.chat import answer, answer_if_waiting


def approve(
    approval: Annotated[str | None, typer.Argument(help="Without it, all that wait are shown.")] = None,
    refuse: Annotated[bool, typer.Option("--refuse", help="Refuse the call.")] = False,
    reason: Annotated[str | None, typer.Option(help="Why you refuse. The agent is given this.")] = None,
    as_json: AsJson = False,
) -> None:
    """Approve or refuse a call that waits for you. In a terminal, go through all: Ctrl-D skips one."""
    if approval is None and (refuse or reason):
        raise typer.BadParameter("Name the approval to answer.", param_hint="APPROVAL")
    if reason and not refuse:
        raise typer.BadParameter("A reason goes with --refuse.", param_hint="--reason")
    client = session.client()
    if approval is not None:
        decided = answer(client, approval, not refuse, reason)
        return print_result(as_json, decided, "Refused." if refuse else "Approved.")

    waiting = list(client.items("/v1/approvals"))
    if as_json:
        return print_json({"items": waiting})
    if not waiting:
        warn("Nothing waits for you.")
    for call in waiting:
        echo(f"{call['id']}  {call['agent']}, until {call['lapses_at']}")
        if not sys.stdin.isatty():
            echo(f"{call['tool']} {exactly(call['arguments'])}")
        elif given := ask(call["tool"], call["arguments"]):
            answer_if_waiting(client, call["id"], *given)
        else:
            warn("It still waits.")
    return None
