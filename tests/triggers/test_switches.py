"""Installing, updating, switching and removing."""

import pytest

from tests.support.model_server import Fault, calls
from wakeful.registry.people.removal import uninstall
from wakeful.store.due import SHARDS
from wakeful.store.triggers import InstalledTrigger, Occurrence
from wakeful.triggers.sync import remove_triggers, sync_triggers

HOURLY = {"schedule": {"every": "hour"}}


def pending(world):
    rows = [row for shard in range(SHARDS) for row in world.store.table.ringing(shard, 2**40, 1000)]
    return [row for row in rows if not row.key.pk.startswith("retire#")]  # Those are old releases.


def test_syncing_again_changes_nothing(world, installed, site):
    triggers = {"t": {"schedule": {"every": "2h"}}, "w": {"watch": {"url": site.route("/p", "Hi")}}}
    agent = installed(triggers)
    world.advance(600)
    before = pending(world)
    agent.update(triggers)
    assert pending(world) == before and len(before) == 2


@pytest.mark.parametrize("choice", [True, False])
def test_the_installers_choice_survives_every_update(world, installed, choice):
    agent = installed({"t": {**HOURLY, "enabled": not choice}})
    assert agent.state().enabled is not choice
    agent.switch(choice)
    for triggers in ({"t": {"webhook": {}}}, {}, {"t": {**HOURLY, "enabled": not choice, "prompt": "New."}}):
        agent.update(triggers)
    world.jump(3600)
    assert (agent.state().enabled, len(agent.runs())) == (choice, int(choice))


def test_a_changed_schedule_fires_only_at_its_new_time(world, installed):
    agent = installed({"t": HOURLY})
    agent.update({"t": {"schedule": {"every": "day", "at": "10:30"}}})
    world.advance(2 * 3600)
    assert [run.cause["slot"] for run in agent.runs()] == ["2027-01-04T10:30:00Z"]


def test_a_url_and_its_waiting_deliveries_survive_an_update(world, hook):
    agent = hook(3600)
    agent.post("a")
    world.advance(30)
    agent.update({"t": {"webhook": {"coalesce_seconds": 60}}})
    agent.post("b")
    world.advance(30)
    assert agent.bodies() == [["a", "b"]]


def test_deliveries_accepted_before_switching_off_wait_until_it_is_on(world, hook):
    agent = hook(60)
    agent.post("a")
    agent.switch(False)
    world.advance(300)
    assert agent.runs() == []
    agent.switch(True)
    world.drain()
    assert agent.bodies() == [["a"]]


def test_unarmed_triggers_fire_only_by_hand(world, installed, site):
    agent = installed({"t": HOURLY, "w": {"watch": {"url": site.route("/p", "Hi")}}}, armed=False)
    assert pending(world) == []
    assert (agent.fire().outcome, agent.fire(name="w").outcome) == ("woke", "recorded")
    assert pending(world) == []


def test_removing_a_trigger_stops_all_of_its_pending_work(world, hook, model_server):
    agent = hook(policy={"approvals": ["write_file"]})
    model_server.queue(calls("write_file", path="a", content="b"))
    model_server.decide = lambda _: Fault(503, "Overloaded.")
    for _ in range(120):
        agent.post("a")
    world.drain()
    agent.update({})
    world.drain()
    assert [run.status for run in agent.runs()] == ["cancelled"] * 5
    assert (agent.post("a").status, pending(world)) == (404, [])


def test_a_webhook_that_comes_back_has_its_url_but_not_the_deliveries_that_were_dropped(world, hook):
    agent = hook(60)
    agent.post("old")
    agent.update({})
    world.drain()
    agent.update({"t": {"webhook": {}}})
    world.advance(180)
    assert (agent.runs(), agent.post("a").status) == ([], 202)


def test_a_removed_install_keeps_no_work_and_a_late_sync_brings_none_back(world, installed, site):
    agent = installed({"t": {"webhook": {}}, "s": HOURLY, "w": {"watch": {"url": site.route("/p", "Hi")}}})
    declared = {"s": agent.state("s").trigger}
    agent.post("a", secret=agent.url())
    world.store.transact(lambda tx: tx.delete(agent.install.ref))
    remove_triggers(world.store, agent.id)
    sync_triggers(world.store, agent.install, declared)
    world.drain()
    assert (pending(world), list(world.store.all(InstalledTrigger.of(agent.id))), site.requests) == (
        [],
        [],
        [],
    )


def test_history_goes_with_its_trigger_and_with_its_install(world, installed, site):
    watch = {"watch": {"url": site.route("/p", "Hi")}}
    agent = installed({"gone": watch, "kept": watch})
    world.drain()
    gone, kept = (Occurrence.of(agent.state(name).id) for name in ("gone", "kept"))
    assert world.store.page(gone).items
    agent.update({"kept": watch})
    world.drain()
    assert world.store.page(kept).items and not world.store.page(gone).items
    uninstall(world.store, agent.install)
    world.drain()
    assert not world.store.page(kept).items


def test_uninstalling_erases_the_history_that_an_earlier_release_left_of_a_removed_trigger(world, installed):
    agent = installed({"t": HOURLY})
    line = agent.fire()
    agent.update({})
    world.drain()
    world.store.transact(lambda tx: tx.put(line))
    uninstall(world.store, agent.install)
    world.advance(180)
    assert world.store.get(line.ref) is None
