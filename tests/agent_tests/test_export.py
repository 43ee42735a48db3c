"""A run is exported, and replayed from a folder. The model must be told the same both times."""

import json
import re

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from tests.support.feeds import rss
from tests.support.hooks import receive
from tests.support.model_server import Reply, calls
from tests.support.site import Page
from tests.support.tools import end_parallel_calls_last_first
from wakeful.api.app import create_app
from wakeful.cli import session
from wakeful.cli.app import app
from wakeful.engine.signals import answer_question, decide, open_questions
from wakeful.errors import Refused
from wakeful.manifest.routine import Routine
from wakeful.manifest.triggers import Trigger
from wakeful.registry.installing.jobs import install_jobs
from wakeful.registry.installing.routines import save_routine
from wakeful.runs.chat import say
from wakeful.runs.firing import fire
from wakeful.sdk import Triggers, create_job
from wakeful.sdk.client import Client
from wakeful.store.installs import Install
from wakeful.store.runs import Answer, Approval, RunMark
from wakeful.triggers.sync import sync_triggers
from wakeful.triggers.webhook.endpoints import make_endpoint
from wakeful.triggers.webhook.receiving import HookRequest

MODEL = {"default": "local:small"}


class Deployment:
    def __init__(self, world, author, model_server):
        self.world, self.author, self.model = world, author, model_server

    def install(self, triggers=None, **manifest):
        manifest |= {"models": MODEL, "triggers": triggers or {}}
        self.author.agent("Be very brief.", **manifest)
        install = self.world.install(**manifest)
        sync_triggers(self.world.store, install, {n: Trigger(**t) for n, t in manifest["triggers"].items()})
        return install

    def export(self, install, index=-1):
        run_id = list(self.world.store.all(RunMark.of(install.id)))[index].run_id
        done = CliRunner().invoke(app, ["runs", "export", run_id, "--as-test"], catch_exceptions=False)
        return json.loads(done.stdout)

    def replay(self, case, *replies):
        """Gives the last request of the replay."""
        self.model.queue(*replies)
        self.author.passes(case)
        assert "Be very brief." in self.model.requests[-1].instructions
        return self.model.requests[-1]


@pytest.fixture
def deployment(world, author, model_server, monkeypatch):
    api = create_app(world.platform)
    api.state.identify = lambda _: world.user
    client = Client("http://testserver", "unused")
    client._http, client._signed = TestClient(api), {}
    monkeypatch.setattr(session, "client", lambda: client)
    return Deployment(world, author, model_server)


def without_clock(text):
    """A replay does not wait as long as the wake did."""
    return re.sub(r"\d\d:\d\d(:\d\d)?", "", text)


def test_a_burst_replays_with_its_deliveries_its_memory_and_its_tools_answers(deployment, world, site):
    install = deployment.install(
        {"hook": {"webhook": {"coalesce_seconds": 60}}}, tools=["service:@terminus/web"]
    )
    model, url = deployment.model, site.route("/status", "<p>Last week's status.</p>")
    model.queue(
        calls("write_file", path="seen.txt", content="old"),
        calls("write_file", path="kept.txt", content="k"),
        "",
    )
    world.chat(install)
    world.advance(5)
    secret = make_endpoint(world.store, world.platform.vault, install.id, "hook").rpartition("/")[2]
    steps = (
        calls("read_file", path="seen.txt"),
        calls("web_fetch", url=url),
        calls("write_file", path="seen.txt", content="new"),
        calls("read_file", path="/deliveries/0002.txt", offset=29_990),
        "Two alerts.",
    )
    model.queue(*steps)
    for headers, body in [
        (
            {"Content-Type": "application/json", "X-GitHub-Event": "push"},
            '{"price": 1.10, "who": "Zoë"}'.encode(),
        ),
        ({"Content-Type": "text/plain"}, b"long " * 6000 + b"end"),
        ({"Content-Type": "image/png"}, b"\x89PNG\0\xff"),
    ]:
        assert receive(world.platform, HookRequest(secret, headers, body)).status == 202
    world.advance(120)
    real, fetched = model.requests[-1], len(site.requests)

    case = deployment.export(install)
    assert case["files"] == {"kept.txt": "k", "seen.txt": "old"}
    assert (case["earlier_reply"], case["expect"]) == ("Two alerts.", {"notification": True})
    replayed = deployment.replay(case, *steps)
    assert without_clock(replayed.prompt) == without_clock(real.prompt)
    assert replayed.results == real.results
    assert len(site.requests) == fetched

    model.queue("NO_REPLY")
    assert list(deployment.author.fails(case)) == ["expect.notification"]


def test_a_slot_replays_at_its_time_with_the_replies_before_it(deployment, world):
    install = deployment.install({"daily": {"schedule": {"every": "day", "at": "10:00", "timezone": "UTC"}}})
    deployment.model.queue("Monday's.", "NO_REPLY", "Wednesday's.", "Thursday's.")
    for wait in (3600, 86400, 86400, 86400):
        world.jump(wait)
    real = deployment.model.requests[2]
    assert "Monday's." in real.prompt
    assert deployment.replay(deployment.export(install, 2), "Again.").prompt == real.prompt


@pytest.mark.parametrize(
    ("watch", "pages"),
    [
        ({}, ["<h1>Jobs</h1><p>None</p>", "<h1>Jobs</h1><p>Cook &lt;b&gt;</p>"]),
        ({}, [{"seats": 1}, {"seats": 2}]),
        ({"pattern": r"Status: (\w+)"}, ["Status: up", "Status: down"]),
        ({"pattern": r"\$([0-9.]+)", "condition": {"below": 20}}, ["$19.00", "Only $18.50"]),
    ],
)
def test_a_watch_replays_with_the_same_difference(deployment, world, site, watch, pages):
    install = deployment.install({"page": {"watch": {"url": site.route("/p", *map(Page, pages)), **watch}}})
    deployment.model.queue("NO_REPLY")
    world.drain()
    world.jump(3600)
    [real] = deployment.model.requests
    replayed = deployment.replay(deployment.export(install), "NO_REPLY")
    assert without_clock(replayed.prompt) == without_clock(real.prompt)
    assert len(site.requests) == 2


def test_a_feeds_wake_replays_with_the_same_entries(deployment, world, site):
    install = deployment.install({"news": {"watch": {"url": site.route("/p", rss("a"), rss("c", "b", "a"))}}})
    deployment.model.queue("NO_REPLY")
    world.drain()
    world.jump(3600)
    world.advance(10)
    replayed = deployment.replay(deployment.export(install), "NO_REPLY")
    real, again = (
        re.findall(r'{"id".*}', asked.prompt) for asked in (deployment.model.requests[0], replayed)
    )
    assert len(real) == 2 and again == real


def test_a_match_that_was_cut_out_of_a_longer_number_keeps_its_number(deployment, world, site):
    watch = {
        "url": site.route("/p", "$2,349.00", "$2,100.00"),
        "pattern": r"\$(\d)",
        "condition": {"below": 2200},
    }
    install = deployment.install({"page": {"watch": watch}})
    deployment.model.queue("Cheap.")
    world.drain()
    world.jump(3600)
    assert "from 2349 to 2100" in deployment.replay(deployment.export(install), "Cheap.").prompt


def test_a_write_is_expected_again_and_may_be_worded_anew(deployment, world):
    install = deployment.install(tools=["slack.write"])
    deployment.model.queue(calls("slack_post_message", channel="#ops", text="Disk full."), "Done.")
    world.chat(install, "Tell the team.")
    case = deployment.export(install)
    assert case["expect"]["calls"] == [{"tool": "slack_post_message", "arguments": {"channel": "#ops"}}]
    deployment.replay(case, calls("slack_post_message", channel="#ops", text="No room left."), "Done.")
    deployment.model.queue(calls("slack_post_message", channel="#general", text="Disk full."), "Done.")
    assert "#general" in deployment.author.fails(case)["results"]


def test_a_reply_from_many_silent_wakes_ago_is_still_told(deployment, world):
    install = deployment.install({"daily": {"schedule": {"every": "day", "at": "10:00", "timezone": "UTC"}}})
    deployment.model.queue("Monday's.", *["NO_REPLY"] * 10)
    for wait in (3600, *[86400] * 10):
        world.jump(wait)
    real = deployment.model.requests[-1]
    assert "Monday's." in real.prompt
    assert deployment.replay(deployment.export(install), "NO_REPLY").prompt == real.prompt


@pytest.mark.parametrize("removes", [False, True])
@pytest.mark.parametrize(("kind", "plural"), [("schedule", "schedules"), ("watch", "watches")])
def test_a_wake_by_the_agents_own_trigger_replays(deployment, world, site, kind, plural, removes):
    install = deployment.install(tools=[f"{plural}.manage"])
    when = {"url": site.route("/p", "Old", "New")} if kind == "watch" else {"every": "day", "at": "10:00"}
    prompt = "Remind Ada.\n\nThen stop."
    deployment.model.queue(calls(f"add_{kind}", name="mine", prompt=prompt, **when), "Set.")
    world.chat(install)
    steps = [*[calls(f"remove_{kind}", name="mine")] * removes, "Reminded."]
    deployment.model.queue(*steps)
    world.jump(3600)
    case = deployment.export(install)
    assert case["own_triggers"]["mine"]["prompt"] == prompt
    assert prompt in deployment.replay(case, *steps).prompt


def test_a_refused_draft_is_refused_again_and_the_next_is_approved(deployment, world):
    install = deployment.install(policy={"approvals": ["write_file"]})
    steps = [
        *(calls("write_file", path="a.txt", content=text) for text in ("Oi, you.", "Dear Ada.")),
        "Done.",
    ]
    deployment.model.queue(*steps)
    world.chat(install)
    for answer in (Answer(approved=False, reason="Be polite."), Answer(approved=True)):
        [waiting] = world.store.all(Approval.of(world.user.id))
        decide(world.store, world.user.id, waiting.id, answer)
        world.drain()
    real = deployment.model.requests[-1]
    assert "Be polite." in real.results[0]
    assert deployment.replay(deployment.export(install), *steps).results == real.results


def test_a_run_that_has_not_ended_is_refused(deployment, world):
    say(world.store, install := deployment.install(), "Hello.")
    with pytest.raises(Refused, match="has not ended"):
        deployment.export(install)


def test_a_date_in_an_argument_may_differ_in_a_replay(deployment, world, site):
    def fetch(day):
        return calls("web_fetch", url=f"{url}?from={day}T09:00:00Z&team=ops")

    install, url = (
        deployment.install(tools=["service:@terminus/web", "slack.read"]),
        site.route("/r", "Calm."),
    )
    deployment.model.queue(
        fetch("2027-01-03"), calls("slack_read_channel", channel="#ops", after="2027-01-03"), "Ok."
    )
    world.chat(install)
    case = deployment.export(install)
    assert case["results"][1]["arguments"] == {"channel": "#ops"}
    later = fetch("2027-01-04"), calls("slack_read_channel", channel="#ops", after="2027-01-04")
    assert "Calm." in deployment.replay(case, *later, "Ok.").results[0]
    deployment.model.queue(calls("web_fetch", url=f"{url}?from=2027-01-04T09:00:00Z&team=other"), "Ok.")
    assert "team=other" in deployment.author.fails(case)["results"]


def test_a_run_with_no_agent_folder_is_refused(deployment, world):
    job = create_job("mine", [Triggers.webhook()], print).declared(world.platform.known)
    install_jobs(world.store, world.user.id, [job])
    routine = Routine.read({"name": "Mine", "prompt": "Go.", "cron": "@yearly"}, "", world.platform.known)
    saved = save_routine(world.store, world.user.id, routine)
    for install, trigger in ((job.install_id, "webhook"), (saved.install, "routine")):
        fire(world.platform, install, trigger)
        with pytest.raises(Refused, match="mine is a program or a routine"):
            deployment.export(world.store.get(Install.at(install)))


def test_each_answer_is_replayed_to_its_own_question(deployment, world, monkeypatch):
    end_parallel_calls_last_first(monkeypatch)
    install = deployment.install(policy={"ask": True})
    steps = (Reply(calls=[("ask_user", {"question": each}) for each in ("Where?", "When?")]), "Done.")
    deployment.model.queue(*steps)
    run = world.chat(install)
    ids = {asked.question: asked.id for asked in open_questions(world.store, run.user)}
    world.store.transact(lambda tx: answer_question(tx, run.user, ids["When?"], "Now."))
    world.drain()
    world.store.transact(lambda tx: answer_question(tx, run.user, ids["Where?"], "Here."))
    world.drain()
    real, case = deployment.model.requests[-1], deployment.export(install)
    assert case["answers"] == ["Here.", "Now."]
    assert deployment.replay(case, *steps).results == real.results


def test_answers_and_lapses_are_replayed(deployment, world):
    install = deployment.install(policy={"ask": True})
    steps = (calls("ask_user", question="Where?"), calls("ask_user", question="When?"), "Done.")
    deployment.model.queue(*steps)
    run = world.chat(install)
    world.jump(24 * 3600)
    (asked,) = open_questions(world.store, run.user)
    world.store.transact(lambda tx: answer_question(tx, run.user, asked.id, "Now."))
    world.drain()
    real, case = deployment.model.requests[-1], deployment.export(install)
    assert case["answers"] == [None, "Now."] and "results" not in case
    assert deployment.replay(case, *steps).results == real.results
