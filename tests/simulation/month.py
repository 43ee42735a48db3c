"""A month in the life of one install, and what must be true at the end of it."""

import json
import re
from collections import Counter, defaultdict
from functools import partial
from itertools import pairwise

import httpx2

from tests.simulation.chaos import Chaos
from tests.support.clock import FakeClock
from tests.support.hooks import receive
from tests.support.tools import answer, approvals, tool
from wakeful.engine.signals import cancel
from wakeful.errors import Refused
from wakeful.manifest.rules.policy import Policy
from wakeful.net import Net
from wakeful.ports.model import AssistantMessage, Completion, ModelUnavailable, Tokens, ToolCall
from wakeful.registry.installing import installs
from wakeful.registry.installing.unpublished import package_of
from wakeful.registry.publishing import drafts, releases
from wakeful.registry.publishing.catalogue import current_closure
from wakeful.runs.chat import say
from wakeful.store.due import due_at
from wakeful.store.installs import Install
from wakeful.store.lanes import Lane, Ticket
from wakeful.store.notifications import Notification
from wakeful.store.runs import Run, RunJob, RunMark
from wakeful.store.triggers import InstalledTrigger, Occurrence, WatchMemory
from wakeful.triggers.sync import switch
from wakeful.triggers.webhook.endpoints import make_endpoint
from wakeful.triggers.webhook.receiving import HookRequest

HOUR, DAY = 3600, 86_400
MODEL = {"default": "ollama:sim"}
TRIGGERS = {
    "daily": {"schedule": {"every": "day", "at": "06:00", "timezone": "UTC"}},
    "off": {"schedule": {"every": "hour", "timezone": "UTC"}},
    "burst": {"webhook": {"coalesce_seconds": 60}},
    "each": {"webhook": {}},
    "grouped": {"webhook": {}},
    "threads": {"webhook": {"coalesce_seconds": 30}},
    "page": {"watch": {"url": "https://shop.example/price", "interval_minutes": 1440}},
}
SORTED = {"when": "!contains(body, 'noise')", "group_by": "query.key"}
REFINED = {"grouped": SORTED, "threads": {**SORTED, "continue": True}}
# What the model does, by a word in its turn. Every run ends by saying "Done."
PLANS = {
    "chore": [("send", {})],
    '"daily"': [("send", {})],
    "payment": [("pay", {}), ("write_file", {"path": "paid", "content": "yes"})],
    "unsure": [("ask_user", {"question": "Which?", "options": ["this", "that"]})],
    "delegate": [("hand_to_helper", {"task": "A chore."})],
    "outsource": [("hand_to_helper", {"task": "A payment."}), ("send", {})],
}


class Model:
    id, context_tokens = MODEL["default"], 10**6

    def __init__(self, clock):
        self.clock, self.down_until = clock, 0

    def cost(self, _):
        return 0.001

    def respond(self, request, _):
        if self.clock.now() < self.down_until:
            raise ModelUnavailable("Down.")
        turn = max(index for index, message in enumerate(request.messages) if message.role == "user")
        plan = next((plan for word, plan in PLANS.items() if word in request.messages[turn].text), [])
        step = sum(message.role == "assistant" for message in request.messages[turn:])
        calls = [ToolCall(id="c", name=name, arguments=json.dumps(given)) for name, given in plan[step:][:1]]
        return Completion(AssistantMessage(text="" if calls else "Done.", calls=calls), Tokens(input=1))


class Month:
    def __init__(self, world, seed):
        self.world = world
        self.store, self.clock, self.model = world.store, world.clock, Model(world.clock)
        self.effects, self.approved, self.acknowledged, self.turns = Counter(), Counter(), [], []
        self.answered = []  # The cards that were answered since the last look at their runs.
        self.groups = {}  # The trigger and the key of each delivery.
        self.price = self.sent = self.version = 0
        world.models[self.model.id] = self.model
        pages = httpx2.MockTransport(lambda _: httpx2.Response(200, html=f"<p>Price {self.price}</p>"))
        world.change(net=Net(resolver=lambda *_: ["93.184.215.14"], transport=pages))
        world.tools += [tool(name, partial(self._act, name)) for name in ("send", "pay")]

        self._release("@ada/helper", {})
        self.update()
        install = installs.install(
            self.store, world.platform.vault, world.platform.known, world.user, "@ada/agent", {}
        )
        self.install = install.but(policy=Policy(approvals=("pay",)))
        self.store.transact(lambda tx: tx.put(self.install))
        switch(self.store, install.id, "off", False)
        self.hooks = {
            n: make_endpoint(self.store, None, install.id, n)[7:] for n in ("burst", "each", *REFINED)
        }
        self.chaos = Chaos(world, seed, person=self.approve)
        self.chance = self.chaos.chance

    def live(self, days=30):
        doings = [
            self.burst,
            self.chat,
            self.approve,
            self.change_page,
            self.update,
            self.cancel,
            self.outage,
        ]
        end = self.clock.now() + days * DAY
        while self.clock.now() < end:
            with_gap = self.chance.choice([30, HOUR, DAY, 4 * DAY]) * self.chance.random()
            self.chaos.run_until(self.clock.now() + with_gap)
            self._check_signals()
            self.chaos.attempt(self.chance.choices(doings, [4, 4, 5, 2, 1, 1, 1])[0])
        self.chaos.calm = True
        self.chaos.run_until((self.clock.now() // DAY + 4.5) * DAY)

    def burst(self):
        name = self.chance.choice(list(self.hooks))
        for _ in range(
            self.chance.choice([1, 2, 6])
            * (7 if name in ("burst", "threads") and self.chance.random() < 0.2 else 1)
        ):
            self.sent += 1
            # A thread waits for each approval in turn, which would outlast the month.
            words = ["", "noise", "chore", "delegate", *(["payment"] if name != "threads" else [])]
            body, key = f"delivery-{self.sent} {self.chance.choice(words)}", self.chance.choice("abc")
            self.groups[self.sent] = name, key
            # A sender with ids tries until it is answered, and then once more. One without tries once.
            headers = {"Idempotency-Key": str(self.sent)} if self.chance.random() < 0.7 else {}
            sent = {"Content-Type": "text/plain", **headers}
            request = HookRequest(self.hooks[name], sent, body.encode(), f"key={key}")
            answers = [
                self.chaos.attempt(receive, self.world.platform, request) for _ in range(1 + 2 * len(headers))
            ]
            if any(response and response.status == 202 for response in answers):
                self.acknowledged.append(self.sent)
            self.chaos.run_until(self.clock.now() + self.chance.choice([0, 0, 0, 1, 25]))

    def chat(self):
        for _ in range(self.chance.choice([1, 1, 3])):
            text = (
                f"turn-{len(self.turns)} {self.chance.choice(['chore', 'payment', 'delegate', 'outsource'])}"
            )
            conversation = self.turns[-1].conversation_id if self.turns else None
            turn = partial(
                say, self.store, self.install, text, conversation_id=conversation, idempotency_key=text
            )
            self.turns.append(self._insist(turn))
            self.chaos.run_until(self.clock.now() + self.chance.choice([0, 5]))
        self.approve()

    def approve(self):
        for approval in approvals(self.world):
            approved = self.chance.random() < 0.7
            self.approved[approval.id] += approved  # Before the answer, whose worker may die after it lands.
            try:
                answer(self.world, approval, approved)
                self.answered.append(approval)
            except Refused:
                self.approved[approval.id] -= approved

    def change_page(self):
        self.price += 1

    def update(self):
        self.version += 1
        manifest = {"version": f"1.0.{self.version}", "tools": ["agent:@ada/helper"], "triggers": TRIGGERS}
        self._release("@ada/agent", manifest, {"triggers": REFINED})

    def cancel(self):
        self.chat()
        self.store.transact(lambda tx: cancel(tx, self.turns[-1].id))

    def outage(self):
        if self.chance.random() < 0.5:
            self.clock.advance(self.chance.uniform(0, 2.5 * DAY))
        else:
            self.model.down_until = self.clock.now() + self.chance.uniform(0, 1.5 * HOUR)
            self.burst()

    def check(self):
        runs = [self.store.get(Run.at(mark.run_id)) for mark in self.store.all(RunMark.of(self.install.id))]
        self._check_runs(runs)
        self._check_deliveries(runs)
        self._check_groups(runs)
        self._check_slots(runs)
        self._check_effects(runs)
        self._check_chat(runs)
        told = Counter(
            n.run_id for n in self.store.all(Notification.of(self.world.user.id)) if n.topic == "reply"
        )
        assert told == Counter(run.id for run in runs if run.trigger and run.status == "success")
        assert self.store.get(WatchMemory.at(self._trigger("page").id)).baseline.text == f"Price {self.price}"
        assert (
            self.store.get(Install.at(self.install.id)).release
            == current_closure(self.store, "@ada/agent").release.id
        )
        assert not any(run.trigger == "off" for run in runs)
        return runs

    def _check_signals(self):
        """No run sleeps on until its card lapses, when that card has been answered."""
        while self.answered:
            card = self.answered.pop()
            row, run = self.chaos.table.get(RunJob.at(card.run_id).key), self.store.get(Run.at(card.run_id))
            if row and due_at(row) > self.clock.now() + HOUR:
                assert "approval.decided" in [event["type"] for event in self.world.events(run)], run

    def _check_runs(self, runs):
        # A workspace that has earlier versions of its files also has a row that will expire them.
        assert sorted(key.sk for key in self.chaos.pending() if key.sk != "expire") == ["poll", "slot"]
        assert approvals(self.world) == []
        for run in runs:
            events = self.world.events(run)
            assert run.finished, run
            assert run.status != "failed" or re.search("Down|died 3 times", run.error), run
            assert run.status in ("success", "failed", "cancelled", "expired", "timeout"), run
            assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
            assert [e["type"] for e in events if e["type"] in ("run.started", "run.finished")] == [
                events[0]["type"], events[-1]["type"],
            ]  # fmt: skip
            assert not any(self.store.get(Lane.at(s.lane)) for s in self.store.get(Ticket.at(run.id)).seats)

    def _check_deliveries(self, runs):
        held = [
            [int(number) for number in re.findall(r"delivery-(\d+)", self.world.events(run)[0]["text"])]
            for run in runs
            if run.trigger in self.hooks
        ]
        lines = [line for name in REFINED for line in self.store.all(Occurrence.of(self._trigger(name).id))]
        filtered = [line.body for line in lines if line.outcome == "filtered"]
        assert all("noise" in body for body in filtered)
        times = Counter(int(re.search(r"\d+", body)[0]) for body in filtered)
        times.update(number for numbers in held for number in numbers)
        assert set(self.acknowledged) <= set(times)
        assert set(times.values()) <= {1}
        assert all(numbers == sorted(numbers) for numbers in held)

    def _check_groups(self, runs):
        by_group = defaultdict(list)
        for run in (run for run in runs if run.trigger in REFINED):
            text = self.world.events(run)[0]["text"]
            numbers = [int(number) for number in re.findall(r"delivery-(\d+)", text)]
            (group,) = {self.groups[number] for number in numbers}
            assert "noise" not in text
            by_group[group].append((run, numbers))
        for (name, _), wakes in by_group.items():
            numbers = [number for _, held in wakes for number in held]
            assert numbers == sorted(numbers)
            assert len({run.conversation_id for run, _ in wakes}) == (1 if name == "threads" else len(wakes))

    def _check_slots(self, runs):
        history = list(self.store.all(Occurrence.of(self._trigger("daily").id)))
        first = FakeClock("2027-03-01T06:00:00Z").now()
        assert sorted(line.at for line in history) == list(range(int(first), int(self.clock.now()), DAY))
        wakes = {run.id: run for run in runs if run.trigger == "daily"}
        assert sorted(line.run_id for line in history if line.outcome == "woke") == sorted(wakes)
        assert all(wakes[line.run_id].created_at >= line.at for line in history if line.run_id)

    def _check_effects(self, runs):
        assert set(self.effects.values()) <= {1}
        used_cards = []
        for run in runs:
            made = Counter(name for name, call in self.effects if call.startswith(run.id))
            if made["pay"]:  # Identical calls share a card, which another run may have opened.
                cards = [e["approval_id"] for e in self.world.events(run) if e["type"] == "approval.decided"]
                assert len(cards) == made["pay"], run
                used_cards += cards
            for name in ("send", "pay"):
                told = Counter(effect.outcome for effect in run.effects if effect.tool == name)
                assert told["done"] <= made[name] <= told["done"] + told["unknown"], run
        assert all(self.approved[card] for card in used_cards)
        assert len(set(used_cards)) == len(used_cards)
        assert set(Counter(run.parent for run in runs if run.parent).values()) <= {1}

    def _check_chat(self, runs):
        turns = {run.id: run for run in runs if not run.unattended}
        assert set(turns) == {turn.id for turn in self.turns}
        ran = [run for turn in self.turns if (run := turns[turn.id]).usage.turns]
        assert all(a.finished_at <= b.finished_at for a, b in pairwise(ran))

    def _act(self, name, _, call):
        self.effects[name, call.id] += 1
        return "Made."

    def _insist(self, request):
        while (result := self.chaos.attempt(request)) is None:
            pass
        return result

    def _release(self, address, manifest, policy=None):
        package = package_of(
            "Work.", {"id": address, "version": "1.0.0", "models": MODEL, **manifest}, policy
        )
        known, user = self.world.platform.known, self.world.user
        drafts.push(self.store, known, user, address, package, None, True)
        releases.publish(self.store, known, user, address, "A note.")

    def _trigger(self, name):
        return self.store.get(InstalledTrigger.of(self.install.id).at(name))
