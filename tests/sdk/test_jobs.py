import asyncio
import json
import re
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.model_server import Reply
from tests.support.services import api_of, connected
from tests.support.world import World
from wakeful.cli.operating.jobs import serve_jobs
from wakeful.engine import signals
from wakeful.errors import Refused, WakefulError
from wakeful.registry.installing.jobs import install_jobs
from wakeful.registry.people.accounts import ensure_owner, owner_of
from wakeful.runs.firing import fire
from wakeful.runs.jobs import answer
from wakeful.sdk import Triggers, create_job, generate_text, toolbox
from wakeful.sdk.hosting import host_jobs
from wakeful.store.triggers import InstalledTrigger

GITHUB, SLACK, ATTIO = Triggers.github, Triggers.slack, Triggers.attio
ISSUE = {"number": 7, "title": "Crash", "body": None, "user": {"login": "octo"}, "html_url": "u"}
PULL = ISSUE | {"base": {"ref": "main"}, "head": {"ref": "fix", "sha": "abc"}, "merged": True}
PUSH = {"deleted": False, "before": "a", "after": "b", "compare": "u", "commits": [{"message": "Mend"}]}


def github(name, repo="Acme/App", **sent):
    return {"repository": {"full_name": repo}, "sender": {"login": "octo"}, **sent}, {"x-github-event": name}


def slack_event(**event):
    said = {"type": "message", "channel": "C0000000003", "user": "U1", "text": "Hi", "ts": "1.2"}
    return {"type": "event_callback", "event": said | event}, {}


def attio_event(kind, object_id="id-deals"):
    return {"events": [{"event_type": kind, "id": {"object_id": object_id, "record_id": "d1"}}]}, {}


@pytest.fixture
def world(tmp_path, clock, environ, attio, slack):
    """A job waits for the runs that it starts, so those are answered on a thread of their own."""
    world, over = World(tmp_path / "world", clock, environ), threading.Event()
    ensure_owner(world.store, "owner", None, "UTC")
    world.user = owner_of(world.store)
    connected(world, attio), connected(world, slack)
    take = world.queue.take
    world.queue.take = lambda queue: None if queue == "chat" else take(queue)

    def answer_chat():
        while not over.is_set():
            if ring := take("chat", 0.05):
                answer(world.platform, ring.key)

    (thread := threading.Thread(target=answer_chat)).start()
    yield world
    over.set()
    thread.join()


def host(world, triggers, on_trigger):
    job = create_job("mine", triggers, on_trigger)
    world.change(adjust=host_jobs(world.platform, [job], Path(__file__).parent).adjust)
    install_jobs(world.store, world.user.id, [job.declared(world.platform.known)])


def deliver(world, trigger, sent, headers=None):
    occurrence = fire(world.platform, "job_mine", trigger, json.dumps(sent).encode(), headers)
    world.drain()
    return world.run(occurrence.run_id)


@pytest.mark.parametrize(
    ("trigger", "meant", "fields", "unrelated"),
    [
        (
            GITHUB.on_pull_request_merged(repo="acme/*"),
            github("pull_request", action="closed", pull_request=PULL),
            {"repo": "Acme/App", "number": 7, "body": "", "base": "main"},
            [
                github("pull_request", action="closed", pull_request=PULL | {"merged": False}),
                github("pull_request", repo="other/app", action="closed", pull_request=PULL),
                ({"zen": "Hi"}, {"x-github-event": "ping"}),
            ],
        ),
        (
            GITHUB.on_pull_request_opened(),
            github("pull_request", action="opened", pull_request=PULL),
            {"head_sha": "abc"},
            [github("pull_request", action="edited", pull_request=PULL), ([], {})],
        ),
        (
            GITHUB.on_issue_opened(),
            github("issues", action="opened", issue=ISSUE),
            {"author": "octo"},
            [github("issues", action="closed", issue=ISSUE)],
        ),
        (
            GITHUB.on_comment(starting_with="/go"),
            github("issue_comment", action="created", issue=ISSUE, comment={"body": "/go", "html_url": "u"}),
            {"body": "/go", "on_pull_request": False},
            [github("issue_comment", action="created", issue=ISSUE, comment={"body": "No"})],
        ),
        (
            GITHUB.on_push(branch="main"),
            github("push", ref="refs/heads/main", **PUSH),
            {"messages": ("Mend",)},
            [github("push", ref="refs/tags/main", **PUSH), github("push", ref="refs/heads/fix", **PUSH)],
        ),
        (
            SLACK.on_message(channel="#board"),
            slack_event(),
            {"text": "Hi"},
            [slack_event(bot_id="B1"), slack_event(subtype="channel_join"), slack_event(channel="C1")],
        ),
        (SLACK.on_mention(), slack_event(type="app_mention"), {"user": "U1"}, [slack_event()]),
        (
            ATTIO.on_record_updated(object="deals"),
            attio_event("record.updated"),
            {"object": "deals"},
            [attio_event("record.created"), attio_event("record.updated", "id-people")],
        ),
    ],
)
def test_only_the_event_that_a_trigger_names_runs_the_code(world, trigger, meant, fields, unrelated):
    seen = []
    host(world, [trigger], seen.append)
    assert {deliver(world, trigger.name, *sent).status for sent in unrelated} == {"cancelled"}
    assert deliver(world, trigger.name, *meant).status == "success"
    assert [{name: getattr(event, name) for name in fields} for event in seen] == [fields]


def test_an_event_that_fails_does_not_cost_the_others_of_its_delivery(world):
    seen = []

    def forget(event):
        seen.append(event.record.id)
        assert event.record.id != "d1"

    host(world, [ATTIO.on_record_deleted(object="deals")], forget)
    ids = [{"object_id": "id-deals", "record_id": record} for record in ("d1", "d2")]
    run = deliver(world, "attio", {"events": [{"event_type": "record.deleted", "id": id} for id in ids]})
    assert (seen, run.status) == (["d1", "d2"], "failed")
    assert run.error.startswith("1 of its 2 events succeeded. AssertionError")


@pytest.mark.parametrize(
    ("sent", "why"),
    [
        ({"events": [{"id": {}}]}, "`event_type` is missing"),
        ({"events": ["created"]}, "`events` is not of the expected type"),
        (
            {"events": [{"event_type": "record.deleted", "id": {"object_id": "id-deals", "record_id": 7}}]},
            "`id` is invalid",
        ),
    ],
)
def test_a_malformed_delivery_fails_its_run_and_names_the_field(world, sent, why):
    host(world, [ATTIO.on_record_deleted(object="deals")], print)
    assert deliver(world, "attio", sent).error.endswith(f"not in the form that Attio documents: {why}.")


def test_an_exception_of_ours_is_logged_and_not_blamed_on_the_delivery(world, monkeypatch, caplog):
    monkeypatch.setattr("wakeful.sdk.providers.attio_objects", lambda: {}["slug"])
    host(world, [ATTIO.on_record_deleted(object="deals")], print)
    run = deliver(world, "attio", *attio_event("record.deleted"))
    assert run.error.startswith("Wakeful broke with KeyError") and "Traceback" in caplog.text


def test_a_misspelt_object_fails_the_run_rather_than_matching_nothing(world):
    host(world, [ATTIO.on_record_created(object="deal")], print)
    assert 'Did you mean "deals"' in deliver(world, "attio", *attio_event("record.created")).error


def test_a_schedule_runs_async_code_whose_text_is_notified_and_stops_without_its_file(world):
    async def report(event):
        return f"Missed {event.missed}."

    host(world, [Triggers.schedule(every="5m")], report)
    world.advance(301)
    serve_jobs(world.platform, None)
    world.advance(601)
    told = api_of(world).get("/v1/notifications").json()["items"]
    assert [(each["agent"], each["text"]) for each in told] == [("mine", "Missed 0.")]


def test_a_watch_gives_both_sides_and_fences_them(world, site):
    seen = []
    host(
        world, [Triggers.watch(site.route("/", "9 EUR", "4 EUR"), pattern=r"(\d+) EUR", below=5)], seen.append
    )
    for _ in range(2):
        fire(world.platform, "job_mine", "watch")
        world.drain()
    (event,) = seen
    assert (event.before, event.after, event.previous, event.number) == ("9", "4", 9, 4)
    assert event.format_for_agent().startswith("\n<data-")


def test_failures_count_until_the_trigger_pauses_and_a_retry_runs_the_code_again(world):
    divisors = [1] + [0] * 10
    host(world, [Triggers.webhook()], lambda event: str(event.data["n"] // divisors.pop()))
    *_, last = [deliver(world, "webhook", {"n": 6}) for _ in range(10)]
    assert last.error.startswith("ZeroDivisionError") and "At test_jobs.py:" in last.error
    assert world.store.get(InstalledTrigger.of("job_mine").at("webhook")).paused
    signals.retry(world.store, last.id)
    world.drain()
    assert world.run(last).reply == "6"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("x = 1", "creates no job"),
        ("\nimport nothing", r"ModuleNotFoundError.* At jobs.py:3"),
        ("create_job('a', [Triggers.webhook()] * 2, print)", "Give one a name="),
        (
            "create_job('a', [Triggers.schedule(every='day', at='25:00')], print)",
            "The job a: .*is not a time",
        ),
    ],
)
def test_a_mistake_in_the_file_is_explained(world, tmp_path, code, said):
    (tmp_path / "jobs.py").write_text(f"from wakeful.sdk import Triggers, create_job\n{code}")
    with pytest.raises(WakefulError, match=said):
        serve_jobs(world.platform, tmp_path / "jobs.py")
    del sys.modules["wakeful_jobs"]


def test_code_that_outlives_its_run_can_call_nothing_more(world, slack):
    ended, refused = threading.Event(), Future()

    def slow(event):
        world.store.transact(lambda tx: signals.cancel(tx, event.run_id))
        ended.wait()
        try:
            refused.set_result(toolbox.slack.post_message(channel="#general", text="Late"))
        except Refused as error:
            refused.set_result(error)

    host(world, [Triggers.webhook()], slow)
    run = deliver(world, "webhook", {})
    ended.set()
    assert (run.status, run.effects[0].outcome) == ("cancelled", "unknown")
    assert isinstance(refused.result(), Refused) and slack.posts == []


PRICED = Reply("Hi.", tokens=(10_000, 1000))


def bound(world, **budgets):
    api_of(world).patch("/v1/installs/job_mine", json={"policy": {"budgets": budgets}}).raise_for_status()


def ask(_=None, **options):
    return generate_text("Go.", model="openai:gpt-4o-mini", **options)


def ask_on_a_thread(_):
    with ThreadPoolExecutor() as pool:
        return pool.submit(ask).result()


def test_a_jobs_runs_are_its_children_and_their_usage_is_its_own(world, model_server):
    model_server.decide = PRICED
    host(world, [Triggers.webhook()], lambda _: toolbox.slack.list_channels() and ask() + ask(name="other"))
    run, api = deliver(world, "webhook", {}), api_of(world)
    children = [each for each in api.get("/v1/runs").json()["items"] if each["id"] != run.id]
    assert [child["parent"] for child in children] == [run.id] * 3
    assert (run.reply, run.usage.total_tokens, run.usage.turns) == ("Hi.Hi.", 22_000, 2)
    [day] = api.get("/v1/me/spend").json()["items"]
    assert (day["install"], day["usd"]) == ("job_mine", pytest.approx(run.usage.usd)) and day["usd"] > 0
    assert re.fullmatch(r"\[It is .*\]\s+Go\.", model_server.requests[0].prompt)


@pytest.mark.parametrize("asking", [ask, ask_on_a_thread])
def test_a_jobs_monthly_cap_stops_its_runs_and_then_its_wakes(world, model_server, asking):
    model_server.decide = PRICED
    host(world, [Triggers.webhook()], lambda event: [asking(event) for _ in range(3)])
    bound(world, usd_per_month=0.001)
    first, second = deliver(world, "webhook", {}), deliver(world, "webhook", {})
    assert "The job's budget (budgets.usd_per_month)" in first.error and second.status == "spend_exceeded"
    assert len(model_server.requests) == 1
    topics = [note["topic"] for note in api_of(world).get("/v1/notifications").json()["items"]]
    assert topics.count("budget") == 1


def test_a_runs_own_monthly_cap_counts_only_its_like_within_a_job(world, model_server):
    def twice_each(_):
        for options in ({}, {}, capped, capped):
            ask(**options)

    model_server.decide, capped = PRICED, {"policy": {"budgets": {"usd_per_month": 0.001}}}
    host(world, [Triggers.webhook()], twice_each)
    assert "usd_per_month" in deliver(world, "webhook", {}).error
    assert len(model_server.requests) == 3


@pytest.mark.parametrize("budget", [{"usd_per_run": 0.003}, {"tokens": 20_000}, {"max_turns": 2}])
def test_a_jobs_budgets_bind_the_total_of_runs_that_start_together(world, model_server, budget):
    async def together(_):
        asked = (asyncio.to_thread(ask) for _ in range(5))
        return " ".join(
            sorted(type(each).__name__ for each in await asyncio.gather(*asked, return_exceptions=True))
        )

    model_server.decide = PRICED
    host(world, [Triggers.webhook()], together)
    bound(world, **budget)
    assert deliver(world, "webhook", {}).reply == "Refused Refused Refused str str"


def test_a_job_with_no_budgets_is_not_held_to_the_defaults_of_one_run(world, model_server):
    model_server.decide = Reply("Hi.", tokens=(600_000, 1))
    host(world, [Triggers.webhook()], lambda _: ask() + ask() + ask())
    assert deliver(world, "webhook", {}).reply == "Hi.Hi.Hi."


def test_in_a_dry_run_a_jobs_code_runs_and_its_toolbox_only_reads(world, slack):
    def on_trigger(event):
        seen.extend([event.dry_run, toolbox.slack.list_channels()["channels"][0]["name"]])
        seen.append(toolbox.slack.post_message(channel="#general", text="Shipped."))

    seen = []
    host(world, [Triggers.webhook(name="hook")], on_trigger)
    occurrence = fire(world.platform, "job_mine", "hook", b"{}", dry_run=True)
    world.drain()
    assert world.run(occurrence.run_id).status == "success"
    assert seen == [True, "general", {"dry_run": True, "summary": "Post to #general in Slack: Shipped."}]
    assert not [request for request in slack.site.requests if "postMessage" in request.path]
