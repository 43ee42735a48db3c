"""An agent is never quietly broken: each cause is told once, and listed until it is mended."""

import json

import pytest

from tests.manifest.folders import agent as folder
from tests.manifest.folders import problems
from tests.support.github import GitHub
from tests.support.model_server import Reply
from tests.support.services import agent_with, api_of, authorize, connect, connected, publish, publish_service
from tests.support.site import Page
from wakeful.engine.signals import retry
from wakeful.ports.model import ModelUnavailable
from wakeful.store.spend import add_spend
from wakeful.store.triggers import Deadline, WatchMemory

MINUTE, HOUR, DAY = 60, 3600, 86_400
HOOK = {"webhook": {}}
LOOK_UP = ("github_list_repos", {})


def calls(*steps, reply="NO_REPLY"):
    """A model that makes one of these calls at each step, and then replies."""

    def decide(request):
        done = request.results
        return Reply("", calls=[steps[len(done)]]) if len(done) < len(steps) else reply

    return decide


@pytest.fixture
def github(world, site):
    return connected(world, GitHub(site))


@pytest.fixture
def api(world):
    with api_of(world) as client:
        yield client


@pytest.fixture
def status(api):
    return lambda: [(item["kind"], item["name"]) for item in api.get("/v1/status").json()["items"]]


def topics(agent):
    return [note.topic for note in agent.told()]


def test_a_dead_token_is_one_notification_and_no_success_until_it_is_replaced(
    world, github, installed, model_server, api, status
):
    agent = installed({"t": HOOK, "other": HOOK}, tools=["github.read"])
    model_server.decide = calls(LOOK_UP)
    agent.fire()
    succeeded_at = agent.state().succeeded_at
    assert succeeded_at and status() == []

    github.tokens.clear()
    world.jump(DAY)
    for name in ["other", *["t"] * 10]:
        agent.fire(name=name)
    last = agent.runs()[-1]
    assert (last.status, agent.state().succeeded_at) == ("failed", succeeded_at)
    assert last.error.endswith("github_list_repos: GitHub does not accept the credential: Bad credentials.")
    [note] = agent.told()
    assert "`wakeful connect github --token-stdin`" in str(note.remedy)
    assert api.get("/v1/connections/github").json()["status"] == "lapsed"
    assert status() == [("connection", "github"), ("failing", "other"), ("paused", "t")]

    github.tokens.add("a-new-token")
    connect(world, "github", "a-new-token")
    assert status() == [("failing", "other")]
    github.faults.append(Page({}, 500))
    agent.fire(name="other")
    assert topics(agent) == ["connection", "failure"]  # Another cause is news again.


def test_a_refused_renewal_is_told_once_too(world, github, installed, model_server, api):
    github.lifetime = HOUR
    authorize(api, "github")
    agent = installed({"t": HOOK}, tools=["github.read"])
    model_server.decide = calls(LOOK_UP)
    github.refresh_tokens.clear()
    world.jump(DAY)
    agent.fire(), agent.fire()
    assert [(note.topic, note.remedy.action) for note in agent.told()] == [("connection", "reconnect")]


def test_a_publisher_is_told_once_of_a_rejected_key(world, site, model_server, api, status):
    site.route("/things", *[Page({}, 401)] * 2, Page([]), Page({}, 401))
    publish_service(world, "maps", site.url(""), {"/things": {"get": {"operationId": "list"}}}, auth="key")
    api.put("/v1/service-keys/ada/maps", json={"key": "the-first-key"})
    install, model_server.decide = agent_with(world, "service:@ada/maps"), calls(("maps_list", {}))
    for rejected in (True, True, False, True):
        world.chat(install)
        assert status() == [("connection", "@ada/maps")] * rejected
    [note] = api.get("/v1/notifications").json()["items"]
    assert (note["topic"], note["remedy"]["action"]) == ("connection", "set_key")
    api.put("/v1/service-keys/ada/maps", json={"key": "the-second-key"})
    assert status() == []


def test_a_stray_401_marks_nothing_and_a_token_that_works_again_is_unmarked(
    github, installed, model_server, status
):
    agent = installed({"t": HOOK}, tools=["github.read"])
    model_server.decide = calls(LOOK_UP, LOOK_UP)
    github.faults.append(github.unauthorized())
    agent.fire()
    assert topics(agent) == []
    for _ in range(2):
        github.faults += [github.unauthorized()] * 2
        agent.fire()
    assert (topics(agent), status()) == (["connection"], [])


@pytest.mark.parametrize(
    ("steps", "answers", "ending"),
    [
        ([LOOK_UP], [404], "success"),
        ([LOOK_UP, LOOK_UP], [500], "success"),
        ([("read_file", {"path": "none"})], [], "success"),
        ([LOOK_UP, ("write_file", {"path": "a", "content": "b"})], [403], "failed"),
        ([("github_create_issue", {"repo": "a/b", "title": "c"})], [404], "failed"),
        ([LOOK_UP, ("report_failure", {"reason": "The repo is gone."})], [404], "failed"),
    ],
)
def test_which_wakes_have_failed_at_their_job(github, installed, model_server, steps, answers, ending):
    agent = installed({"t": HOOK}, tools=["github.read", "github.write"])
    github.faults += [Page({"message": "No"}, code) for code in answers]
    model_server.decide = calls(*steps)
    agent.fire()
    assert [run.status for run in agent.runs()] == [ending]
    assert topics(agent) == ["failure"] * (ending == "failed")


def test_an_agent_that_reports_an_outage_is_heard_each_time_and_is_not_paused(site, installed, model_server):
    agent = installed({"t": HOOK}, tools=["service:@terminus/web"])
    fetch = "web_fetch", {"url": site.route("/shop", Page("", 503))}
    model_server.decide = calls(fetch, reply="The shop is down.")
    for _ in range(11):
        agent.fire()
    assert [note.text.endswith("It replied: The shop is down.") for note in agent.told()] == [True] * 11
    assert (agent.state().paused, agent.state().succeeded_at) == (None, None)


def test_a_download_that_is_not_there_yet_is_no_failure(site, installed, model_server):
    agent = installed({"t": HOOK}, tools=["service:@terminus/web"])
    model_server.decide = calls(
        ("web_fetch", {"url": site.route("/a.csv", Page("", 404)), "save_to": "a.csv"})
    )
    agent.fire()
    assert ([run.status for run in agent.runs()], topics(agent)) == (["success"], [])


def test_a_parent_gets_the_reply_of_a_sub_agent_whose_calls_all_failed(world, site, model_server):
    manifest = {"kind": "agent", "tools": ["service:@terminus/web"]}
    publish(world, "one", {"AGENT.md": "Check.", "terminus.json": manifest})
    steps = ("hand_to_one", {"task": "Go."}), ("web_fetch", {"url": site.route("/shop", Page("", 503))})
    model_server.queue(*(Reply(calls=[step]) for step in steps), "The shop is down.", "Done.")
    world.chat(agent_with(world, "agent:@ada/one"))
    assert "The shop is down." in model_server.requests[-1].results[0]


def test_a_chat_has_no_report_failure_and_ends_well_whatever_its_calls_did(
    world, github, installed, model_server
):
    agent = installed({}, tools=["github.read"])
    github.tokens.clear()
    model_server.decide = calls(LOOK_UP, ("report_failure", {"reason": "No."}), reply="It is down.")
    run = world.chat(agent.install)
    assert (run.status, len(world.events(run, "tool.denied")), topics(agent)) == (
        "success",
        1,
        ["connection"],
    )


def test_a_reported_failure_keeps_a_watchs_baseline(world, site, installed, model_server):
    site.route("/price", Page("10"))
    agent = installed({"t": {"watch": {"url": site.url("/price")}}})
    world.drain()
    site.route("/price", Page("20"))
    model_server.decide = calls(("report_failure", {"reason": "The sheet is locked."}), reply="Sorry.")
    agent.fire()
    assert [note.text for note in agent.told()] == [
        'The trigger "t" failed. The agent reports: The sheet is locked.'
    ]
    assert world.store.get(WatchMemory.at(agent.state().id)).baseline.text == "10"


def test_a_retry_succeeds_only_once_a_call_works(world, github, installed, model_server):
    agent = installed({"t": HOOK}, tools=["github.read"])
    github.faults.append(Page({}, 500))
    endings = []
    model_server.decide = calls(LOOK_UP)
    run_id = agent.fire().run_id
    for steps in ([], [LOOK_UP]):
        model_server.decide = calls(*steps)
        retry(world.store, run_id)
        world.drain()
        endings.append(world.run(run_id).status)
    assert endings == ["failed", "success"]


def test_a_silent_sender_is_told_once_after_the_grace_and_again_after_it_came_back(world, installed, status):
    agent = installed({"t": HOOK}, policy={"triggers": {"t": {"expect": {"every": "10h"}}}})
    for silences in (1, 2):
        world.jump(11 * HOUR - 5 * MINUTE)
        assert status() == []
        world.jump(5 * MINUTE)
        assert world.store.get(Deadline.at(agent.state().id)) is None  # It costs nothing from here on.
        world.jump(3 * DAY)
        assert (len(agent.told("overdue")), status()) == (silences, [("overdue", "t")])
        agent.fire()


def test_an_expected_call_is_met_by_that_call_alone_and_nothing_is_expected_while_off(
    world, github, installed, model_server
):
    expect = {"every": "24h", "call": "github_list_repos", "grace": 0}
    agent = installed({"t": HOOK}, tools=["github.read"], policy={"triggers": {"t": {"expect": expect}}})
    agent.switch(False)
    world.jump(9 * DAY)
    agent.switch(True)
    for steps in ([LOOK_UP], []):
        world.jump(20 * HOUR)
        model_server.decide = calls(*steps)
        agent.fire()
    assert topics(agent) == []
    world.jump(5 * HOUR)
    [note] = agent.told()
    assert "it should call github_list_repos at least every 24h" in note.text


def test_an_expectation_that_cannot_be_met_is_pointed_out():
    def expecting(**expect):
        keys = {"expect": expect, "days": ["monday", "tuesday", "wednesday", "thursday", "friday"]}
        schedule = {"every": "day", "at": "09:00", "timezone": "UTC"}
        return folder({"triggers": {"t": keys}}, triggers={"t": {"schedule": schedule}})

    assert "gaps of 72h" in expecting(every="24h").warnings[0]
    assert expecting(every="72h").warnings == ()
    assert 'Did you mean "write_file"?' in problems(lambda: expecting(every="72h", call="write_fil"))[0]
    assert "too short" in problems(expecting, every="0")[0]


class Down:
    id, context_tokens = "ollama:down", 10**6

    def cost(self, _):
        return 0

    def respond(self, *_):
        raise ModelUnavailable("Overloaded.")


def test_an_outage_is_told_once_after_a_quarter_of_an_hour(world, installed, status):
    world.models[Down.id] = Down()
    agent = installed({"t": HOOK, "u": HOOK}, models={"default": Down.id})
    agent.fire(), agent.fire(name="u")
    world.advance(14 * MINUTE)
    assert (topics(agent), status()) == ([], [])
    world.advance(2 * MINUTE)
    assert (topics(agent), status()) == (["overdue"], [("held_up", "t"), ("held_up", "u")])
    assert agent.told()[0].text.endswith("Overloaded.")


def test_approvals_are_listed_while_they_wait_and_told_once_when_they_expire(
    world, installed, model_server, status
):
    agent = installed({"t": HOOK}, policy={"approvals": ["write_file"]})
    for name in "ab":
        model_server.decide = calls(("write_file", {"path": name, "content": "b"}))
        agent.fire()
    assert status() == [("approval", None)]
    world.jump(DAY + MINUTE)
    [note] = agent.told("overdue")
    assert "Nobody answered in time whether write_file may run." in note.text
    assert status() == []


def test_a_cap_is_listed_from_four_fifths(world, installed, status):
    agent = installed({}, policy={"budgets": {"usd_per_month": 10}})
    for usd, listed in ((7.9, []), (0.2, [("cap", None)])):
        add_spend(world.store, world.user.id, agent.id, usd)
        assert status() == listed


def test_a_channel_carries_its_topics_and_the_connections_of_its_install(
    world, site, github, installed, model_server, api
):
    agent, unrelated = installed({"t": HOOK}, tools=["github.read"]), installed({})
    channels = {
        "replies": {"topics": ["reply"]},
        "trouble": {"topics": ["failure"], "install": agent.id},
        "unrelated": {"install": unrelated.id},
    }
    heard = {name: [] for name in channels}
    for name, choices in channels.items():
        site.route(f"/{name}", lambda request, name=name: heard[name].append(request.json()) or Page(""))
        api.post(
            "/v1/channels", json={"kind": "webhook", "to": site.url(f"/{name}"), **choices}
        ).raise_for_status()
    model_server.decide = calls(LOOK_UP, reply="News.")
    agent.fire()
    github.tokens.clear()
    agent.fire()
    types = {name: [event["type"] for event in events] for name, events in heard.items()}
    assert types == {
        "replies": ["notification.reply"],
        "trouble": ["notification.connection"],
        "unrelated": [],
    }
    assert "wakeful connect github" in json.dumps(heard["trouble"])
