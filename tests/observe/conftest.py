import json
import os
import pty
import queue
import re
import subprocess
import sys
import threading
import uuid
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest

from wakeful.backends.clock import SystemClock
from wakeful.observe.feed import Event
from wakeful.observe.observer import Observer
from wakeful.observe.plugins import installed
from wakeful.observe.processes import _with_descendants

PATIENCE = 60
# Makes the pty its controlling terminal, as a terminal emulator does for a shell.
LOG_IN = "import os, sys; os.login_tty(os.dup(0)); os.execv(sys.argv[1], sys.argv[1:])"


def now():
    return datetime.now(UTC).isoformat()


def lines(*records):
    return "".join(each if isinstance(each, str) else json.dumps(each) + "\n" for each in records)


class InPty:
    def __init__(self, command, cwd, env=None):
        self.master, slave = pty.openpty()
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", LOG_IN, *map(str, command)],
            stdin=slave,
            cwd=cwd,
            env={"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], "TERM": "xterm", **(env or {})},
        )
        os.close(slave)
        self.pid, self.cwd, self._unread = self.process.pid, cwd, b""

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern.encode(), self._unread)):
            self._unread += os.read(self.master, 65536)
        self._unread = self._unread[found.end() :]
        return found

    def write(self, path, *records, hold=False, mode="a"):
        order = Path(os.environ["HOME"]) / f"order-{self.pid}"
        order.write_text(json.dumps({"path": str(path), "text": lines(*records), "hold": hold, "mode": mode}))
        self.type(f"{order}\n")
        self.expect("ready")

    def end(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(autouse=True)
def only_our_own_processes(monkeypatch):
    monkeypatch.setattr(psutil, "process_iter", lambda: _with_descendants([psutil.Process()]))


@pytest.fixture
def project(tmp_path):
    (tmp_path / "app").mkdir()
    return (tmp_path / "app").resolve()


@pytest.fixture
def in_pty(project):
    started = []

    def start(*command, env=None):
        started.append(InPty(command, project, env))
        return started[-1]

    yield start
    for each in started:
        each.end()
        os.close(each.master)


@pytest.fixture
def program(tmp_path):
    def named(name):
        path = tmp_path / name
        if not path.exists():
            path.write_text(Path(__file__).with_name("stand_in.py").read_text())
        return path

    return named


@pytest.fixture
def cli(in_pty, program):
    """Starts a stand-in under a CLI's name, in the foreground of a terminal of its own."""

    def start(name, *arguments, env=None):
        running = in_pty(sys.executable, "-S", program(name), *arguments, env=env)
        running.expect("ready")
        return running

    return start


class Watching:
    def __init__(self, clis, plugins, **options):
        self.seen, self._arrived, self._stop = [], queue.SimpleQueue(), threading.Event()
        observer = Observer(plugins, SystemClock(), [each.pid for each in clis], interval=0.02, **options)
        self._thread = threading.Thread(target=lambda: list(map(self._arrived.put, observer.run(self._stop))))
        self._thread.start()

    def until(self, wanted, **fields):
        """The next event of this type, or the next notice with this outcome."""
        while True:
            self.seen.append(report := self._arrived.get(timeout=PATIENCE))
            if not isinstance(report, Event):
                if report.outcome == wanted:
                    return report
            elif report.type == wanted and fields.items() <= report.to_json().items():
                return report.to_json()

    def values(self, field):
        return [
            each.details[field] for each in self.seen if isinstance(each, Event) and field in each.details
        ]

    def close(self):
        self._stop.set()
        self._thread.join()


@pytest.fixture(scope="session")
def built_in():
    return list(installed().plugins.values())


@pytest.fixture
def watch(built_in):
    started = []

    def start(*clis, plugins=built_in, **options):
        assert clis, "A test looks only at processes of its own."
        started.append(Watching(clis, plugins, **options))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def look(built_in):
    """One look: the events as JSON, and the outcomes of those that are not bound."""

    def once(*clis, plugins=built_in):
        assert clis, "A test looks only at processes of its own."
        reports = list(
            Observer(plugins, SystemClock(), [each.pid for each in clis]).run(threading.Event(), once=True)
        )
        events = [each.to_json() for each in reports if isinstance(each, Event)]
        return events, [each.outcome for each in reports if not isinstance(each, Event)]

    return once


class ClaudeJournal:
    def __init__(self, home, project):
        self.id, self._project = str(uuid.uuid4()), project
        self.path = (
            home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(project)) / f"{self.id}.jsonl"
        )

    def record(self, kind, content, stop=None, **more):
        message = {"role": kind, "content": content, "stop_reason": stop, "model": "claude-x"}
        common = {"sessionId": self.id, "cwd": str(self._project), "version": "2.1.80", "timestamp": now()}
        return {"type": kind, "uuid": str(uuid.uuid4()), "message": message, **common, **more}

    def prompt(self, text, **more):
        return self.record("user", text, **more)

    def call(self, call_id, tool, **more):
        return self.record(
            "assistant", [{"type": "tool_use", "id": call_id, "name": tool, "input": {"a": "SECRET"}}], **more
        )

    def result(self, call_id, error=False, **more):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": "SECRET", "is_error": error}
        return self.record("user", [block], **more)

    def reply(self, stop="end_turn", **more):
        return self.record("assistant", [{"type": "text", "text": "SECRET"}], stop, **more)


class CodexJournal:
    def __init__(self, home, project):
        self.id, self._project = str(uuid.uuid4()), project
        self.path = home / f".codex/sessions/{datetime.now(UTC):%Y/%m/%d}/rollout-x-{self.id}.jsonl"

    def header(self, **more):
        meta = {"id": self.id, "cwd": str(self._project), "cli_version": "0.146.0", "source": "cli", **more}
        return {"timestamp": now(), "type": "session_meta", "payload": meta}

    def event(self, what, **fields):
        return {"timestamp": now(), "type": "event_msg", "payload": {"type": what, **fields}}

    def item(self, what, **fields):
        return {"timestamp": now(), "type": "response_item", "payload": {"type": what, **fields}}

    def prompt(self, text):
        return self.event("user_message", message=text)


@pytest.fixture
def claude(home, project):
    return lambda: ClaudeJournal(home, project)


@pytest.fixture
def codex(home, project):
    return lambda: CodexJournal(home, project)
