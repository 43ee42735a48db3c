"""`wakeful observe`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event as Flag
from typing import Annotated

import typer

from wakeful.backends.clock import SystemClock
from wakeful.cli.output import AsJson, echo, print_json, print_table, printable, warn
from wakeful.errors import Unavailable
from wakeful.net import NetSettings
from wakeful.observe.binding import NotBound
from wakeful.observe.board import Board, Row
from wakeful.observe.feed import Event
from wakeful.observe.forward import Forwarder, net_for
from wakeful.observe.observer import Observer
from wakeful.observe.plugins import installed
from wakeful.observe.saved import read_journal
from wakeful.observe.session import EVENT_TYPES
from wakeful.observe.watcher import Notice
from wakeful.ports.clock import Clock
from wakeful.wiring.settings import Config

_HEADINGS = ("state", "for", "agent", "pid", "terminal", "folder", "doing", "about")
_COLOURS = {"working": "cyan", "waiting": "bold yellow", "done": "green", "failed": "red"}
_NOTHING = "No agent CLI is in the foreground of a terminal."


def observe(
    pid: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="Look only at this process and its descendants. Repeatable."),
    ] = None,
    journal: Annotated[Path | None, typer.Option(help="Map this file, and look at no process.")] = None,
    provider: Annotated[str | None, typer.Option(help="Use only this provider, such as codex.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Report what is there now, and stop.")] = False,
    forward: Annotated[str | None, typer.Option(metavar="URL", help="Post events to this webhook.")] = None,
    event: Annotated[
        list[str] | None,
        typer.Option(metavar="TYPE", help="What to forward. Default: agent.done,wait.started."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """See what the coding agents in your terminals are doing. It never starts one or sends it input."""
    if journal and (pid or not provider):
        raise typer.BadParameter("--journal needs --provider, and does not go with --pid.")
    chosen = _chosen(event, forward)
    clock = SystemClock()
    forwarder = _forwarder(forward, clock) if forward else None
    board = Board()
    with _stopped_by_signals() as stop, _shown(board, clock, live=not (as_json or once)) as is_live:
        for report in _reports(pid or [], journal, provider, clock, stop, once):
            if isinstance(report, Notice):
                board.note(report)
                if report.outcome and (as_json or not (once or is_live)):
                    warn(_explained(report))
                continue
            before = board.state_of(report)
            row = board.apply(report)
            if as_json:
                print_json(report.to_json())
            elif not (once or is_live) and row.state != before:
                echo("  ".join(filter(None, _cells(row, None))))
            if forwarder and report.type in chosen and (once or not report.replayed):
                forwarder.send(report)
    if once and not as_json:
        print_table(_HEADINGS, (_cells(row, clock.now()) for row in board.rows), _NOTHING)
    if forwarder and (lost := forwarder.close(5 if stop.is_set() else None)):
        raise Unavailable(f"{lost} of the events could not be forwarded.")


def _forwarder(url: str, clock: Clock) -> Forwarder:
    allowed = Config.of_this_machine().read(NetSettings).allow_hosts
    return Forwarder(url, net_for(url, allowed), clock, warn)


def _chosen(events: list[str] | None, forward: str | None) -> set[str]:
    if events and not forward:
        raise typer.BadParameter("--event chooses what --forward posts. Add --forward URL.")
    chosen = set(" ".join(events or ["agent.done", "wait.started"]).replace(",", " ").split())
    if unknown := chosen - set(EVENT_TYPES):
        raise typer.BadParameter(f"There is no event {min(unknown)}. Choose from {', '.join(EVENT_TYPES)}.")
    return chosen


def _reports(
    pids: list[int], journal: Path | None, provider: str | None, clock: Clock, stop: Flag, once: bool
) -> Iterator[Event | Notice]:
    found = installed()
    if provider:
        plugins = [found.only(provider)]
    else:
        plugins = list(found.plugins.values())
        for name, problem in found.problems.items():
            warn(f'The provider "{name}" is left out: {problem}')
    if journal is None:
        yield from Observer(plugins, clock, pids).run(stop, once=once)
        return
    for report in read_journal(journal, plugins[0], clock, stop, once=once):
        if isinstance(report, Event):
            yield report
        else:
            warn(f"A record was skipped: the provider raised {type(report).__name__}.")


@contextmanager
def _stopped_by_signals() -> Iterator[Flag]:
    """The first Ctrl-C lets each session say that it stopped. A second one ends the command."""
    stop = Flag()

    def ask_to_stop(number: int, frame: object) -> None:
        signal.signal(number, before[number])
        stop.set()

    before = {int(number): signal.signal(number, ask_to_stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _shown(board: Board, clock: Clock, *, live: bool) -> Iterator[bool]:
    if not (live and sys.stdout.isatty()):
        yield False
        return
    from rich.live import Live
    from rich.table import Table
    from rich.text import Text

    def table() -> Table | Text:
        drawn = Table(box=None, pad_edge=False, expand=True)
        for heading in _HEADINGS:
            share = {"folder": 2, "doing": 2, "about": 3}.get(heading)
            drawn.add_column(heading.upper(), no_wrap=True, ratio=share)
        for row in board.rows:
            state, *rest = _cells(row, clock.now())
            drawn.add_row(Text(state, _COLOURS.get(state, "dim")), *map(Text, rest))
        return drawn if drawn.rows else Text(f"{_NOTHING} Watching for one.", "dim")

    with Live(get_renderable=table, refresh_per_second=2):
        yield True


def _cells(row: Row, now: float | None) -> list[str]:
    folder = Path(row.cwd).name or row.cwd if row.cwd else None
    terminal = (row.terminal or "").removeprefix("/dev/")
    age = _age(now - row.since) if now and row.since else None
    cells = (row.state, age, row.provider, row.pid, terminal, folder, row.doing[:60], row.about[:60])
    return [printable(" ".join(str(cell or "").split())) for cell in cells]


def _age(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def _explained(notice: Notice) -> str:
    who, outcome = f"{notice.provider}, pid {notice.process.pid}", notice.outcome
    if outcome is None or isinstance(outcome, NotBound):
        return f"{who}: not-bound. No journal can be shown to be its own yet."
    return f"{who}: unavailable: {outcome.reason}" + (f" ({outcome.detail})" if outcome.detail else "")
