"""A typed message answers a question that its thread shows, and never one that it has not seen."""

from functools import partial

from tests.support.model_server import Reply
from tests.support.site import Page
from tests.support.slack_app import event, mention, new_ts
from wakeful.store.bots import BotThread

TWO = Reply(calls=[("ask_user", {"question": each}) for each in ("Where?", "When?")])


def answers(team):
    events = partial(team.world.events, team.runs()[0])
    asked = {each["question_id"]: each["question"] for each in events("question.asked")}
    return {asked[each["question_id"]]: each["answer"] for each in events("question.answered")}


def meet_post(team, text, change):
    """Slack's answer to a post of `text` is what `change` gives, if that is anything."""
    usual = team.answer

    def answer(method, arguments, authorization):
        changed = (method, arguments.get("text")) == ("chat.postMessage", text) and change(arguments)
        return changed or usual(method, arguments, authorization)

    team.answer = answer


def test_messages_answer_from_the_top_down(team, model_server):
    team.add()
    model_server.queue(TWO, "Done.")
    thread = team.send(mention("Restart it."))
    team.send(event("Here.", thread=thread))
    team.send(event("Now.", thread=thread))
    assert team.texts() == ["Where?", "When?", "Done."]
    assert answers(team) == {"Where?": "Here.", "When?": "Now."}


def test_the_top_is_what_slack_shows_whichever_worker_ends_first(team, model_server):
    team.add()
    model_server.queue(TWO, "Done.")
    earlier = new_ts()
    meet_post(team, "When?", lambda arguments: arguments.update(ts=earlier))
    team.send(event("Now.", thread=team.send(mention("Restart it."))))
    assert answers(team) == {"When?": "Now."}


def test_a_question_that_slack_refused_takes_no_answer(team, model_server):
    team.add()
    model_server.queue(TWO, "Done.")
    meet_post(team, "Where?", lambda _: {"ok": False, "error": "invalid_blocks"})
    team.send(event("Now.", thread=team.send(mention("Restart it."))))
    assert answers(team) == {"When?": "Now."}


def test_a_message_before_any_card_starts_the_next_turn(team, world, model_server):
    team.add()
    model_server.queue(TWO, "I am.")
    team.answers["chat.postMessage"] = Page(status=429, headers={"Retry-After": "30"})
    thread = team.send(mention("Restart it."))
    team.answers.clear()
    team.send(event("Are you on it?", thread=thread))
    world.advance(300)
    assert answers(team) == {} and [run.status for run in team.runs()] == ["cancelled", "success"]
    assert model_server.requests[-1].prompt.endswith("Are you on it?")
    assert "I am." in team.texts() and not {"Where?", "When?"} & set(team.texts())


def test_cards_that_each_began_a_thread_are_answered_in_it(team, api, world, model_server):
    def send_the_other(_):
        world.drain()

    team.add(notify="COPS")
    model_server.queue(TWO, "Done.")
    meet_post(team, "Where?", send_the_other)  # As a second worker would, before either knows of a thread.
    api.http.post(team.owner.post(f"{team.base}/triggers/alerts/url", {})["url"], json={"a": 1})
    world.advance(5)
    top, below = team.posts
    assert not below.get("thread_ts")
    team.send(event("Second.", thread=below["ts"]))
    team.send(event("First.", thread=top["ts"]))
    assert answers(team) == {top["text"]: "First.", below["text"]: "Second."}


def test_a_message_that_crossed_with_a_card_does_not_answer_it(team, model_server):
    team.add()
    model_server.queue(TWO, "Done.")
    first = mention("Clean up.")
    crossed = event("Yes, staging.", thread=first["event"]["ts"])
    team.send(first)
    team.send(crossed)
    assert answers(team) == {} and model_server.requests[-1].prompt.endswith("Yes, staging.")


def as_release_0_3_stored_it(team):
    (stored,) = team.world.store.all(BotThread.of(team.bot["id"]))
    earlier = BotThread.model_validate(stored.model_dump(exclude={"questions"}))
    team.world.store.transact(lambda tx: tx.replace(earlier))


def test_a_question_posted_before_an_upgrade_is_still_answered(team, world, model_server):
    team.add()
    model_server.queue(TWO, "Done.")
    failures = [Page(status=500)]
    meet_post(team, "When?", lambda _: failures and failures.pop())
    thread = team.send(mention("Restart it."))
    assert team.texts() == ["Where?"]
    as_release_0_3_stored_it(team)
    world.advance(60)
    team.send(event("Here.", thread=thread))
    team.send(event("Now.", thread=thread))
    assert answers(team) == {"Where?": "Here.", "When?": "Now."}


def test_a_thread_from_before_an_upgrade_keeps_a_list_from_its_next_turn(team, model_server):
    team.add()
    model_server.queue("Hello.", TWO, "Done.")
    thread = team.send(mention("Hello."))
    as_release_0_3_stored_it(team)
    meet_post(team, "Where?", lambda _: {"ok": False, "error": "invalid_blocks"})
    team.send(event("Restart it.", thread=thread))
    team.send(event("Now.", thread=thread))
    assert [question["question"] for question in team.owner.items("/v1/questions")] == ["Where?"]
