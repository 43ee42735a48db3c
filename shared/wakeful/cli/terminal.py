"""`wakeful terminal run` and `wakeful terminal bench`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from wakeful.cli.output import AsJson, echo, print_json, print_table, printable, warn
from wakeful.cli.signals import interrupt_on_termination
from wakeful.errors import NotFound
from wakeful.manifest.models import DEFAULT_MODEL
from wakeful.terminal import EventRecorder, RecordedEvent, TerminalAgent
from wakeful.terminal.bench.layouts import find_tasks
from wakeful.terminal.bench.results import Results, Summary
from wakeful.terminal.bench.trial import Bench, run_trial
from wakeful.terminal.docker_api import connect
from wakeful.terminal.driver import Driver

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

ModelId = Annotated[str, typer.Option(help="Such as openai:MODEL or script:FILE.")]
MaxTurns = Annotated[int, typer.Option(min=0, help="Model calls for a task. 0 for no limit.")]
MaxTokens = Annotated[int | None, typer.Option(min=0, help="Tokens for a task. 0 for no limit.")]
MaxUsd = Annotated[float | None, typer.Option(min=0, help="US dollars for a task.")]
Pull = Annotated[bool, typer.Option(help="Whether an image that is missing is downloaded.")]
InstallTimeout = Annotated[float, typer.Option(min=1, help="Seconds for installing tmux, if it is missing.")]


@app.command()
def run(
    task: Annotated[str, typer.Argument(help="What to do, in words.")],
    model: ModelId = DEFAULT_MODEL,
    image: Annotated[str, typer.Option(help="For a container that has to be made.")] = "ubuntu:22.04",
    container: Annotated[
        str, typer.Option(help="Reused if it exists, and then kept.")
    ] = "terminus-container",
    session: Annotated[str | None, typer.Option(help="A tmux session to make or reuse.")] = None,
    network: Annotated[str | None, typer.Option(help="A new container's network, such as none.")] = None,
    host: Annotated[
        bool, typer.Option("--host", help="No container: type on this computer, as you.")
    ] = False,
    timeout: Annotated[str | None, typer.Option(help="Such as 90s or 1h. 15m by default.")] = None,
    max_turns: MaxTurns = 50,
    max_tokens: MaxTokens = None,
    max_usd: MaxUsd = None,
    pull: Pull = True,
    install_timeout: InstallTimeout = 30,
    as_json: AsJson = False,
) -> None:
    """Give a model a task and a terminal, and print the whole pane when it has finished."""
    interrupt_on_termination()
    recorder = EventRecorder(None if as_json else _show_keystrokes)
    with TerminalAgent(
        model,
        image,
        container,
        recorder,
        install_timeout=install_timeout,
        pull=pull,
        network=network,
        host=host,
        timeout=0 if timeout == "0" else timeout,
        tokens=max_tokens,
        max_turns=max_turns,
        max_tool_calls=0,
        usd_per_run=max_usd,
    ) as agent:
        result = agent.run(task, session)
    if as_json:
        events = [asdict(event) for event in recorder.events]
        print_json({**vars(result), "usage": result.usage.model_dump(), "events": events})
    else:
        echo(result.content)
        warn(
            f"\n{result.reply or ''}" if result.status == "success" else f"\n{result.status}: {result.error}"
        )
    if result.status != "success":
        raise typer.Exit(1)


@app.command()
def bench(
    dataset: Annotated[Path, typer.Option(help="A folder of tasks, in the task.yaml or the Harbor layout.")],
    model: ModelId = DEFAULT_MODEL,
    max_queries: Annotated[int | None, typer.Option(min=1, help="Run only the first N tasks.")] = None,
    task: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Only this task or glob. Repeatable.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="For results. By default, under .terminus/bench.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Skip the tasks that have a verdict.")] = False,
    max_turns: MaxTurns = 200,
    max_tokens: MaxTokens = 5_000_000,
    max_usd: MaxUsd = None,
    pull: Pull = True,
    install_timeout: InstallTimeout = 120,
    as_json: AsJson = False,
) -> None:
    """Run Terminal-Bench tasks, each in a new container, and judge each by its own tests."""
    interrupt_on_termination()
    tasks = _chosen(find_tasks(dataset), task or ["*"], max_queries)
    budgets = {"tokens": max_tokens, "max_turns": max_turns, "max_tool_calls": 0, "usd_per_run": max_usd}
    driver = Driver.of(model, budgets)
    name = re.sub(r"[^\w.]+", "-", f"{dataset.resolve().name}-{driver.model.id}")[-200:]
    results = Results(output or Path(".terminus/bench", name), driver.model.id, dataset, resume=resume)
    running = Bench(connect(), driver, results, pull, install_timeout)
    try:
        for number, (task_id, folder) in enumerate(tasks.items(), start=1):
            if not results.is_judged(task_id):
                label = f"[{number}/{len(tasks)}] {task_id}"
                with _progress(label) as progress:
                    result = run_trial(running, task_id, folder, progress)
                warn(f"{label}: {result.outcome} in {result.seconds:.0f} s. {result.note}".strip())
    except KeyboardInterrupt:
        warn("Stopped. The same command with --resume goes on from here.")
        raise
    summary = results.summary(tasks)
    if as_json:
        print_json(summary.model_dump(mode="json"))
    else:
        _show(summary)
    if summary.errors:
        raise typer.Exit(1)


def _show_keystrokes(event: RecordedEvent) -> None:
    if event.arguments:
        warn(f"> {event.arguments['keystrokes'].rstrip() or '(waiting)'}")


def _chosen(tasks: dict[str, Path], globs: list[str], limit: int | None) -> dict[str, Path]:
    for glob in globs:
        if not any(fnmatchcase(name, glob) for name in tasks):
            raise NotFound(f'No task is named "{glob}". The first are: {", ".join(list(tasks)[:5])}.')
    names = [name for name in tasks if any(fnmatchcase(name, glob) for glob in globs)]
    return {name: tasks[name] for name in names[:limit]}


@contextmanager
def _progress(label: str) -> Iterator[Callable[[str], None]]:
    with Console(stderr=True).status(Text(printable(label))) as status:
        yield lambda step: status.update(Text(printable(f"{label}: {step}")))


def _show(summary: Summary) -> None:
    rows = (
        (each.task, each.outcome, f"{each.score:g}", f"{each.usage.total_tokens:,}", f"{each.seconds:.0f}")
        for each in summary.results
    )
    print_table(("task", "outcome", "score", "tokens", "seconds"), rows, "No task was run.")
    echo(f"\nPassed {summary.passed} of {summary.tasks} ({summary.pass_rate:.1%}).")
    if summary.errors or summary.unsupported:
        echo(f"Counted as not passed: {summary.errors} with errors, {summary.unsupported} unsupported.")
    cost = "unknown" if summary.usd is None else f"${summary.usd:.4f}"
    tokens = f"{summary.input_tokens:,} in, {summary.output_tokens:,} out"
    echo(f"Tokens: {tokens}. Cost: {cost}. Time: {summary.seconds:.0f} s.")
    echo(f"Results and logs: {summary.output}")
