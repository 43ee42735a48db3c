"""`wakeful daemon`."""

import logging
import os
import signal
import sys
from threading import Event, Thread
from typing import Annotated

import typer

from wakeful.cli.operating.serve import DEFAULT_PORT
from wakeful.cli.output import AsJson, echo, print_json, print_result, print_table, warn
from wakeful.cli.routines.views import local_time, pause_of
from wakeful.engine.following import poll
from wakeful.errors import Invalid, Unavailable, WakefulError
from wakeful.routines.autostart import install_service, installed_service
from wakeful.routines.daemon import WAKEFUL, run_daemon
from wakeful.routines.daemon_lock import DaemonInfo, running_daemon, stop_daemon
from wakeful.routines.keys import missing_variables, read_keys, save_keys, used_variables
from wakeful.routines.machine import Machine
from wakeful.routines.paths import keys_file
from wakeful.wiring.settings import user_folder

app = typer.Typer(rich_markup_mode=None, no_args_is_help=True)
Serve = Annotated[bool, typer.Option("--serve", help="Keep `wakeful serve` running too.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port of --serve.")]
START_SECONDS = 30
NOT_RUNNING = "The daemon is not running, so no schedule fires. `wakeful daemon install` starts it."


@app.command()
def install(serve: Serve = False, port: Port = DEFAULT_PORT, as_json: AsJson = False) -> None:
    """Start the daemon now and at every login, under systemd or launchd."""
    (machine := Machine()).sync()
    before = running_daemon()
    if serve:
        _make_owner(machine, port)
    elif before and before.serve_port:
        warn("`serve` is no longer kept running. To keep it, install with --serve.")
    if not as_json:
        _offer_keys(machine)
    service = install_service([*WAKEFUL, "daemon", "start", *(["--serve", "--port", str(port)] * serve)])
    if before and running_daemon() == before:  # That daemon was started by hand. The service replaces it.
        stop_daemon()
    if (daemon := poll(running_daemon, START_SECONDS)) is None:
        raise Unavailable(f"{service.file} is installed, but the daemon has not started. See: {service.log}")
    text = f"The daemon is running under {service.name}, from {service.file}. Its log: {service.log}"
    print_result(as_json, {"service": service.name, "file": str(service.file), "pid": daemon.pid}, text)
    _warn_of_keys(_missing(machine, daemon))


@app.command()
def uninstall(as_json: AsJson = False) -> None:
    """Stop the daemon, and no longer start it at login. Routines and their logs stay."""
    if service := installed_service():
        service.unload()
        stop_daemon()
    text = "The daemon is uninstalled." if service else "The daemon is not installed."
    print_result(as_json, {"uninstalled": service is not None}, text)


@app.command()
def start(serve: Serve = False, port: Port = DEFAULT_PORT) -> None:
    """Run the daemon in the foreground."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("wakeful.routines").setLevel(logging.INFO)
    if serve:
        _make_owner(Machine(), port)
    ending = Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            # On a thread, since the signal may come while this one holds the event's own lock.
            signal.signal(number, lambda *_: Thread(target=ending.set).start())
    run_daemon(ending, port if serve else None)


@app.command()
def stop(as_json: AsJson = False) -> None:
    """Stop the daemon. If it is installed, it starts again at the next login, or with `daemon install`."""
    was_running = running_daemon() is not None
    if service := installed_service():
        service.stop()
    stop_daemon()
    text = "The daemon has stopped." if was_running else "The daemon is not running."
    print_result(as_json, {"stopped": was_running}, text)


@app.command()
def status(as_json: AsJson = False) -> None:
    """Whether the daemon runs, what is scheduled, and what stands in its way."""
    daemon, service, machine, problem = running_daemon(), installed_service(), None, None
    try:
        (machine := Machine()).sync()
        missing = _missing(machine, daemon)
    except WakefulError as error:
        problem, missing = str(error), {}
    statuses = [machine.status(saved) for saved in machine.saved()] if machine else []
    scheduled = sorted((s for s in statuses if s.cron and s.enabled), key=lambda s: s.next_run or "~")
    if as_json:
        listed = {"id", "cron", "next_run", "paused", "status"}
        return print_json(
            {
                "running": daemon is not None,
                **{name: getattr(daemon, name, None) for name in ("pid", "started_at", "serve_port")},
                "service": service.name if service else None,
                "problem": problem,
                "routines": [
                    s.model_dump(include=listed) | {"missing": missing.get(s.id, [])} for s in scheduled
                ],
            }
        )
    if daemon:
        echo(f"The daemon is running since {local_time(daemon.started_at)}, as process {daemon.pid}.")
        if daemon.serve_port:
            echo(f"It keeps `serve` running at http://127.0.0.1:{daemon.serve_port}")
    else:
        echo(NOT_RUNNING)
    echo(
        f"It is installed under {service.name}. Its log: {service.log}" if service else "It is not installed."
    )
    rows = ([s.id, s.cron, "paused" if s.paused else local_time(s.next_run)] for s in scheduled)
    print_table(["id", "schedule", "next run"], rows, "Nothing is scheduled.")
    for status in (s for s in scheduled if s.paused):
        warn(pause_of(status))
    if problem:
        warn(f"warning: Edits are ignored until this is fixed. {problem}")
    return _warn_of_keys(missing)


@app.command()
def keys(
    names: Annotated[list[str] | None, typer.Argument(metavar="[VARIABLE]...", show_default=False)] = None,
    as_json: AsJson = False,
) -> None:
    """Copy keys from this shell to a file that only you can read, for the daemon.

    Without names, it copies those that your routines use.
    """
    (machine := Machine()).sync()
    if unset := [name for name in names or () if not os.environ.get(name)]:
        raise Invalid(f"{unset[0]} is not set in this shell. Export it first, or write it in {keys_file()}.")
    copied = {name: os.environ[name] for name in names} if names else _shells_keys(machine)
    if copied:
        save_keys(copied)
    done = f"Copied {', '.join(copied)} to {keys_file()}."
    text = done if copied else "This shell has no key that a routine uses."
    print_result(as_json, {"file": str(keys_file()), "copied": list(copied)}, text)
    _warn_of_keys(_missing(machine, running_daemon()))


def offer_daemon(ask: bool) -> None:
    """For a command that has just put a routine on a schedule."""
    if daemon := running_daemon():
        machine = Machine()
        if ask and _missing(machine, daemon):
            _offer_keys(machine)
        _warn_of_keys(_missing(machine, daemon))
    elif (
        ask
        and not installed_service()
        and _agrees("Schedules fire only while the daemon runs. Install and start it?")
    ):
        try:
            install()
        except WakefulError as error:
            warn(f"warning: The routine is saved, but the daemon is not running. {error}")
    else:
        warn(NOT_RUNNING)


def _agrees(question: str) -> bool:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)):
        return False
    try:
        return typer.confirm(question, default=True, err=True)
    except typer.Abort:
        warn("")
        return False


def _shells_keys(machine: Machine) -> dict[str, str]:
    used = (used_variables(saved.routine, machine.settings, os.environ) for saved in machine.saved())
    return {name: value for each in used for name, value in each.items()}


def _offer_keys(machine: Machine) -> None:
    kept = read_keys()
    new = {name: value for name, value in _shells_keys(machine).items() if name not in kept}
    problem = f"The daemon cannot see this shell's {', '.join(new)}."
    if new and _agrees(f"{problem} Copy to {keys_file()}, which only you can read?"):
        save_keys(new)


def _missing(machine: Machine, daemon: DaemonInfo | None) -> dict[str, list[str]]:
    """For each routine, the variables that the running daemon lacks, or that a new daemon would lack."""
    present = {*(name for name, value in read_keys().items() if value), *(daemon.variables if daemon else ())}
    routines = (saved.routine for saved in machine.saved() if saved.routine.cron and saved.routine.enabled)
    return {r.id: names for r in routines if (names := missing_variables(r, machine.settings, present))}


def _warn_of_keys(missing: dict[str, list[str]]) -> None:
    for routine_id, names in missing.items():
        warn(f"warning: The daemon lacks {', '.join(names)}, which {routine_id} uses.")
    if missing:
        warn(f"Run `wakeful daemon keys` in a shell that has them, or write them in {keys_file()}.")


def _make_owner(machine: Machine, port: int) -> None:
    """`serve` would make the first user too, but nobody reads what it prints under the daemon."""
    from wakeful.registry.people.accounts import ensure_owner
    from wakeful.wiring.local import local_platform

    platform = local_platform(user_folder("data") / "serve", machine.platform.config)
    settings, zone = platform.settings, machine.embedded.user.timezone
    if token := ensure_owner(platform.store, settings.owner, settings.owner_token, zone):
        warn("The owner's token is shown only now. Sign in with:")
        warn(f"  wakeful login --url http://127.0.0.1:{port} --token {token}")
