"""Filtering runs, and retrying many."""

import pytest

from tests.registry.samples import DAILY, DAY
from tests.support.faults import Counting
from tests.support.model_server import Fault
from wakeful.engine.signals import cancel
from wakeful.ports.clock import iso
from wakeful.runs import history
from wakeful.runs.chat import say


@pytest.fixture
def week(api, world, model_server):
    """The ids of four runs by name. They are a day apart, and the newest is last."""
    ada = api.owner
    install, ids = ada.install(ada.publish("clerk", triggers=DAILY)), {}
    for name, reply in {"good": "Paid the ÉTÉ invoice.", "bad": Fault(401, "Key revoked.")}.items():
        model_server.queue(reply)
        ids[name] = ada.chat(install, f"Order {name}-17.")["id"]
        world.clock.advance(DAY)
    model_server.queue(Fault(401, "Key revoked."))
    ada.post(f"/v1/installs/{install.id}/triggers/daily/run")
    world.drain()
    ids["wake"] = ada.get("/v1/runs")["items"][0]["id"]
    world.clock.advance(DAY)
    ids["stopped"] = say(world.store, install, "Never mind.").id
    world.store.transact(lambda tx: cancel(tx, ids["stopped"]))
    world.drain()
    return ids


def everything(person, route, **query):
    """Unlike `person.items`, it takes `status` as a filter."""
    page = person.request("GET", route, **query).raise_for_status().json()
    return page["items"] + (
        everything(person, route, **query | {"cursor": page["next"]}) if page["next"] else []
    )


def test_runs_are_found_by_status_date_trigger_and_text(api, world, week):
    names, yesterday = {id: name for name, id in week.items()}, iso(world.clock.now() - 1.5 * DAY)
    install = api.owner.get(f"/v1/runs/{week['good']}")["install"]
    for query, expected in [
        ({"status": "failed"}, "wake bad"),
        ({"status": ["success", "cancelled"]}, "stopped good"),
        ({"since": yesterday}, "stopped wake"),
        ({"until": yesterday}, "bad good"),
        ({"since": "60h", "until": "12h"}, "wake bad"),
        ({"since": "0001-01-01", "until": "9999-12-31"}, "stopped wake bad good"),
        ({"trigger": "daily"}, "wake"),
        ({"search": "été"}, "good"),
        ({"search": "revoked", "since": "36h"}, "wake"),
        ({"search": "BAD-17"}, "bad"),
        ({"search": "never mind"}, "stopped"),
        ({"retryable": True}, "wake bad"),
        ({"retryable": True, "status": ["cancelled", "success"]}, "stopped"),
    ]:
        for route in ("/v1/runs", f"/v1/installs/{install}/runs"):
            found = everything(api.owner, route, limit=1, **query)
            assert " ".join(names[run["id"]] for run in found) == expected, query
    assert "not a time" in api.owner.get("/v1/runs", since="last week", status=400)["detail"]


def test_a_search_is_bounded_per_request_and_reads_no_run_outside_its_dates(api, world, week, monkeypatch):
    monkeypatch.setattr(history, "MAX_EXAMINED", 3)
    first = api.owner.get("/v1/runs", search="été")
    assert (first["items"], first["next"]) == ([], week["bad"])
    now = world.clock.now()
    world.store.table = table = Counting(world.store.table)
    page = history.find_runs(
        world.store, world.user.id, history.RunFilter(since=now - 2.5 * DAY, until=now - 1.5 * DAY), 9
    )
    assert ([run.id for run in page.items], page.next, table.requests) == ([week["bad"]], None, 2)


def test_a_bulk_retry_skips_what_it_cannot_retry_and_goes_on(api, world, model_server, week):
    assert api.user("bob").post("/v1/runs/retry", {"runs": [week["bad"]]})["retried"] == []
    model_server.decide = lambda _: "Mended."
    ids = [week["good"], week["bad"], "run_none", week["wake"], week["bad"]]
    outcome = api.owner.post("/v1/runs/retry", {"runs": ids})
    world.drain()
    assert outcome["retried"] == [week["bad"], week["wake"]]
    assert [run["id"] for run in outcome["skipped"]] == [week["good"], "run_none"]
    assert len(api.owner.items("/v1/runs", search="Mended.")) == 2
    assert not api.owner.request("POST", "/v1/runs/retry", {"runs": ["run_x"] * 51}).is_success
