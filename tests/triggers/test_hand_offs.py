"""A schedule's wakes never overlap, also when one has handed its work to another agent."""

import pytest

from tests.support.model_server import Fault, Reply, calls
from tests.support.services import agent_with, publish
from tests.support.tools import answer, approvals
from wakeful.manifest.triggers import Trigger
from wakeful.runs.firing import fire
from wakeful.store.lanes import Ticket
from wakeful.triggers.sync import sync_triggers

WRITE = ("write_file", {"path": "a", "content": "b"})


def scheduled(world, helpers):
    """An install whose wake can hand work down this chain of agents. Writing a file needs approval."""
    tools = []
    for slug in reversed(helpers):
        publish(world, slug, {"AGENT.md": "Help.", "terminus.json": {"kind": "agent", "tools": tools}})
        tools = [f"agent:@ada/{slug}"]
    install = agent_with(world, *tools, policy={"approvals": ["write_file"]})
    sync_triggers(world.store, install, {"t": Trigger(schedule={"every": "24h"})})
    return install


def wake(world, install):
    run_id = fire(world.platform, install.id, "t").run_id
    world.drain()
    return run_id


@pytest.mark.parametrize("helpers", [["one"], ["one", "two"]])
def test_an_approved_child_waits_for_the_wake_that_started_meanwhile(world, model_server, helpers):
    install = scheduled(world, helpers)
    model_server.queue(
        *(calls(f"hand_to_{slug}", task="Go.") for slug in helpers), calls(WRITE[0], **WRITE[1])
    )
    first = wake(world, install)
    model_server.decide = lambda _: Fault(503, "Overloaded.")
    second = wake(world, install)  # It holds the schedule's permit while it waits out the fault.
    asked = len(model_server.requests)
    answer(world, *approvals(world))
    world.drain()
    assert (len(model_server.requests), world.run(first).status) == (asked, "queued")
    model_server.decide = lambda _: "Done."
    world.advance(120)
    assert [world.run(run_id).status for run_id in (first, second)] == ["success"] * 2


@pytest.mark.parametrize("helpers", [["one"], ["one", "two"]])
def test_the_next_wake_waits_for_an_approved_child(world, model_server, helpers):
    install = scheduled(world, helpers)
    model_server.queue(
        *(calls(f"hand_to_{slug}", task="Go.") for slug in helpers), calls(WRITE[0], **WRITE[1])
    )
    first = wake(world, install)
    model_server.decide = lambda _: Fault(503, "Overloaded.")
    answer(world, *approvals(world))
    world.drain()
    second = wake(world, install)
    assert not world.run(first).blocked and not world.store.get(Ticket.at(second)).admitted


@pytest.mark.parametrize("helpers", [["one"], ["one", "two"]])
def test_the_next_wake_waits_for_a_child_whose_parent_also_waits_for_approval(world, model_server, helpers):
    install = scheduled(world, helpers)
    *above, last = (calls(f"hand_to_{slug}", task="Go.") for slug in helpers)
    model_server.queue(*above, Reply("", calls=[*last.calls, WRITE]))
    model_server.decide = lambda _: Fault(503, "Overloaded.")
    wake(world, install)
    assert approvals(world) and not world.store.get(Ticket.at(wake(world, install))).admitted
