"""A dry run reads for real, shows the rest, and leaves nothing behind that a real run would meet."""

import pytest
import typer

from tests.support.api import api  # noqa: F401
from tests.support.model_server import Fault, Reply, calls
from tests.support.services import agent_with, api_of, publish
from tests.support.site import Page
from tests.support.tools import approvals, recorder, tighten
from wakeful.cli import session
from wakeful.cli.using import trigger
from wakeful.engine.tool import Effect
from wakeful.errors import Refused
from wakeful.ports.blobs import BlobMissing
from wakeful.runs.firing import fire
from wakeful.sdk.client import Client
from wakeful.store.conversations import Chat
from wakeful.store.runs import Run, RunMark
from wakeful.store.trees import Tree
from wakeful.store.triggers import InstalledTrigger, WatchMemory
from wakeful.triggers.briefing import RUNS_READ

HOURLY = {"t": {"schedule": {"every": "1h"}}}


def dry(world, agent):
    occurrence = fire(world.platform, agent.id, "t", dry_run=True)
    world.drain()
    return occurrence.run_id and world.run(occurrence.run_id)


def write(path, content):
    return calls("write_file", path=path, content=content)


def test_reads_run_and_effects_approvals_and_the_notification_are_only_shown(world, model_server, installed):
    read, guarded = recorder(world, "look", Effect.NONE), recorder(world, "peek", Effect.NONE)
    sent, paid = recorder(world, "send"), recorder(world, "pay")
    agent = installed(HOURLY, tools=["schedules.manage"])
    tighten(world, agent.install, approvals=["pay", "peek"], deny=['send(to="Eve")'])
    made = [("look", {}), ("peek", {}), ("send", {"to": "Bo"}), ("send", {"to": "Eve"}), ("pay", {"n": 2})]
    model_server.queue(Reply(calls=[*made, ("add_schedule", {"name": "more", "every": "2h"})]), "# Posted.")
    before = list(world.store.all(InstalledTrigger.of(agent.id)))
    run = dry(world, agent)

    assert (run.status, read, guarded, sent, paid) == ("success", [{}], [], [], [])
    assert (approvals(world), agent.told(), list(world.store.all(InstalledTrigger.of(agent.id)))) == (
        [],
        [],
        before,
    )
    assert [event["result"] for event in world.events(run, "tool.finished") if event["dry_run"]] == [
        "After approval: Call peek",
        "Call send with to: Bo",
        "After approval: Call pay with n: 2",
        "Call add_schedule with name: more; every: 2h",
    ]
    assert [event["check"] for event in world.events(run, "tool.denied")] == ["deny"]
    assert {effect.outcome for effect in run.effects} == {"shown"}
    assert world.events(run, "run.finished")[0]["would_notify"] == "Posted."
    assert "dry run" in model_server.requests[-1].results[2]


def test_failures_are_not_counted_and_later_wakes_hear_only_of_real_ones(world, model_server, installed):
    agent = installed(HOURLY)
    model_server.queue("The real reply.")
    agent.fire()
    before, model_server.decide = agent.state(), "A dry reply."
    world.clock.advance(120)
    for _ in range(RUNS_READ):
        dry(world, agent)
    model_server.queue(Fault(400, "Bad."))
    assert (dry(world, agent).status, agent.state(), len(agent.told())) == ("failed", before, 1)
    agent.fire()
    told = model_server.requests[-1].prompt
    assert ("The real reply." in told, "A dry reply." in told) == (True, False)


def test_a_bulk_retry_leaves_it_out_and_a_retry_by_id_stays_dry(world, model_server, installed, site):
    sent, agent = recorder(world, "send"), installed(HOURLY, tools=["service:@terminus/web"])
    model_server.queue(calls("report_failure", reason="Not yet."), "Sorry.")
    run = dry(world, agent)
    download = calls("web_fetch", url=site.route("/a.csv", "a,b\n"), save_to="a.csv")
    append, read = calls("append_file", path="a.csv", content="1,2\n"), calls("read_file", path="a.csv")
    model_server.queue(download, append, calls("send"), read, "Sent.")
    with api_of(world) as client:
        assert (run.status, client.get("/v1/runs?retryable=true").json()["items"]) == ("failed", [])
        client.post("/v1/runs/retry", json={"runs": [run.id]})
        world.drain()
        assert client.get(f"/v1/installs/{agent.id}/file-versions").json()["items"] == []
    assert "a,b\n1,2" in model_server.requests[-1].results[-1]
    assert (world.run(run).status, sent, agent.told(), agent.state().succeeded_at) == (
        "success",
        [],
        [],
        None,
    )


def test_a_slot_is_not_skipped_for_a_dry_run(world, model_server, installed):
    agent = installed({"t": {"schedule": {"every": "5m"}}})
    model_server.decide = Fault(503, "Overloaded.")
    assert dry(world, agent).status == "queued"
    world.advance(301)
    assert [(line.outcome, line.dry_run) for line in agent.history()] == [("woke", True), ("woke", False)]


def test_a_watch_keeps_its_baseline_and_its_count_of_failures(world, installed, site):
    pages = "<p>Old</p>", "<p>New</p>", Page("Gone", 404), "<p>New</p>"
    agent = installed({"t": {"watch": {"url": site.route("/p", *pages)}}})
    world.drain()
    before = agent.state(), world.store.get(WatchMemory.at(agent.state().id))
    assert dry(world, agent).dry_run
    assert dry(world, agent) is None
    assert (agent.state(), world.store.get(WatchMemory.at(agent.state().id))) == before
    agent.fire()
    assert agent.outcomes() == ["recorded", "woke", "failed", "woke"]


def test_it_carries_on_a_copy_of_a_conversation_and_reads_back_its_own_writes(world, model_server):
    install = world.install()
    model_server.queue(write("a", "real a"), write("b", "real b"), "Saved.")
    real = world.chat(install, "First.", attachments={"u.txt": b"upload"})
    reads = [("read_file", {"path": path}) for path in ("a", "b", "/uploads/u.txt")]
    edit = calls("edit_file", path="a", old_text="real", new_text="dry")
    model_server.queue(edit, write("c", "new"), Reply(calls=[*reads, ("list_files", {})]), "Tried.")
    run = world.chat(install, "Second.", conversation_id=real.conversation_id, dry_run=True)
    asked = model_server.requests[-1]
    for expected, result in zip(
        ("dry a", "real b", "upload", "/workspace/c"), asked.results[-4:], strict=True
    ):
        assert expected in result
    assert "First." in asked.text

    model_server.queue(calls("read_file", path="c"), "Again.", "Real.")
    world.chat(install, "More.", conversation_id=run.conversation_id, dry_run=True)
    assert "new" in model_server.requests[-1].results[-1]
    with pytest.raises(Refused, match="is a dry run"):
        world.chat(install, "For real.", conversation_id=run.conversation_id)
    world.chat(install, "Third.", conversation_id=real.conversation_id)
    assert "Second." not in model_server.requests[-1].text
    assert world.workspace(install) == {"a": b"real a", "b": b"real b"}
    assert [chat.id for chat in world.store.all(Chat.of(install.id))] == [real.conversation_id]


def test_a_sub_agent_is_dry_too_and_keeps_its_writes_between_hand_offs(world, model_server):
    sent = recorder(world, "send")
    publish(world, "one", {"AGENT.md": "Help.", "terminus.json": {"kind": "agent"}})
    install, hand_off = agent_with(world, "agent:@ada/one"), calls("hand_to_one", task="Go.")
    model_server.queue(hand_off, write("a", "the helper's"), calls("send"), "Wrote.")
    model_server.queue(
        hand_off, calls("read_file", path="a"), "Read.", calls("list_files", path="/"), "Done."
    )
    assert world.chat(install, dry_run=True).status == "success"
    assert "the helper's" in model_server.requests[-3].results[0]
    assert "/workspace/a" not in model_server.requests[-1].results[-1]
    runs = [world.store.get(Run.at(mark.run_id)) for mark in world.store.all(RunMark.of(install.id))]
    assert (sent, [run.dry_run for run in runs]) == ([], [True] * 3)
    assert world.workspace(install.but(id=install.workspace_of("@ada/one"))) == {}


def test_the_routes_take_it_and_mark_it_and_uninstalling_deletes_its_files(
    api,  # noqa: F811
    world,
    model_server,
    monkeypatch,
    capsys,
):
    owner = api.owner
    base = f"/v1/installs/{owner.install(owner.publish('poet', triggers=HOURLY)).id}"
    model_server.decide = lambda asked: "Done." if asked.results else write("a", "A dry poem.")
    client = Client(str(api.http.base_url), owner.token)
    client._http = api.http
    monkeypatch.setattr(session, "client", lambda: client)
    with pytest.raises(typer.Exit):
        trigger.run(base.rpartition("/")[2], "t", dry_run=True)
    assert capsys.readouterr().out.startswith("Dry run.")
    owner.post(f"{base}/chat", {"message": "Hi.", "dry_run": True, "wait": 0})
    world.drain()
    runs = owner.items(f"{base}/runs")
    assert [(run["status"], run["dry_run"]) for run in runs] == [("success", True)] * 2
    assert owner.items(f"{base}/files") == []
    blobs = [world.store.get(Tree.at(run["conversation_id"])).files["/workspace/a"].blob for run in runs]
    owner.delete(base)
    world.advance(120)
    for blob in blobs:
        with pytest.raises(BlobMissing):
            world.store.blobs.get(blob)
