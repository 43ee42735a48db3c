"""An agent's own schedules and watches, made in conversation."""

import httpx2
import pytest

from tests.support.model_server import Reply
from wakeful.net import Net

TOOLS = ["schedules.manage", "watches.manage"]


@pytest.fixture
def use(world, model_server):
    def call(agent, tool, **arguments):
        model_server.queue(Reply(calls=[(tool, arguments)]))
        assert world.chat(agent.install).status == "success"
        return model_server.requests[-1].results[0]

    return call


def test_an_agent_adds_edits_lists_and_removes_a_schedule(world, installed, use, model_server):
    agent = installed({}, tools=TOOLS)
    world.store.transact(lambda tx: tx.put(world.user.but(timezone="Europe/Madrid")))
    added = use(
        agent, "add_schedule", name="t", every="month", on_day=9, at="11:00", prompt="Water the fern."
    )
    assert "Saturday 2027-01-09 11:00 Europe/Madrid" in added
    use(agent, "edit_schedule", name="t", every="day")
    agent.update({})
    assert "every day at 11:00" in use(agent, "list_schedules")
    world.jump(3600)
    assert "Water the fern." in model_server.requests[-1].prompt
    use(agent, "remove_schedule", name="t")
    world.jump(86400)
    assert len(agent.runs()) == 1


def test_an_agent_adds_a_watch_and_changes_its_condition(installed, use, site):
    agent = installed({}, tools=TOOLS)
    use(agent, "add_watch", name="t", url=site.route("/p", "$30"), pattern=r"\$(\d+)", below=20)
    use(agent, "edit_watch", name="t", above=0)
    assert [note.text for note in agent.told()] == [
        'The number that "t" watches is already 30, which is above 0.'
    ]
    use(agent, "edit_watch", name="t", pattern="")
    assert agent.state().trigger.written() == {"watch": {"url": site.url("/p")}}


@pytest.mark.parametrize(
    ("tool", "arguments", "reason"),
    [
        ("add_schedule", {"name": "new", "every": "day", "at": "25:00"}, "is not a time"),
        ("add_schedule", {"name": "new", "cron": "0 9 * * 1-5"}, "cron"),
        ("add_schedule", {"name": "New One", "every": "hour"}, "not a trigger name"),
        ("add_schedule", {"name": "t", "every": "hour"}, "already a trigger"),
        ("edit_schedule", {"name": "t", "every": "1m"}, "part of the agent's release"),
        ("remove_schedule", {"name": "t"}, "part of the agent's release"),
        ("remove_watch", {"name": "t"}, "no watch named"),
        ("add_watch", {"name": "new", "url": "http://example.com/"}, "https"),
        ("add_watch", {"name": "new", "url": "https://["}, "address"),
        ("add_watch", {"name": "new", "url": "https://example.com/", "interval_minutes": 1}, "15"),
    ],
)
def test_what_a_folder_could_not_declare_is_refused_with_the_reason(installed, use, tool, arguments, reason):
    agent = installed({"t": {"schedule": {"every": "hour"}}}, tools=TOOLS, armed=False)
    before = agent.state()
    assert reason in use(agent, tool, **arguments)
    assert (agent.state(), agent.state("new")) == (before, None)


def test_an_agent_may_make_only_so_many(world, installed, use):
    world.environ["WAKEFUL_OWN_TRIGGERS"] = "1"
    agent = installed({}, tools=TOOLS)
    use(agent, "add_schedule", name="a", every="hour")
    assert "may make 1 schedules" in use(agent, "add_schedule", name="t", every="hour")
    use(agent, "remove_schedule", name="a")
    use(agent, "add_schedule", name="t", every="hour")
    assert agent.state().live


def test_an_agent_cannot_undo_its_installers_switch(installed, use):
    agent = installed({}, tools=TOOLS)
    use(agent, "add_schedule", name="t", every="hour")
    agent.switch(False)
    assert "only they can change" in use(agent, "edit_schedule", name="t", enabled=True)
    use(agent, "remove_schedule", name="t")
    use(agent, "add_schedule", name="t", every="hour")
    assert not agent.state().live


def test_a_watch_keeps_to_the_installs_domains_through_redirects(world, installed, use):
    hosts = []

    def serve(request):
        hosts.append(request.headers["host"])
        return httpx2.Response(
            302, headers={"location": "https://other.example.org/"}, stream=httpx2.ByteStream(b"")
        )

    world.change(net=Net(resolver=lambda *_: ["93.184.216.34"], transport=httpx2.MockTransport(serve)))
    agent = installed({}, tools=TOOLS, policy={"scopes": {"watches.manage": {"domains": ["example.com"]}}})
    use(agent, "add_watch", name="t", url="https://other.example.org/")
    assert agent.state() is None
    use(agent, "add_watch", name="t", url="https://example.com/")
    assert (agent.outcomes(), hosts) == (["failed"], ["example.com"])
    assert "example.com" in use(agent, "list_watches")


def test_a_release_that_takes_the_name_leaves_the_agents_own_running(installed, use):
    agent = installed({}, tools=TOOLS)
    use(agent, "add_schedule", name="t", every="2h")
    agent.update({"t": {"webhook": {}}})
    assert (agent.state().own, agent.state("t-2").trigger.describe()) == (False, "every 2 hours")
    assert "Removed" in use(agent, "remove_schedule", name="t-2")
