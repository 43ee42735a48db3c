"""Appends from runs that overlap."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.model_server import calls
from tests.support.tools import tool
from wakeful.engine.start import NewRun, start_run
from wakeful.engine.tool import Effect
from wakeful.runs.jobs import answer
from wakeful.runs.workspaces import put_file, versions_of


def shell_append(arguments, call):
    call.files.write(arguments["path"], call.files.read(arguments["path"]) + arguments["content"].encode())
    return "Added."


def overlapping(world, model_server, monkeypatch, install, name, contents):
    """One wake for each content. All of them have read the file before any commits. Gives the outcomes."""
    barrier, put, arrived = threading.Barrier(len(contents), timeout=60), world.store.blobs.put, set()

    def put_together(key, data):
        put(key, data)
        if key.startswith("files/") and data not in arrived and len(arrived) < len(contents):
            arrived.add(data)
            barrier.wait()

    def decide(asked):
        content = next(text for n, text in enumerate(contents) if f"wake-{n}." in asked.text)
        return "Done." if asked.results else calls(name, path="log", content=content)

    model_server.decide = decide
    monkeypatch.setattr(world.store.blobs, "put", put_together)
    news = [
        NewRun(world.store.new_id("run"), install, f"wake-{n}.", unattended=True)
        for n in range(len(contents))
    ]
    runs = [world.store.transact(lambda tx, new=new: start_run(tx, new)) for new in news]
    with ThreadPoolExecutor(len(runs)) as pool:
        list(
            pool.map(lambda ring: answer(world.platform, ring.key), [world.queue.take("wake") for _ in runs])
        )
    return sorted(event["outcome"] for run in runs for event in world.events(run, "tool.finished"))


@pytest.mark.parametrize(
    ("name", "start"), [("append_file", b""), ("append_file", b"0\n"), ("shell", b"0\n")]
)
def test_appends_from_four_simultaneous_wakes_all_land(world, model_server, monkeypatch, name, start):
    world.tools.append(tool("shell", shell_append, Effect.WORKSPACE))
    install, lines = world.install(), ["1\n", "2\n", "3\n", "4\n"]
    if start:
        put_file(world.store, install, "log", start)
    assert overlapping(world, model_server, monkeypatch, install, name, lines) == ["done"] * 4
    log = world.workspace(install)["log"]
    assert log.startswith(start) and sorted(log[len(start) :].decode().splitlines(True)) == lines
    stored = {key for key in world.store.blobs.written_before(float("inf")) if key.startswith("files/")}
    assert stored == {version.file.blob for version in versions_of(world.store, install.id)}


def test_changes_that_are_not_whole_lines_are_never_merged(world, model_server, monkeypatch):
    world.tools.append(tool("shell", shell_append, Effect.WORKSPACE))
    put_file(world.store, install := world.install(), "log", b"1")
    assert overlapping(world, model_server, monkeypatch, install, "shell", ["2", "3"]) == ["done", "failed"]
    assert world.workspace(install)["log"] in (b"12", b"13")


@pytest.mark.parametrize("disturbed", [True, False])
def test_appending_gives_no_right_to_overwrite_what_the_run_has_not_read(world, model_server, disturbed):
    put_file(world.store, install := world.install(), "log", b"a\n")

    def meanwhile(_):
        if disturbed:
            put_file(world.store, install, "log", b"theirs\n")
        return calls("append_file", path="log", content="b\n")

    model_server.queue(
        calls("read_file", path="log"), meanwhile, calls("write_file", path="log", content="new")
    )
    model_server.queue("Done.")
    world.chat(install)
    assert world.workspace(install)["log"] == (b"theirs\nb\n" if disturbed else b"new")


def test_an_append_keeps_the_encoding_and_refuses_a_file_that_is_not_text(world, model_server):
    install, picture = world.install(), b"\x89PNG\r\n\x1a\n" + bytes(range(256))
    put_file(world.store, install, "wide", "Café\n".encode("utf-16"))
    put_file(world.store, install, "png", picture)
    model_server.queue(
        *(calls("append_file", path=name, content="Thé\n") for name in ("wide", "png")), "Done."
    )
    world.chat(install)
    assert world.workspace(install) == {"wide": "Café\nThé\n".encode("utf-16"), "png": picture}
    assert "is not text" in model_server.requests[-1].results[1]


def test_a_rule_or_an_approval_for_write_file_holds_for_append_file(world, model_server):
    install = world.install(policy={"deny": ['write_file(path="*.env")'], "approvals": ["write_file"]})
    model_server.queue(*(calls("append_file", path=name, content="x") for name in ("a.env", "notes")))
    run = world.chat(install)
    assert [event["check"] for event in world.events(run, "tool.denied")] == ["deny"]
    assert (run.status, world.workspace(install)) == ("waiting", {})
