"""`wakeful runs`."""

import json
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from wakeful.cli import session
from wakeful.cli.events import brief, show
from wakeful.cli.output import AsJson, echo, print_items, print_json, print_result, warn
from wakeful.sdk.client import path
from wakeful.store.programs import PROGRAMS

app = typer.Typer(rich_markup_mode=None)
RunId = Annotated[str, typer.Argument(metavar="RUN")]


@app.callback(invoke_without_command=True)
def _latest(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_runs(as_json=as_json)


@app.command("list")
def list_runs(
    install: Annotated[str | None, typer.Argument(help="An install's id, or its agent's address.")] = None,
    trigger: Annotated[str | None, typer.Option(help="Only the wakes of this trigger.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    as_json: AsJson = False,
) -> None:
    """The latest runs, newest first."""
    if trigger and not install:
        raise typer.BadParameter("Name the install that the trigger belongs to.", param_hint="--trigger")
    client = session.client()
    route = path("installs", session.install_id(client, install), "runs") if install else path("runs")
    runs = list(islice(client.items(route, trigger=trigger, limit=min(limit, 200)), limit))
    rows = ([r["id"], r["created_at"], r["agent"], _cause(r), _status(r), _gist(r)] for r in runs)
    print_items(
        as_json, runs, ["run", "when", "agent", "trigger", "status", "reply"], rows, "There are no runs yet."
    )


@app.command("show")
def show_run(run_id: RunId, as_json: AsJson = False) -> None:
    """A run's record, and each of its steps."""
    record = _record(run_id)
    if as_json:
        return print_json(record)
    usage = record["usage"]
    cost = "price unknown" if usage["unpriced"] else f"${usage['usd']:.4f}"
    tokens = f"{'about ' * usage['estimated']}{usage['total_tokens']:,}"
    facts = {
        "run": f"{record['id']} ({_status(record)})",
        "agent": f"{record['agent']}, release {record['release']}",
        "woken by": f"{_cause(record)} at {record['created_at']}",
        "model": record["model"],
        "grants": ", ".join(record["grants"]) or "none",
        "used": f"{tokens} tokens, {usage['turns']} model calls, "
        f"{usage['tool_calls']} tool calls, {usage['seconds']:.1f} s, {cost}",
        "conversation": record["conversation_id"],
    }
    echo("".join(f"{name:14}{value}\n" for name, value in facts.items()))
    show(record["events"], as_json=False, aside=echo)
    return None


@app.command()
def follow(run_id: RunId, as_json: AsJson = False) -> None:
    """Show a run as it goes, to its end."""
    end = show(session.client().events(run_id), as_json)
    raise typer.Exit(end.get("status") != "success")


@app.command()
def export(
    run_id: RunId,
    as_test: Annotated[bool, typer.Option("--as-test", help="As a test for `wakeful test`.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", dir_okay=False)] = None,
    as_json: AsJson = False,
) -> None:
    """A run and its whole log, as JSON."""
    if as_test:
        record = session.client().call("GET", path("runs", run_id, "test"))
        warn("The test holds what the run read, which may be private. Look through it before you share it.")
    else:
        record = _record(run_id)
    text = json.dumps(record, indent=None if as_json else 2) + "\n"
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text)
    else:
        echo(text, end="")


@app.command()
def cancel(run_id: RunId, as_json: AsJson = False) -> None:
    """Stop a run."""
    run = session.client().call("POST", path("runs", run_id, "cancel"))
    print_result(as_json, run, f"{run['id']}: {run['status']}")


@app.command()
def retry(run_id: RunId, as_json: AsJson = False) -> None:
    """Resume a run that did not succeed, with its deliveries and fresh budgets."""
    run = session.client().call("POST", path("runs", run_id, "retry"))
    print_result(as_json, run, f"{run['id']}: {run['status']}")


def _record(run_id: str) -> dict[str, Any]:
    client = session.client()
    run = client.call("GET", path("runs", run_id))
    return {**run, "events": list(client.items(path("runs", run_id, "log")))}


def _cause(run: dict[str, Any]) -> str:
    if run["parent"]:
        return f"part of {run['parent']}"
    return run["trigger"] or ("program" if run["install"].startswith(PROGRAMS) else "chat")


def _status(run: dict[str, Any]) -> str:
    return f"{run['status']}, dry run" if run.get("dry_run") else str(run["status"])


def _gist(run: dict[str, Any]) -> str:
    return brief(run["reply"] or run["error"] or "", 60)
