import itertools
from contextlib import suppress

import pytest

from tests.engine.test_recovery import survive
from tests.registry.samples import DAILY
from tests.support.faults import Killed, inject, once_at
from tests.support.model_server import Reply, calls
from tests.support.tools import assert_paired, end_parallel_calls_last_first, tool
from tests.support.world import World
from wakeful.engine.signals import answer_question, open_questions
from wakeful.engine.tool import Ask
from wakeful.runs.chat import say

ASKS = {"ask": True}
WHICH = calls("ask_user", question="Which region?", options=["eu", "us"])


def types(world, run):
    return [
        e["type"] for e in world.events(world.run(run["id"])) if e["type"].startswith(("question", "tool"))
    ]


def test_only_an_author_grants_ask_user(api, world, model_server):
    model_server.queue("Hi.")
    install = api.owner.install(api.owner.publish("plain"))
    api.owner.chat(install)
    assert "ask_user" not in model_server.requests[0].tools
    refusal = api.owner.patch(f"/v1/installs/{install.id}", {"policy": ASKS}, status=400)
    assert "Only the agent's author can set ask" in str(refusal)


def test_a_question_waits_for_one_answer_from_its_own_user(api, world, model_server):
    ada, bob = api.owner, api.user("bob")
    model_server.queue(WHICH, "Deployed.")
    run = ada.chat(ada.install(ada.publish("ops", policy=ASKS)))
    [question] = ada.items("/v1/questions")
    assert (run["status"], bob.items("/v1/questions")) == ("waiting", [])
    assert (
        question.items()
        >= {"run_id": run["id"], "question": "Which region?", "options": ["eu", "us"]}.items()
    )
    assert ada.items("/v1/notifications") == []  # The person is in the chat.

    route = f"/v1/questions/{question['id']}"
    bob.post(route, {"answer": "us"}, status=404)
    ada.post(route, {"answer": " "}, status=422)
    for _ in range(2):
        ada.post(route, {"answer": "Asia, please."})
        world.drain()
    ada.post(route, {"answer": "us"}, status=409)

    run = ada.get(f"/v1/runs/{run['id']}")
    assert (run["reply"], run["effects"], ada.items("/v1/questions")) == ("Deployed.", [], [])
    assert model_server.requests[-1].results == ["The user answered: Asia, please."]
    assert types(world, run) == ["tool.started", "question.asked", "question.answered", "tool.finished"]


def test_a_wake_notifies_of_its_question_and_goes_on_when_it_lapses(api, world, model_server):
    ada = api.owner
    model_server.queue(WHICH, "NO_REPLY", "I assumed eu.")
    install = ada.install(ada.publish("ops", triggers=DAILY, policy=ASKS | {"approval_timeout": "1h"}))
    for _ in range(2):
        ada.post(f"/v1/installs/{install.id}/triggers/daily/run", {})
        world.drain()
    assert "Which region?" in model_server.requests[1].prompt  # So that the second wake does not ask again.
    [question], [note] = ada.items("/v1/questions"), ada.items("/v1/notifications")
    assert (note["topic"], note["text"], note["waiting"]) == ("question", "Which region?\n- eu\n- us", True)
    assert "ask no questions" not in model_server.requests[0].prompt
    assert [concern["kind"] for concern in ada.get("/v1/status")["items"]] == ["question"]

    world.jump(3600)
    run = ada.get(f"/v1/runs/{question['run_id']}")
    assert (run["status"], run["reply"]) == ("success", "I assumed eu.")
    assert "Nobody answered in time" in model_server.requests[-1].results[0]
    assert "question.lapsed" in types(world, run)
    assert ada.items("/v1/questions") == ada.get("/v1/status")["items"] == []
    assert not ada.items("/v1/notifications")[-1]["waiting"]
    ada.post(f"/v1/questions/{question['id']}", {"answer": "us"}, status=409)


def test_a_new_message_ends_the_wait_unless_it_steers_and_so_answers(api, world, model_server):
    ada = api.owner
    ada.publish("expert", policy=ASKS)
    install = ada.install(ada.publish("desk", tools=["agent:@ada/expert"]))
    hand_off = calls("hand_to_expert", task="Deploy.")
    model_server.queue(hand_off, WHICH, hand_off, WHICH, "It is in eu.", "Done.")
    first = ada.chat(install)
    [dropped] = ada.items("/v1/questions")
    second = ada.chat(install, "Try again.", conversation_id=first["conversation_id"])
    [question] = ada.items("/v1/questions")
    assert world.run(first["id"]).status == "cancelled" and question["id"] != dropped["id"]
    assert (question["agent"], question["conversation_id"]) == ("@ada/expert", first["conversation_id"])

    answered = ada.chat(install, "eu", conversation_id=first["conversation_id"], steer=True)
    assert (answered["id"], answered["reply"]) == (second["id"], "Done.")
    assert model_server.requests[-2].results == ["The user answered: eu"]


def test_questions_of_one_reply_are_listed_and_answered_in_its_order(api, model_server, monkeypatch):
    end_parallel_calls_last_first(monkeypatch)
    ada, asked = api.owner, ["Where?", "When?", "Who?", "Why?", "How?"]  # Their events pass the tenth.
    model_server.queue(Reply(calls=[("ask_user", {"question": each}) for each in asked]), "Done.")
    install = ada.install(ada.publish("ops", policy=ASKS))
    run = ada.chat(install)
    assert [each["question"] for each in ada.items("/v1/questions")] == asked
    for number in "12345":
        ada.chat(install, number, conversation_id=run["conversation_id"], steer=True)
    assert model_server.requests[-1].results == [f"The user answered: {number}" for number in "12345"]


def test_more_than_ten_approvals_of_one_reply_are_listed_in_its_order(api, model_server):
    ada, paths = api.owner, list("abcdefghijkl")
    model_server.queue(Reply(calls=[("write_file", {"path": path, "content": "x"}) for path in paths]))
    ada.chat(ada.install(ada.publish("ops", policy={"approvals": ["write_file"]})))
    assert [card["arguments"]["path"] for card in ada.items("/v1/approvals")] == paths


def test_a_page_of_long_questions_is_shorter_and_none_is_lost(api, model_server, monkeypatch):
    monkeypatch.setattr("wakeful.api.paging.MAX_PAGE_BYTES", 5000)
    ada, asked = api.owner, [letter * 2000 for letter in "abcde"]
    model_server.queue(Reply(calls=[("ask_user", {"question": each}) for each in asked]))
    ada.chat(ada.install(ada.publish("ops", policy=ASKS)))
    pages = [ada.get("/v1/questions")]
    while cursor := pages[-1]["next"]:
        pages.append(ada.get(f"/v1/questions?cursor={cursor}"))
    assert max(len(page["items"]) for page in pages) == 2
    assert sorted(each["question"] for page in pages for each in page["items"]) == asked


def test_a_tool_can_ask_within_its_call_and_its_effect_is_never_repeated(world, model_server):
    booked = []

    def book(_, call):
        if call.state is None:
            return Ask("Which day?", state={"hotel": "Astoria"})
        booked.append((call.state["hotel"], call.answer))
        raise Killed

    world.tools.append(tool("book", book))
    model_server.queue(calls("book"), "Unsure.")
    run = world.chat(world.install())
    world.store.transact(
        lambda tx: answer_question(tx, run.user, open_questions(tx.store, run.user)[0].id, "Monday")
    )
    survive(world)
    survive(world)
    assert (booked, world.run(run).reply) == ([("Astoria", "Monday")], "Unsure.")
    assert "may or may not have taken effect" in model_server.requests[-1].results[0]


@pytest.mark.parametrize("fault", ["killed before", "killed after"])
def test_a_death_at_any_write_loses_no_answer_and_repeats_no_message(tmp_path, clock, model_server, fault):
    """One question is answered, and one steering message waits for the step after it."""
    model_server.decide = lambda asked: "Done." if "The user answered" in asked.text else WHICH
    for position in itertools.count(1):
        world = World(tmp_path / str(position), clock, model_server.environ)
        install = world.install(policy=ASKS)
        run = say(world.store, install, "Deploy.")
        say(world.store, install, "Be quick.", conversation_id=run.conversation_id, steer=True)
        writes = inject(world, once_at(position, fault))
        for _ in range(3):
            survive(world)
            for question in open_questions(world.store, run.user):
                with suppress(Killed):
                    world.store.transact(lambda tx, q=question: answer_question(tx, q.user, q.id, "eu"))
        world.store.table.close()
        if writes.count < position:
            break
        last = model_server.requests[-1]
        assert (last.text.count("Be quick."), last.results) == (1, ["The user answered: eu"]), position
        assert_paired(last)
    assert position > 10
