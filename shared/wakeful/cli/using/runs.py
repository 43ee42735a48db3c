"""`wakeful runs`."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from textwrap import indent
from typing import Annotated, Any, get_args

import typer

from wakeful.cli import session
from wakeful.cli.events import brief, exactly, show
from wakeful.cli.options import Yes
from wakeful.cli.output import AsJson, echo, print_items, print_json, print_result, warn
from wakeful.cli.prompts import confirm
from wakeful.sdk.client import path
from wakeful.store.programs import PROGRAMS
from wakeful.store.runs import Status

app = typer.Typer(rich_markup_mode=None)
RunId = Annotated[str, typer.Argument(metavar="RUN")]
Trigger = Annotated[str | None, typer.Option(help="Only the wakes of this trigger.")]
Statuses = Annotated[
    list[str] | None, typer.Option(help="Such as failed. Repeat it, or use commas, for more.")
]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="A date, an ISO time, or an age: 12h, 7d.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Only runs from before this.")]
Search = Annotated[str | None, typer.Option(metavar="TEXT", help="In what woke it, its reply or its error.")]
STATUSES = [name for group in get_args(Status) for name in get_args(group)]
RETRY_BATCH = 50  # The most that the API takes in a request.
SHOWN_CHARACTERS = 1500
PREVIEWED_RUNS = 10
_HEADINGS = ["run", "when", "agent", "trigger", "status", "reply"]


@app.callback(invoke_without_command=True)
def _latest(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_runs(as_json=as_json)


@app.command("list")
def list_runs(
    install: Annotated[str | None, typer.Argument(help="An install's id, or its agent's address.")] = None,
    trigger: Trigger = None,
    status: Statuses = None,
    since: Since = None,
    until: Until = None,
    search: Search = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    as_json: AsJson = False,
) -> None:
    """The latest runs that match, newest first."""
    filters = _filters(trigger, status, since, until, search)
    runs = list(islice(_find(install, **filters, limit=min(limit, 200)), limit))
    none = "No run matches." if filters else "There are no runs yet."
    print_items(as_json, runs, _HEADINGS, map(_row, runs), none)


@app.command("show")
def show_run(
    run_id: RunId,
    full: Annotated[bool, typer.Option("--full", help="Whole messages, arguments and results.")] = False,
    as_json: AsJson = False,
) -> None:
    """A run's record, what woke it, and each of its steps."""
    record = _record(run_id, whole_results=full)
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
    for event in record["events"]:
        if event["type"] == "run.started":
            echo(indent(event["text"] if full else _beginning(event["text"]), "| ", lambda _: True) + "\n")
        if full and (whole := _whole_step(event)):
            echo(whole)
        else:
            show([event], as_json=False, aside=echo)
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
def retry(
    run_id: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="One run, or an install for its runs that match."),
    ] = None,
    trigger: Trigger = None,
    status: Statuses = None,
    since: Since = None,
    until: Until = None,
    search: Search = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Resume a run that did not succeed, or all that match, with their deliveries and fresh budgets."""
    filters = _filters(trigger, status, since, until, search)
    if not run_id and not filters:
        raise typer.BadParameter("Name a run or an install, or give a filter such as --status failed.")
    if not run_id or not run_id.startswith("run_"):
        return _retry_all(list(_find(run_id, **filters, retryable=True, limit=200)), yes, as_json)
    if filters:
        raise typer.BadParameter("Name one run, or give filters, but not both.")
    run = session.client().call("POST", path("runs", run_id, "retry"))
    return print_result(as_json, run, f"{run['id']}: {run['status']}")


def _record(run_id: str, whole_results: bool = False) -> dict[str, Any]:
    client = session.client()
    run = client.call("GET", path("runs", run_id))
    events = {event["seq"]: event for event in client.items(path("runs", run_id, "log"))}
    for cut in client.items(path("runs", run_id, "results")) if whole_results else ():
        if event := events.get(cut["seq"]):
            event["result"] = client.request("GET", path("runs", run_id, "results", str(cut["seq"]))).text
    return {**run, "events": list(events.values())}


def _filters(
    trigger: str | None, status: list[str] | None, since: str | None, until: str | None, search: str | None
) -> dict[str, Any]:
    statuses = [name.strip().lower() for names in status or () for name in names.split(",")]
    if unknown := [name for name in statuses if name not in STATUSES]:
        raise typer.BadParameter(
            f"{unknown[0]!r} is not one of {', '.join(STATUSES)}.", param_hint="--status"
        )
    filters = {"trigger": trigger, "status": statuses, "since": since, "until": until, "search": search}
    return {name: value for name, value in filters.items() if value}


def _find(install: str | None, **query: Any) -> Iterator[dict[str, Any]]:
    client = session.client()
    route = path("installs", session.install_id(client, install), "runs") if install else path("runs")
    return client.items(route, **query)


def _retry_all(runs: list[dict[str, Any]], yes: bool, as_json: bool) -> None:
    """Retries exactly the runs that were counted. The oldest goes first, so wakes keep their order."""
    warn(f"{len(runs):,} matching {'run' if len(runs) == 1 else 'runs'} can be retried.")
    if runs and not yes:
        for run in runs[:PREVIEWED_RUNS]:
            warn("  " + "  ".join(_row(run)))
        confirm(f"Retry {'all of them' if len(runs) > 1 else 'it'}?", yes)
    client, ids = session.client(), [run["id"] for run in reversed(runs)]
    retried, skipped = [], []
    for start in range(0, len(ids), RETRY_BATCH):
        batch = client.call("POST", path("runs", "retry"), {"runs": ids[start : start + RETRY_BATCH]})
        retried += batch["retried"]
        skipped += batch["skipped"]
    for run in skipped:
        warn(f"{run['id']} was skipped. {run['reason']}")
    print_result(as_json, {"retried": retried, "skipped": skipped}, f"Retried {len(retried):,}.")
    raise typer.Exit(bool(skipped))


def _beginning(text: str) -> str:
    rest = len(text) - SHOWN_CHARACTERS
    return text if rest <= 0 else f"{text[:SHOWN_CHARACTERS]}\n… --full shows {rest:,} more characters."


def _whole_step(event: dict[str, Any]) -> str | None:
    """None for an event that `show` does not shorten."""
    match event["type"]:
        case "message" if event["calls"]:
            return indent(event["commentary"], "  ")
        case "tool.started":
            return f"> {event['tool']} {exactly(event['arguments'])}"
        case "tool.finished":
            return f"< {event['outcome']}:\n{indent(event['result'], '  ')}"
    return None


def _row(run: dict[str, Any]) -> list[str]:
    return [run["id"], run["created_at"], run["agent"], _cause(run), _status(run), _gist(run)]


def _cause(run: dict[str, Any]) -> str:
    if run["parent"]:
        return f"part of {run['parent']}"
    return run["trigger"] or ("program" if run["install"].startswith(PROGRAMS) else "chat")


def _status(run: dict[str, Any]) -> str:
    return f"{run['status']}, dry run" if run.get("dry_run") else str(run["status"])


def _gist(run: dict[str, Any]) -> str:
    return brief(run["reply"] or run["error"] or "", 60)
