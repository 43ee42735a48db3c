import pytest

from tests.support.model_server import Reply, calls
from tests.support.tools import answer, approvals, assert_paired, recorder, tighten, tool
from wakeful.engine.signals import cancel
from wakeful.engine.start import NewRun, start_run
from wakeful.engine.summaries import template
from wakeful.engine.tool import Pending
from wakeful.errors import Invalid, NotFound, Refused
from wakeful.runs.chat import say
from wakeful.store.lanes import Seat
from wakeful.store.notifications import Notification
from wakeful.store.tick import tick

DAY = 86_400


@pytest.fixture
def sent(world):
    return recorder(world, "send", grant="slack.write", reach=lambda a: {"channels": [a.get("to", "")]})


@pytest.fixture
def install(world, sent):
    return tighten(world, world.install(), approvals=["slack.write"])


def test_of_three_calls_the_free_and_the_approved_run_once_and_the_refused_never(
    world, model_server, install, sent
):
    free = recorder(world, "note")
    model_server.queue(Reply(calls=[("send", {"to": "A"}), ("note", {}), ("send", {"to": "B"})]), "Done.")
    run = world.chat(install)
    a, b = approvals(world)
    assert (run.status, free, sent) == ("waiting", [{}], [])
    assert (a.tool, a.arguments, b.arguments) == ("send", {"to": "A"}, {"to": "B"})

    answer(world, b, False, "Not B.")
    world.drain()
    assert world.run(run).status == "waiting"
    for _ in range(2):
        answer(world, a)
        world.drain()
    assert (world.run(run).status, free, sent, approvals(world)) == ("success", [{}], [{"to": "A"}], [])
    assert "Not B." in model_server.requests[-1].results[2]
    with pytest.raises(Refused, match="already refused"):
        answer(world, b)


def test_an_answer_that_comes_while_a_sibling_runs_is_not_lost(world, model_server, install, sent):
    world.tools.append(tool("slow", lambda *_: answer(world, approvals(world)[0]) or "Slow."))
    model_server.queue(Reply(calls=[("send", {"to": "A"}), ("slow", {})]), "Done.")
    assert (world.chat(install).status, sent) == ("success", [{"to": "A"}])


@pytest.mark.parametrize("noticed", [True, False])
def test_an_approval_lapses_after_a_day_and_is_then_refused(world, model_server, install, sent, noticed):
    model_server.queue(calls("send", to="A"))
    run = world.chat(install)
    [approval] = approvals(world)
    world.jump(DAY - 300)
    assert world.run(run).status == "waiting"
    world.advance(301) if noticed else world.clock.advance(301)
    with pytest.raises(Refused, match="lapsed"):
        answer(world, approval)
    world.jump(0)
    assert (world.run(run).status, sent, approvals(world)) == ("expired", [], [])


def test_waiting_does_not_count_against_the_time_budget(world, model_server, install):
    model_server.queue(calls("send", to="A"), "Done.")
    run = world.chat(install)
    world.jump(20 * 3600)
    answer(world, approvals(world)[0])
    world.drain()
    assert world.run(run).status == "success"
    assert world.run(run).usage.seconds < 1


@pytest.mark.parametrize("check", ["deny", "scope", "grant"])
def test_what_was_tightened_during_the_wait_applies(world, model_server, install, sent, check):
    model_server.queue(calls("send", to="A"), "Oh.")
    run = world.chat(install)
    if check == "grant":
        world.tools.clear()
    else:
        rules = {"deny": ["send"]} if check == "deny" else {"scopes": {"slack.write": {"channels": ["b"]}}}
        tighten(world, install, **rules)
    answer(world, approvals(world)[0])
    world.drain()
    assert ([event["check"] for event in world.events(run, "tool.denied")], sent) == ([check], [])


@pytest.mark.parametrize("parked_first", [True, False])
def test_a_new_message_cancels_a_turn_that_waits(world, model_server, install, sent, parked_first):
    model_server.queue(calls("send", to="A"), "All right.")
    first = say(world.store, install, "Send it.")
    if parked_first:
        world.drain()
    second = world.chat(install, "Never mind.", conversation_id=first.conversation_id)
    assert (world.run(first).status, second.status, sent, approvals(world)) == (
        "cancelled",
        "success",
        [],
        [],
    )
    assert_paired(model_server.requests[-1])


def test_a_waiting_wake_holds_up_no_later_one(world, model_server, install):
    model_server.queue(calls("send", to="A"), "Second.", "First.")
    wakes = [
        NewRun(world.store.new_id("run"), install, "Wake.", trigger="t", seats=[Seat(lane="t")]) for _ in "ab"
    ]
    for wake in wakes:
        world.store.transact(lambda tx, wake=wake: start_run(tx, wake))
    world.drain()
    assert [world.run(wake).status for wake in wakes] == ["waiting", "success"]
    answer(world, approvals(world)[0])
    world.drain()
    assert world.run(wakes[0]).reply == "First."


def test_cancelling_a_waiting_run_withdraws_its_approvals(world, model_server, install):
    model_server.queue(Reply(calls=[("send", {"to": str(n)}) for n in range(120)]))
    run = world.chat(install)
    assert len(approvals(world)) == 120
    world.store.transact(lambda tx: cancel(tx, run.id))
    world.drain()
    assert (world.run(run).status, approvals(world)) == ("cancelled", [])


def slow_job(world, name):
    """A tool that never gets done, and the list of its looks at the job."""
    looks = []
    world.tools.append(tool(name, lambda _, call: looks.append(call.state) or Pending({"job": 1}, 600)))
    return looks


def rests(world):
    """Whether the work that is due comes to an end."""
    return not all(world.step() for _ in range(20))


def test_an_approved_job_ahead_of_one_under_way_keeps_no_worker_busy(world, model_server):
    approved, free = slow_job(world, "film"), slow_job(world, "score")
    model_server.queue(Reply(calls=[("film", {}), ("score", {})]))
    world.chat(tighten(world, world.install(), approvals=["film"]))
    answer(world, approvals(world)[0])
    world.drain()
    world.clock.advance(601)
    tick(world.platform.store)
    assert rests(world)
    assert (len(approved), len(free)) == (2, 3)


def test_a_job_under_way_needs_no_approval_that_is_listed_later(world, model_server):
    looks, install = slow_job(world, "film"), world.install()
    model_server.queue(calls("film"))
    world.chat(install)
    tighten(world, install, approvals=["film"])
    world.clock.advance(601)
    tick(world.platform.store)
    assert rests(world)
    assert (len(looks), approvals(world)) == (2, [])


def test_a_job_that_is_denied_while_under_way_is_not_said_never_to_have_run(world, model_server):
    looks, install = slow_job(world, "film"), world.install()
    model_server.queue(calls("film"), "Oh.")
    run = world.chat(install)
    tighten(world, install, deny=["film"])
    world.jump(601)
    assert (len(looks), [made.outcome for made in world.run(run).effects]) == (1, ["unknown"])
    assert "may or may not have taken effect" in model_server.requests[-1].results[0]


def notifications(world):
    return [note.text for note in world.store.all(Notification.of(world.user.id))]


def refuse_look_up(*_):
    raise NotFound("There is no such mail.")


@pytest.mark.parametrize(
    ("summary", "shown"),
    [
        (None, "Call send with to: A, B; n: 2"),
        (template("Mail {to}"), "Mail A, B"),
        (lambda *_: "To A\n\nApproved \u202eyb", "To A Approved <U+202E>yb"),
        (lambda *_: "x" * 1000, "x" * 399 + "…"),
        (
            refuse_look_up,
            "Call send with to: A, B; n: 2. Its details could not be looked up: There is no such mail.",
        ),
        (template("Mail {misspelled}"), "Call send with to: A, B; n: 2"),
    ],
    ids=["default", "template", "disguised", "long", "failed look-up", "broken"],
)
def test_the_card_and_its_notification_say_what_will_happen(world, model_server, summary, shown):
    recorder(world, "send", summary=summary)
    model_server.queue(calls("send", to=["A", "B"], cc=None, n=2))
    world.chat(tighten(world, world.install(), approvals=["send"]))
    assert [card.summary for card in approvals(world)] == [shown]
    assert notifications(world) == [f"A call to send waits for your approval. {shown}"]


@pytest.mark.parametrize(("to", "check"), [("B", None), ("C", "deny"), ("D", "scope")])
def test_edited_arguments_pass_the_gate_again_and_the_model_is_told(world, model_server, sent, to, check):
    rules = {"deny": ['send(to="C")'], "scopes": {"slack.write": {"channels": ["A", "B", "C"]}}}
    model_server.queue(calls("send", to="A"), "Done.")
    run = world.chat(tighten(world, world.install(), approvals=["slack.write"], **rules))
    [card] = approvals(world)
    for _ in range(2):
        answer(world, card, arguments={"to": to})
    with pytest.raises(Refused, match="other arguments"):
        answer(world, card)
    world.drain()
    assert sent == ([] if check else [{"to": to}])
    assert [event["check"] for event in world.events(run, "tool.denied")] == ([check] if check else [])
    [told] = model_server.requests[-1].results
    assert ("edited the arguments" in told, f'{{"to": "{to}"}}' in told) == (True, True)


@pytest.mark.parametrize("slip", [{"path": "a"}, {"path": "a", "content": "x", "contnet": "y"}])
def test_a_slip_in_an_edit_is_refused_and_the_card_stays(world, model_server, slip):
    model_server.queue(calls("write_file", path="a", content="x"))
    world.chat(world.install(policy={"approvals": ["write_file"]}))
    [card] = approvals(world)
    with pytest.raises(Invalid, match=r"still waits.*cont"):
        answer(world, card, arguments=slip)
    assert approvals(world) == [card]
