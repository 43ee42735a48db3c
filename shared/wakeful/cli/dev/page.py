"""`wakeful dev` with no prompt and no trigger: the chat page, and the watch on the folder behind it."""

import logging
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import watchfiles

from wakeful.cli.output import echo, warn
from wakeful.cli.server import listen, serve_until_stopped
from wakeful.console.dev import create_dev_page
from wakeful.dev.agent import DevAgent
from wakeful.dev.workbench import Workbench
from wakeful.errors import Refused

DEFAULT_PORT = 8421
BEAT_MILLISECONDS = 300

log = logging.getLogger(__name__)


def open_page(agent: DevAgent, listener: socket.socket, resume: str | None) -> None:
    query = f"?conversation={agent.conversation(resume)}" if resume else ""
    url = agent.platform.own_url
    bench, stopped = Workbench(agent), threading.Event()
    app = create_dev_page(bench)
    watcher = threading.Thread(target=_watch, args=(bench, stopped))
    watcher.start()
    try:
        echo(f"{agent.install.agent} is at {url}/{query}")
        warn("Edits to the folder reload it. Ctrl+C stops it.")
        if sys.stdin.isatty() and sys.stdout.isatty():
            threading.Thread(target=_browse, args=(f"{url}/{query}",), daemon=True).start()
        serve_until_stopped(app, listener)
    finally:
        stopped.set()
        watcher.join()
        bench.keep_up()


def listen_for_page(port: int | None) -> tuple[socket.socket, str]:
    if port is None:
        with suppress(Refused):
            return listen(DEFAULT_PORT)
    return listen(port or 0)


def _browse(url: str) -> None:
    """Over SSH the browser at hand would take over the terminal, and has no JavaScript."""
    with suppress(webbrowser.Error):
        if type(browser := webbrowser.get()) not in (webbrowser.GenericBrowser, webbrowser.Elinks):
            browser.open(url)


def _watch(bench: Workbench, stopped: threading.Event) -> None:
    folder, first = bench.agent.folder, True
    for changes in watchfiles.watch(
        folder,
        watch_filter=None,
        debounce=BEAT_MILLISECONDS,
        stop_event=stopped,
        rust_timeout=BEAT_MILLISECONDS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    ):
        try:
            # The first beat catches an edit made before the watch began.
            if first or any(_is_packed(folder, Path(path)) for _, path in changes):
                _reload(bench)
            bench.keep_up()
        except Exception:
            log.exception("The folder could not be read.")
        first = False


def _is_packed(folder: Path, path: Path) -> bool:
    return not any(part.startswith(".") for part in path.parts[len(folder.parts) :])


def _reload(bench: Workbench) -> None:
    before = bench.revision
    bench.refresh()
    if bench.revision != before:
        for problem in bench.problems:
            warn(str(problem))
        warn("The last good version keeps running." if bench.problems else "Reloaded.")
