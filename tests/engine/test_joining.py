"""Identical calls share one card, and approving that card runs the call once."""

import itertools

import pytest

from tests.support.faults import FAULTS, Killed, inject, once_at
from tests.support.model_server import Reply, calls
from tests.support.services import api_of
from tests.support.tools import answer, approvals, recorder, tighten, tool
from wakeful.engine.approvals import MAX_GROUP
from wakeful.engine.signals import cancel
from wakeful.engine.start import NewRun, start_run
from wakeful.engine.tool import Effect, Result
from wakeful.errors import Refused
from wakeful.notify.inbox import open_card
from wakeful.runs.jobs import answer as take
from wakeful.store.lanes import Seat
from wakeful.store.notifications import Notification
from wakeful.store.runs import CallGroup, RunJob

HOUR = 3600
MAIL = {"to": "Grace"}


def send_once(asked):
    return "Done." if asked.results else calls("send", **MAIL)


@pytest.fixture
def sent(world, model_server):
    model_server.decide = send_once
    return recorder(world, "send")


@pytest.fixture
def install(world, sent):
    return tighten(world, world.install(), approvals=["send"])


def queue_wake(world, install):
    new = NewRun(world.store.new_id("run"), install, "Wake.", trigger="often", seats=[Seat(lane="often")])
    return world.store.transact(lambda tx: start_run(tx, new))


def wake(world, install):
    run = queue_wake(world, install)
    world.drain()
    return run


def stop(world, run):
    world.store.transact(lambda tx: cancel(tx, run.id))


def statuses(world, *runs):
    return [world.run(run).status for run in runs]


def left_over(world):
    return approvals(world) + list(world.store.all(CallGroup.of(world.user.id)))


def test_six_calls_for_three_mails_make_three_cards_and_send_each_once(world, model_server, install, sent):
    mails = [{"id": f"m{n}"} for n in (1, 2, 3)]
    model_server.decide = lambda asked: "" if asked.results else Reply(calls=[("send", m) for m in mails])
    first, second = wake(world, install), wake(world, install)
    cards = approvals(world)
    assert [(card.arguments, card.run_id, card.joined) for card in cards] == [
        (mail, first.id, (second.id,)) for mail in mails
    ]
    assert len(list(world.store.all(Notification.of(world.user.id)))) == 3
    before, after = (request.prompt for request in model_server.requests)
    assert "already wait" not in before
    assert "already wait" in after
    assert after.count('send {"id": "m') == 3

    for card in cards:
        answer(world, card)
    world.drain()
    assert (sent, statuses(world, first, second), left_over(world)) == (mails, ["success"] * 2, [])
    assert [event["made_by"] for event in world.events(second, "tool.finished")] == [first.id] * 3
    assert "made once for both" in model_server.requests[-1].results[0]
    assert "Sent." in model_server.requests[-1].results[0]


def test_another_install_is_neither_told_of_a_card_nor_joins_it(world, model_server, install):
    wake(world, install)
    wake(world, tighten(world, world.install(), approvals=["send"]))
    assert len(approvals(world)) == 2
    assert "already wait" not in model_server.requests[-1].text


def test_two_identical_calls_of_one_reply_run_once(world, model_server, install, sent):
    model_server.queue(Reply(calls=[("send", MAIL), ("send", MAIL)]))
    run = wake(world, install)
    [card] = approvals(world)
    answer(world, card)
    world.drain()
    assert (sent, statuses(world, run), left_over(world)) == ([MAIL], ["success"], [])


@pytest.mark.parametrize(
    ("given", "made", "told"),
    [
        ({"approved": False, "reason": "Not her."}, [], "Not her."),
        ({"arguments": {"to": "Alan"}}, [{"to": "Alan"}], "Alan"),
    ],
)
def test_a_refusal_or_an_edit_holds_for_every_call(world, model_server, install, sent, given, made, told):
    runs = wake(world, install), wake(world, install)
    answer(world, approvals(world)[0], **given)
    world.drain()
    assert (sent, statuses(world, *runs), left_over(world)) == (made, ["success"] * 2, [])
    assert all(told in request.results[0] for request in model_server.requests[-2:])


def test_the_card_lasts_until_its_last_run_lapses(world, install, sent):
    first = wake(world, install)
    world.jump(20 * HOUR)
    second = wake(world, install)
    world.jump(20 * HOUR)
    [card] = approvals(world)
    assert (statuses(world, first, second), card.run_id, card.joined) == (
        ["expired", "waiting"],
        second.id,
        (),
    )
    assert open_card(next(world.store.all(Notification.of(world.user.id))), [card]) == card
    world.jump(5 * HOUR)
    with pytest.raises(Refused, match="lapsed"):
        answer(world, card)
    assert (sent, statuses(world, second), left_over(world)) == ([], ["expired"], [])


def test_a_joined_run_does_not_expire_while_the_approved_call_is_queued(world, install, sent):
    first, second = wake(world, install), wake(world, install)
    world.clock.advance(23 * HOUR)
    answer(world, approvals(world)[0])
    world.clock.advance(2 * HOUR)
    assert take(world.platform, RunJob.at(second.id).key)
    assert (sent, statuses(world, second)) == ([], ["waiting"])
    world.jump(60)
    assert (sent, statuses(world, first, second), left_over(world)) == ([MAIL], ["success"] * 2, [])


def test_a_shared_call_that_fails_is_a_failure_of_every_wake(world, model_server):
    model_server.decide = send_once
    world.tools.append(tool("send", lambda *_: Result("The mailbox is full.", failed=True), outside=True))
    install = tighten(world, world.install(), approvals=["send"])
    runs = wake(world, install), wake(world, install)
    answer(world, approvals(world)[0])
    world.drain()
    assert statuses(world, *runs) == ["failed"] * 2


def test_the_inbox_links_to_a_run_that_still_waits(world, install):
    first, second = wake(world, install), wake(world, install)
    stop(world, first)
    world.drain()
    with api_of(world) as api:
        [note] = api.get("/v1/notifications").json()["items"]
    assert (note["waiting"], note["link"].rpartition("/")[2]) == (True, second.id)


def test_a_call_does_not_join_a_card_that_has_lapsed_unnoticed(world, install, sent):
    first = wake(world, install)
    world.clock.advance(25 * HOUR)
    second = wake(world, install)
    world.jump(0)
    [card] = approvals(world)
    assert card.id.startswith(second.id)
    answer(world, card)
    world.drain()
    assert (sent, statuses(world, first, second)) == ([MAIL], ["expired", "success"])


def test_a_call_that_comes_between_the_approval_and_the_result_does_not_run_again(world, model_server):
    def send(arguments, _):
        sent.append(arguments)
        late.append(world.chat(install))
        return "Sent."

    sent, late, model_server.decide = [], [], send_once
    world.tools.append(tool("send", send))
    install = tighten(world, world.install(), approvals=["send"])
    wake(world, install)
    answer(world, approvals(world)[0])
    world.drain()
    assert (sent, statuses(world, *late), left_over(world)) == ([MAIL], ["success"], [])


def test_a_full_card_takes_no_more_runs_and_all_that_it_has_get_the_result(
    world, model_server, install, sent
):
    *waiting, extra = (wake(world, install) for _ in range(MAX_GROUP + 1))
    assert statuses(world, extra) == ["success"]
    assert "already waits" in model_server.requests[-1].results[0]
    [card] = approvals(world)
    answer(world, card)
    world.drain()
    assert (sent, set(statuses(world, *waiting))) == ([MAIL], {"success"})


def test_each_run_makes_an_approved_read_for_itself(world, model_server):
    model_server.decide, read = send_once, recorder(world, "send", Effect.NONE)
    install = tighten(world, world.install(), approvals=["send"])
    wake(world, install), wake(world, install)
    [card] = approvals(world)
    answer(world, card)
    world.drain()
    assert (read, left_over(world)) == ([MAIL, MAIL], [])


@pytest.mark.parametrize(
    ("arguments", "more"), [({"attach": "/uploads/a.txt"}, {}), ({}, {"reads_any_file": True})]
)
def test_calls_that_use_files_of_their_own_conversations_are_not_identical(
    world, model_server, arguments, more
):
    recorder(world, "send", **more)
    model_server.decide = calls("send", **arguments)
    install = tighten(world, world.install(), approvals=["send"])
    for content in (b"one", b"two"):
        world.chat(install, attachments={"a.txt": content})
    assert len(approvals(world)) == 2


def despite_death(action, *arguments):
    """A person whose request dies sends it again. A worker that dies is taken over."""
    try:
        action(*arguments)
    except Killed:
        action(*arguments)


DEATHS = [fault for fault in FAULTS if fault.startswith("killed")]


@pytest.mark.parametrize(
    ("fault", "first_run"),
    [
        *itertools.product(FAULTS, ["is cancelled once approved"]),
        *itertools.product(DEATHS, ["stays", "is cancelled", "lapses"]),
    ],
)
def test_a_fault_at_any_write_runs_a_joined_call_once(world, model_server, sent, fault, first_run):
    def work():
        despite_death(world.drain)
        for _ in range(2):
            despite_death(world.jump, 130)

    table = world.store.table
    for position in itertools.count(1):
        world.store.table = table
        sent.clear()
        install = tighten(world, world.install(), approvals=["send"], approval_timeout="1h")
        first = wake(world, install)
        world.clock.advance(HOUR / 2)
        second = queue_wake(world, install)
        writes = inject(world, once_at(position, fault))
        work()
        if first_run == "is cancelled":
            despite_death(stop, world, first)
            work()
        elif first_run == "lapses":
            world.clock.advance(HOUR / 2)
            work()
        [card] = approvals(world)
        despite_death(answer, world, card)
        if first_run == "is cancelled once approved":
            despite_death(stop, world, first)
        work()
        if writes.count < position:
            break

        ending = {"stays": "success", "lapses": "expired"}.get(first_run, "cancelled")
        assert (statuses(world, first, second), left_over(world)) == ([ending, "success"], []), position
        [result] = world.events(second, "tool.finished")
        if result["outcome"] == "unknown":  # The worker died between the intent and the result.
            assert fault.startswith("killed")
            assert sent in ([], [MAIL]), position
        else:
            assert (sent, result["outcome"]) == ([MAIL], "done"), position
    assert position > 15
