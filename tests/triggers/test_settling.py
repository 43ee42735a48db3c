"""Notifications, failure counts, retries and memory."""

import pytest

from tests.support.model_server import Fault, Reply, calls
from wakeful.engine.signals import cancel, retry
from wakeful.runs.firing import fire
from wakeful.runs.jobs import answer
from wakeful.store.spend import add_spend

NO = Fault(400, "The request is refused.")


def send(world, agent, *bodies):
    for body in bodies:
        agent.post(body)
        world.advance(1)


def unsettled(world, agent):
    """Runs one wake, and gives the ring of its settling."""
    fire(world.platform, agent.id, "t")
    answer(world.platform, world.queue.take("wake").key)
    world.clock.advance(1)
    return world.queue.take("dispatch")


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ("\n## Build is green\nAll 40 tests pass.", ["Build is green"]),
        ("```text\nDisk full\n```", ["Disk full"]),
        ("x" * 1000, ["x" * 299 + "…"]),
        ("", []),
        (" \n", []),
        ("NO_REPLY", []),
    ],
    ids=range(6),
)
def test_a_wake_tells_its_opening_line_unless_it_has_nothing_to_say(hook, model_server, reply, told):
    agent = hook()
    model_server.decide = lambda _: reply
    run_id = agent.fire().run_id
    assert [(n.agent, n.text, n.run_id) for n in agent.told()] == [("@ada/agent", t, run_id) for t in told]


def test_a_chat_turn_tells_nobody_of_its_reply_or_its_failure(world, hook, model_server):
    agent = hook()
    model_server.queue("Hello.", NO)
    assert [world.chat(agent.install).status for _ in range(2)] == ["success", "failed"]
    assert agent.told() == []


def test_each_waiting_approval_is_told_once(world, hook, model_server):
    agent = hook(policy={"approvals": ["write_file"]})
    model_server.queue(Reply(calls=[("write_file", {"path": path, "content": "x"}) for path in "ab"]))
    run = world.chat(agent.install)
    world.advance(300)
    assert [(note.topic, note.run_id) for note in agent.told()] == [("approval", run.id)] * 2


def test_only_the_first_failure_in_a_row_is_told_and_a_success_clears_the_count(world, hook, model_server):
    agent = hook()
    model_server.queue(NO, NO, "", NO)
    send(world, agent, "a", "b")
    assert (agent.state().failures, len(agent.told())) == (2, 1)
    send(world, agent, "c", "d")
    assert agent.state().failures == 1
    assert [note.run_id for note in agent.told("failure")] == [agent.runs()[0].id, agent.runs()[3].id]


def test_a_run_over_its_budget_counts_and_a_cancelled_one_does_not(world, hook, model_server):
    agent = hook(policy={"budgets": {"max_turns": 1}})
    model_server.decide = lambda _: calls("list_files")
    agent.fire()
    run_id = fire(world.platform, agent.id, "t").run_id
    world.store.transact(lambda tx: cancel(tx, run_id))
    world.drain()
    assert [run.status for run in agent.runs()] == ["step_exceeded", "cancelled"]
    assert agent.state().failures == 1


def test_a_monthly_cap_is_told_once_a_month_and_is_no_failure(world, hook):
    agent = hook(policy={"budgets": {"usd_per_month": 1}})
    for _ in range(2):
        add_spend(world.store, world.user.id, agent.id, 1)
        send(world, agent, *"abcdefghijk")
        world.jump(29 * 86400)
    assert {run.status for run in agent.runs()} == {"spend_exceeded"}
    assert ([note.topic for note in agent.told()], agent.state().failures) == (["budget", "budget"], 0)


def test_ten_failures_pause_once_and_the_backlog_runs_on_resuming(world, hook, model_server):
    agent = hook()
    model_server.decide = lambda _: NO
    for number in range(20):
        agent.post(str(number))
    world.drain()
    failed = len(agent.runs())
    assert 10 <= failed <= 13  # Three more may be under way at the tenth.
    assert [note.topic for note in agent.told()] == ["failure", "pause"]
    assert agent.post("20").status == 202
    world.jump(6 * 86400)
    assert len(agent.runs()) == failed

    model_server.decide = lambda _: "Done."
    agent.switch(True)
    world.drain()
    assert agent.bodies() == [[str(number)] for number in range(21)]
    assert (agent.state().paused, agent.state().failures) == (None, 0)


def test_a_paused_webhook_drops_a_delivery_after_seven_days_and_says_so(world, hook, model_server):
    agent = hook()
    model_server.queue(*[NO] * 10)
    send(world, agent, *"0123456789", "old")
    world.jump(86400)
    send(world, agent, "new")
    world.jump(6 * 86400)
    agent.switch(True)
    world.drain()
    assert agent.bodies()[10:] == [["new"]]
    assert agent.outcomes()[10:] == ["dropped", "woke"]


def test_a_success_that_settles_late_still_ends_its_row(world, hook, model_server):
    agent = hook()
    model_server.queue(*[NO] * 9, "", NO)
    send(world, agent, *"012345678")
    success, failure = unsettled(world, agent), unsettled(world, agent)
    for ring in (failure, success):
        answer(world.platform, ring.key)
    assert (agent.state().paused, agent.state().failures, len(agent.told("failure"))) == (None, 1, 2)


def test_failures_that_settle_after_a_later_success_are_told_once_and_not_counted(world, hook, model_server):
    agent = hook()
    model_server.queue(NO, NO, "")
    for ring in reversed([unsettled(world, agent) for _ in range(3)]):
        answer(world.platform, ring.key)
    assert (agent.state().failures, [note.run_id for note in agent.told()]) == (0, [agent.runs()[0].id])


def test_a_run_that_was_retried_before_it_settled_is_told_as_it_ended(world, hook, model_server):
    agent = hook()
    model_server.queue(NO)
    stale = unsettled(world, agent)
    retry(world.store, agent.runs()[0].id)
    world.drain()
    answer(world.platform, stale.key)
    assert ([note.topic for note in agent.told()], agent.state().failures) == (["reply"], 0)


def test_a_retry_resumes_a_wake_with_its_deliveries_and_counts_once(world, hook, model_server):
    agent = hook()
    model_server.queue(NO, NO, calls("read_file", path="/deliveries/index.jsonl"))
    send(world, agent, "the payload")
    for failures in (1, 0):
        retry(world.store, agent.runs()[0].id)
        world.advance(1)
        assert agent.state().failures == failures
    assert "the payload" in model_server.requests[-1].prompt
    assert "the payload" in model_server.requests[-1].results[0]
    assert [note.topic for note in agent.told()] == ["failure", "reply"]


@pytest.mark.parametrize(
    ("minutes", "status", "topic"), [(40, "success", "reply"), (70, "failed", "failure")]
)
def test_a_wake_waits_out_an_outage_for_an_hour(world, hook, model_server, minutes, status, topic):
    agent, until = hook(), world.clock.now() + minutes * 60
    model_server.decide = lambda _: Fault(503, "Overloaded.") if world.clock.now() < until else "Done."
    agent.post("a")
    world.advance(75 * 60)
    assert ([run.status for run in agent.runs()], [note.topic for note in agent.told()]) == (
        [status],
        ["overdue", topic],
    )


def test_a_wake_is_told_its_last_success_and_replies_even_before_they_settle(world, hook, model_server):
    agent = hook()
    model_server.queue("One.", "Two.", NO, "Three.", "", "Four.")
    for _ in range(7):
        world.clock.advance(59)
        unsettled(world, agent)
    first, last = model_server.requests[0].prompt, model_server.requests[-1].prompt
    assert "has not succeeded before" in first
    assert "last succeeded on Monday 2027-01-04 09:05" in last
    assert "One." not in last and last.index("Two.") < last.index("Three.") < last.index("Four.")


def test_a_reply_is_remembered_through_any_number_of_silent_wakes(hook, model_server):
    agent = hook()
    model_server.queue("The disk is full.", *[""] * 12)
    for _ in range(13):
        agent.fire()
    assert "The disk is full." in model_server.requests[-1].prompt


def test_a_wake_cannot_overwrite_what_another_wrote_since_it_read(world, hook, model_server):
    agent = hook()
    model_server.queue(calls("write_file", path="seen", content="0"), "")
    agent.fire()
    model_server.queue(calls("read_file", path="seen"))
    model_server.decide = lambda _: Fault(503, "Overloaded.")
    agent.fire()
    model_server.queue(calls("write_file", path="seen", content="other"), "")
    agent.fire()
    model_server.queue(calls("write_file", path="seen", content="stale"), "")
    world.advance(120)
    assert "Another run changed" in model_server.requests[-1].results[-1]
    assert world.workspace(agent.install) == {"seen": b"other"}
