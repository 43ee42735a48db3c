"""A team talks to a Slack bot while everything that may go wrong does."""

import json
import re
from collections import Counter
from urllib.parse import parse_qsl

import httpx2
import pytest

from tests.proofs.offline import OfflineNet
from tests.simulation.chaos import Chaos
from tests.simulation.month import MODEL, Model
from tests.simulation.seeds import seeds
from tests.support.slack_app import SIGNING_SECRET, TOKEN, SlackApi, buttons_of, mention, press, signed
from tests.support.tools import tool
from wakeful.bots.manage import NewBot, add_bot
from wakeful.manifest.rules.policy import Policy
from wakeful.runs.channels import bot_access
from wakeful.runs.hooks import answer_hook
from wakeful.store.runs import RunMark, Signals
from wakeful.triggers.webhook.receiving import HookRequest

IN_CI = 2


@pytest.mark.parametrize("seed", seeds(IN_CI))
def test_each_acknowledged_message_is_in_one_turn_and_each_press_decides_once(simulated, seed):
    def slack_answers(request):
        body = request.read().decode()
        arguments = json.loads(body) if body.startswith("{") else dict(parse_qsl(body))
        return httpx2.Response(200, json=slack.answer(request.url.path[5:], arguments, f"Bearer {TOKEN}"))

    def deliver(document):
        """Slack tries three times, and here also after it was answered."""
        body, headers = signed(document, world.clock.now())
        request = HookRequest(url.rpartition("/")[2], headers, body)
        answers = [chaos.attempt(answer_hook, world.platform, request) for _ in range(chance.randint(1, 3))]
        return any(answer and answer.status == 200 for answer in answers)

    def press_new_cards():
        for card in [post for post in slack.posts if buttons_of(post) and post not in pressed]:
            pressed.append(card)
            for user in chance.sample(["UADA", "UBOB", "UEVE"], 3):
                deliver(press(card, chance.choice(list(buttons_of(card))), user))

    world, slack, paid = simulated, SlackApi(), Counter()
    world.models[Model.id] = Model(world.clock)
    world.change(net=OfflineNet(answer=slack_answers))
    world.tools.append(tool("pay", lambda _, call: paid.update([call.id]) or "Paid."))
    install = world.install(models=MODEL, policy={"ask": True}).but(policy=Policy(approvals=("pay",)))
    world.store.transact(lambda tx: tx.put(install))
    secrets = {"token": TOKEN, "signing_secret": SIGNING_SECRET}
    _, url = add_bot(
        world.store, bot_access(world.platform), install, NewBot("slack", secrets, ["UADA"], ["UADA", "UBOB"])
    )
    chaos, acknowledged, pressed = Chaos(world, seed), [], []
    chance = chaos.chance
    for number in range(30):
        text = f"message-{number} {chance.choice(['', 'payment', 'unsure'])}"
        if deliver(mention(text, thread=f"1.{chance.randrange(4)}")):
            acknowledged.append(number)
        deliver(mention("message-99", user="UEVE"))
        chaos.run_until(world.clock.now() + chance.choice([0, 0, 2, 400]))
        if chance.random() < 0.5:  # Otherwise the next message may answer a question, or cancel a turn.
            press_new_cards()
    chaos.calm = True
    chaos.run_until(world.clock.now() + 20 * 86_400)

    runs = [world.run(mark.run_id) for mark in world.store.all(RunMark.of(install.id))]
    events = [event for run in runs if not run.joined_to for event in world.events(run)]
    heard = [e["text"] for e in events if e["type"] in ("run.started", "run.steered")]
    answers = {e["question_id"]: e["answer"] for e in events if e["type"] == "question.answered"}
    # A turn that fails for its workers' deaths may hold an answer that none of them lived to read.
    for run in (run for run in runs if "died 3 times" in (run.error or "")):
        answers |= signals.replies if (signals := world.store.get(Signals.at(run.id))) else {}
    heard += answers.values()
    times = Counter(int(number) for text in heard for number in re.findall(r"message-(\d+)", text))
    assert set(acknowledged) <= set(times) and set(times.values()) == {1} and 99 not in times
    assert all(run.finished for run in runs) and len({run.conversation_id for run in runs}) <= 4
    assert slack.posts and len(slack.posts) >= sum(not run.joined_to for run in runs)

    updates = slack.of("chat.update")
    decided = {(update["ts"], re.sub(r"\w+ \((U\w+)\)", r"slack:\1", update["text"])) for update in updates}
    approved = [text for _, text in decided if text.startswith("Approved")]
    assert len(decided) == len(dict(decided)) and not any("UEVE" in text for _, text in decided)
    assert set(paid.values()) <= {1} and len(paid) <= len(approved)
    assert [key.sk for key in chaos.pending() if key.sk != "expire"] == []

    if seed < IN_CI:  # The checks above had something to check. By chance, a rare seed lacks one of these.
        assert answers and decided and any(run.joined_to for run in runs)
