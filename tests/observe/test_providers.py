import json
import os
import threading
import tomllib
import zipfile
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from hatchling.builders.wheel import WheelBuilder
from pydantic import ValidationError

from tests.support.programs import wakeful
from wakeful.observe import Folder, Identity, Manifest, NotBound, Plugin, Unavailable
from wakeful.observe.binding import Proof

EXAMPLE = Path(__file__).parents[2] / "examples/observe-acme"
SESSIONS = Folder(path="~/.acme/sessions", extension=".jsonl")
MANIFEST = {
    "id": "acme",
    "display_name": "Acme",
    "api": ">=1,<2",
    "permissions": ["agent-observation"],
    "executables": ["acme"],
    "folders": [SESSIONS.model_dump()],
    "mappings": [{"version": "1", "provider_versions": ">=1"}],
}


class Acme:
    def __init__(self, **overrides):
        vars(self).update(overrides)

    def matches_foreground(self, process):
        return True

    def observe(self, terminal):
        return terminal.bind(terminal.held_open(SESSIONS))

    def identify(self, record):
        return Identity("s")

    def map_record(self, record, session):
        session.turn_started(prompt=record.fields["text"])


def acme(manifest=None, **overrides):
    return Plugin(Manifest(**MANIFEST | (manifest or {})), Acme(**overrides))


@pytest.fixture
def running(cli, home):
    started = cli("acme")
    started.write(home / ".acme/sessions/own.jsonl", {"text": "hello"}, hold=True)
    return started


@pytest.mark.parametrize(
    "change",
    [
        {"permissions": []},
        {"permissions": ["terminal-input"]},
        {"executables": ["acme*"]},
        {"executables": ["/bin/acme"]},
        {"api": "^1.2.0"},
        {"mappings": []},
        {"required_capabilities": ["pty"]},
        {"folders": [{"path": "~/../other", "extension": ".jsonl"}]},
        {"folders": [{"path": "~", "extension": ".jsonl"}]},
        {"entrypoint": "x"},
    ],
)
def test_a_bad_manifest_is_refused(change):
    with pytest.raises(ValidationError, match=next(iter(change))):
        Manifest(**MANIFEST | change)


def test_the_broker_gives_only_plain_files_of_the_declared_kind_beneath_the_folder(running, look, home):
    folder, private = home / ".acme/sessions", home / "private"
    private.mkdir()
    for name in ("a.jsonl", "b.jsonl"):
        (private / name).write_text("{}")
    (folder / "notes.txt").write_text("{}")
    (folder / "link.jsonl").symlink_to(private / "a.jsonl")
    (folder / "kind.jsonl").symlink_to(folder / "notes.txt")
    (folder / "deeper").symlink_to(private)
    (folder / "hard.jsonl").hardlink_to(private / "b.jsonl")
    os.mkfifo(folder / "pipe.jsonl")
    names = []

    def observe(terminal):
        for pattern in ("*", "deeper/*", "../../private/*", f"{private}/*"):
            names.extend(handle.name for handle in terminal.files.find(SESSIONS, pattern))
        return NotBound()

    assert look(running, plugins=[acme(observe=observe)]) == ([], [NotBound()])
    assert names == ["own.jsonl"]


def test_a_file_that_became_a_link_or_grew_too_large_is_not_read(running, look, home):
    file, private, read = home / ".acme/sessions/own.jsonl", home / "private.jsonl", []
    private.write_text('{"text": "private"}')

    def observe(terminal):
        [handle] = terminal.files.find(SESSIONS, "*")
        read.append(terminal.files.read_json(handle).text("text"))
        file.write_text(json.dumps({"text": "x" * 70_000}))
        read.append(terminal.files.read_json(handle))
        file.unlink()
        file.symlink_to(private)
        read.append(terminal.files.read_json(handle))
        return NotBound()

    look(running, plugins=[acme(observe=observe)])
    assert read == ["hello", None, None]


@pytest.mark.parametrize(
    ("observe", "why"),
    [
        (lambda t: t.files.find(Folder(path="~/notes", extension=".jsonl"), "*"), "not among the folders"),
        (lambda t: t.bind(Proof(t.files.find(SESSIONS, "*")[0], "open-handle")), "proof was not made"),
        (lambda t: replace(b := t.bind(t.held_open(SESSIONS)), proof=replace(b.proof)), "proof was not made"),
    ],
)
def test_a_provider_cannot_go_past_its_manifest_or_make_its_own_proof(running, look, observe, why):
    events, [outcome] = look(running, plugins=[acme(observe=observe)])
    assert (events, outcome.reason) == ([], "provider-failed")
    assert why in outcome.detail


def test_a_missing_capability_is_named(running, look, monkeypatch):
    def hidden(process):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil.Process, "cwd", hidden)
    outcomes = look(running, plugins=[acme({"required_capabilities": ["process-observation"]})])[1]
    assert outcomes == [Unavailable("environment-capability-missing", "process-observation")]


@pytest.mark.parametrize("method", ["matches_foreground", "observe", "map_record"])
def test_a_provider_that_hangs_does_not_stop_the_others(running, cli, codex, built_in, watch, method):
    release, other, journal = threading.Event(), cli("codex"), codex()
    watching = watch(
        running, other, plugins=[acme(**{method: lambda *_: release.wait()}), *built_in], timeout=0.3
    )
    while watching.until(Unavailable("provider-timeout")).provider != "acme":
        pass
    other.write(journal.path, journal.header(), journal.prompt("still here"), hold=True)
    watching.until("turn.started", prompt="still here")
    watching.close()
    release.set()


def test_a_record_that_makes_a_provider_raise_costs_only_that_record(running, look, home):
    running.write(home / ".acme/sessions/own.jsonl", {}, {"text": {"command": "SECRET"}}, {"text": "after"})
    events, outcomes = look(running, plugins=[acme()])
    assert [event["prompt"] for event in events if "prompt" in event] == ["hello", "after"]
    assert outcomes == [
        Unavailable("provider-failed", "KeyError"),
        Unavailable("provider-failed", "TypeError"),
    ]


def test_the_example_installs_and_works_beside_broken_providers(cli, home, tmp_path):
    site = tmp_path / "site"
    [wheel] = WheelBuilder(str(EXAMPLE)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(site)
    (site / "broken-1.dist-info").mkdir()
    (site / "broken-1.dist-info/METADATA").write_text("Name: broken\nVersion: 1\n")
    (site / "broken-1.dist-info/entry_points.txt").write_text(
        "[wakeful.observe]\nmisnamed = wakeful_observe_acme:plugin\n"
        "crashing = crashing:p\nfuture = future:p\n"
    )
    (site / "crashing.py").write_text("raise SystemExit")
    (site / "future.py").write_text(
        f"from wakeful.observe import *\n"
        f"p = Plugin(Manifest(**{MANIFEST | {'id': 'future', 'api': '>=9'}}), 0)"
    )
    running = cli("acme-agent")
    running.write(
        home / ".acme-agent/sessions/current.jsonl", (EXAMPLE / "sample.jsonl").read_text(), hold=True
    )

    done = wakeful("observe", "--pid", running.pid, "--once", "--json", env={"PYTHONPATH": str(site)})

    events = [json.loads(line) for line in done.stdout.splitlines()]
    [registered] = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"][
        "wakeful.observe"
    ]
    assert [each["type"] for each in events] == [
        "session.started",
        "turn.started",
        "agent.done",
        "session.stopped",
    ]
    assert events[1]["provider"] == registered
    assert '"misnamed" is left out: its manifest has the id "com.acme.agent/cli"' in done.stderr
    assert '"crashing" is left out: importing crashing raised SystemExit' in done.stderr
    assert '"future" is left out: it needs the provider API >=9' in done.stderr
