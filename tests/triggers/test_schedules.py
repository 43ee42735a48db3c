import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.model_server import Fault, calls
from wakeful.errors import Unavailable
from wakeful.ports.clock import iso
from wakeful.runs.jobs import answer
from wakeful.store.tick import tick
from wakeful.store.triggers import Slot
from wakeful.triggers.sync import replan, sync_triggers

HOURLY = {"t": {"schedule": {"every": "hour", "timezone": "UTC"}}}


def slots(agent):
    return [run.cause["slot"] for run in agent.runs()]


def live_through(world, agent, count):
    for _ in range(count):
        world.jump(world.store.get(Slot.at(agent.state().id)).instant - world.clock.now())


def move_to(world, zone):
    world.store.transact(lambda tx: tx.put(world.user.but(timezone=zone)))


@pytest.mark.parametrize(
    ("schedule", "start", "expected"),
    [
        (
            {"every": "day", "at": "02:20", "timezone": "Europe/Madrid"},
            "2027-10-30T12:00:00+02:00",
            ["2027-10-31T00:20", "2027-11-01T01:20"],
        ),
        (
            {"every": "day", "at": "02:15", "timezone": "America/Chicago"},
            "2027-03-13T12:00:00-06:00",
            ["2027-03-14T08:00", "2027-03-15T07:15"],
        ),
        (
            {"every": "month", "on_day": 31, "at": "09:00"},
            "2028-01-01T00:00:00Z",
            ["2028-01-31T09:00", "2028-02-29T09:00", "2028-03-31T09:00", "2028-04-30T09:00"],
        ),
        (
            {"cron": "0 7 10 * 3"},
            "2027-06-01T00:00:00Z",
            ["2027-06-02T07:00", "2027-06-09T07:00", "2027-06-10T07:00", "2027-06-16T07:00"],
        ),
        ({"every": "90m"}, "2027-06-01T00:07:00Z", ["2027-06-01T01:37", "2027-06-01T03:07"]),
    ],
)
def test_each_slot_runs_once_through_clock_changes_and_month_ends(
    world, installed, schedule, start, expected
):
    world.clock.set(start)
    world.store.retention = 365 * 86400
    agent = installed({"t": {"schedule": schedule}})
    live_through(world, agent, len(expected))
    assert [iso(run.created_at)[:16] for run in agent.runs()] == expected
    assert {run.status for run in agent.runs()} == {"success"}


@pytest.mark.parametrize("seed", range(12))
def test_wakes_agree_with_a_minute_by_minute_reckoning_around_clock_changes(world, installed, seed):
    chance = random.Random(seed)
    name, change = [
        ("Europe/Madrid", "2027-03-28"),
        ("Europe/Madrid", "2027-10-31"),
        ("America/Chicago", "2027-03-14"),
        ("America/Chicago", "2027-11-07"),
        ("Australia/Lord_Howe", "2027-04-04"),
        ("Australia/Lord_Howe", "2027-10-03"),
    ][seed % 6]
    hour, minute = chance.choice([1, 2, 2]), chance.randrange(60)
    start = datetime.fromisoformat(change).replace(tzinfo=UTC) - timedelta(days=2)
    # A daily time fires in the first minute at which the wall clock has reached it that day.
    expected, reached = [], start.astimezone(ZoneInfo(name)).replace(tzinfo=None)
    for passed in range(1, 4 * 24 * 60):
        now = start + timedelta(minutes=passed)
        wall = now.astimezone(ZoneInfo(name)).replace(tzinfo=None)
        if reached < wall.replace(hour=hour, minute=minute) <= wall:
            expected.append(iso(now.timestamp()))
        reached = max(reached, wall)

    world.clock.set(start.timestamp())
    move_to(world, name)
    agent = installed({"t": {"schedule": {"every": "day", "at": f"{hour}:{minute:02}", "timezone": "user"}}})
    while (left := now.timestamp() - world.clock.now()) > 0:
        world.jump(min(chance.randrange(6 * 3600), left))
    assert slots(agent) == expected
    assert all(iso(run.created_at) >= run.cause["slot"] for run in agent.runs())


def test_a_ring_that_comes_early_or_twice_starts_nothing_more(world, installed):
    agent = installed(HOURLY)
    key = Slot.at(agent.state().id).key
    world.clock.advance(3599.9)
    assert not answer(world.platform, key)
    world.clock.advance(0.1)
    assert [answer(world.platform, key), answer(world.platform, key)] == [True, False]
    assert slots(agent) == ["2027-01-04T10:00:00Z"]


def test_after_an_outage_the_latest_slot_runs_and_the_rest_are_missed(world, installed, model_server):
    agent = installed(HOURLY)
    world.advance(57 * 60)
    world.jump(3 * 3600 + 7 * 60)
    assert slots(agent) == ["2027-01-04T13:00:00Z"]
    assert [(o.outcome, iso(o.at)[11:16]) for o in agent.history()] == [
        ("missed", "10:00"),
        ("missed", "11:00"),
        ("missed", "12:00"),
        ("woke", "13:00"),
    ]
    assert "missed and will not run: 3" in model_server.requests[0].prompt


def test_a_month_without_ticks_accounts_for_every_minute(world, installed):
    agent = installed({"t": {"schedule": {"every": "1m"}}})
    world.jump(30 * 86400)
    assert len(agent.runs()) == 1
    assert sum(o.count for o in agent.history() if o.outcome == "missed") == 30 * 1440 - 1


def test_a_slot_still_runs_once_when_the_queue_refuses_the_ring(world, installed, monkeypatch):
    def refuse(_):
        raise Unavailable("The queue is down.")

    agent = installed(HOURLY)
    world.clock.advance(3600)
    with monkeypatch.context() as patch:
        patch.setattr(world.queue, "ring", refuse)
        answer(world.platform, Slot.at(agent.state().id).key)
    world.advance(300)
    assert [run.status for run in agent.runs()] == ["success"]


def test_a_slot_that_falls_due_while_the_last_still_runs_is_skipped(world, installed, model_server):
    agent = installed({"t": {"schedule": {"every": "1m"}}})
    model_server.decide = lambda _: Fault(503, "Overloaded.")
    world.advance(130)
    assert agent.outcomes() == ["woke", "skipped"]


def test_a_wake_that_waits_for_approval_does_not_stop_the_schedule(world, installed, model_server):
    agent = installed(HOURLY, policy={"approvals": ["write_file"]})
    model_server.queue(calls("write_file", path="a", content="b"))
    live_through(world, agent, 2)
    assert [run.status for run in agent.runs()] == ["waiting", "success"]


def test_a_new_time_zone_moves_only_the_schedules_that_follow_the_user(world, installed):
    daily = {"every": "day", "at": "18:00"}
    agent = installed({"t": {"schedule": {**daily, "timezone": "user"}}, "utc": {"schedule": daily}})
    move_to(world, "Asia/Kolkata")
    replan(world.store, agent.install)
    world.jump(10 * 3600)
    assert slots(agent) == ["2027-01-04T12:30:00Z"]
    assert [run.cause["slot"] for run in agent.runs("utc")] == ["2027-01-04T18:00:00Z"]


def test_a_slot_that_has_come_is_not_lost_to_a_new_time_zone(world, installed):
    agent = installed({"t": {"schedule": {"every": "day", "at": "10:00", "timezone": "user"}}})
    world.clock.advance(3601)
    move_to(world, "Asia/Tokyo")
    replan(world.store, agent.install)
    world.jump(0)
    assert slots(agent) == ["2027-01-04T10:00:00Z"]


def test_an_interval_counts_from_switching_on_and_not_from_an_update(world, installed):
    agent = installed({"t": {"schedule": {"every": "30m"}, "enabled": False}})
    world.jump(7 * 60)
    agent.switch(True)
    world.jump(10 * 60)
    agent.update({"t": {"schedule": {"every": "30m"}, "prompt": "New words."}})
    live_through(world, agent, 1)
    assert slots(agent) == ["2027-01-04T09:37:00Z"]


def test_slots_that_pass_while_it_is_off_are_neither_run_nor_missed(world, installed):
    agent = installed(HOURLY)
    agent.switch(False)
    world.jump(5.5 * 3600)
    agent.switch(True)
    world.advance(120)
    assert agent.history() == []


def test_schedules_that_share_a_minute_are_all_recorded_and_run_a_few_at_a_time(world, installed):
    agent = installed({})
    hourly = installed(HOURLY).state().trigger
    sync_triggers(world.store, agent.install, {f"s{n}": hourly for n in range(100)})
    world.clock.advance(3600)
    tick(world.platform.store)
    while ring := world.queue.take("dispatch"):
        answer(world.platform, ring.key)
    assert all(agent.outcomes(f"s{n}") == ["woke"] for n in range(100))
    assert len(list(iter(lambda: world.queue.take("wake"), None))) == 8
