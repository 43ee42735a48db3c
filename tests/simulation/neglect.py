"""Weeks in which tokens are revoked and a sender falls silent, and nobody looks unless they are told."""

from itertools import pairwise

import httpx2

from tests.simulation.chaos import Chaos
from tests.support.hooks import receive
from tests.support.services import connect
from wakeful.net import Net
from wakeful.ports.model import AssistantMessage, Completion, Tokens, ToolCall
from wakeful.registry.publishing.packages import agent_release
from wakeful.runs.health import concerns
from wakeful.store.notifications import Notification
from wakeful.store.runs import RunMark
from wakeful.store.triggers import InstalledTrigger
from wakeful.triggers.sync import switch, sync_triggers
from wakeful.triggers.webhook.endpoints import make_endpoint
from wakeful.triggers.webhook.receiving import HookRequest

HOUR = 3600
PERIOD = 6 * HOUR  # Of the schedule, and of the sender.
GRACE = HOUR
SLACK = HOUR  # Enough for seven lost rings in a row. Each doubles the wait for the next, up to 15 minutes.


class Model:
    """Reads GitHub on the schedule, and says nothing whatever it finds."""

    id, context_tokens = "ollama:sim", 10**6

    def cost(self, _):
        return 0

    def respond(self, request, _):
        reads = '"notes"' in request.messages[0].text and len(request.messages) == 1
        calls = [ToolCall(id="c", name="github_list_repos", arguments="{}")] * reads
        return Completion(AssistantMessage(text="" if calls else "NO_REPLY", calls=calls), Tokens(input=1))


class Neglect:
    def __init__(self, world, seed):
        self.world = world
        self.store, self.clock = world.store, world.clock
        world.models[Model.id] = Model()
        world.change(
            net=Net(resolver=lambda *_: ["93.184.215.14"], transport=httpx2.MockTransport(self._github))
        )
        self.token, self.beats = "token-0", 0
        connect(world, "github", self.token)
        self.install = world.install(
            models={"default": Model.id},
            tools=["github.read"],
            triggers={"notes": {"schedule": {"every": "6h"}}, "beat": {"webhook": {}}},
            policy={"triggers": {"beat": {"expect": {"every": "6h", "grace": "1h"}}}},
        )
        sync_triggers(
            self.store, self.install, agent_release(self.store, self.install.release)[1].manifest.triggers
        )
        self.hook = make_endpoint(self.store, None, self.install.id, "beat").removeprefix("/hooks/")
        self.chaos = Chaos(world, seed)

    def revoke(self, periods):
        """The next wake finds out, so the user knows within one period."""
        self.token, since = None, self.clock.now()
        self.pass_time(periods)
        # If the write that marks the connection is lost, that wake's failure is told in its place.
        told = [n for n in self._told(since) if n.remedy and n.remedy.subject == "github"]
        assert [n.topic for n in told] in (["connection"], ["failure", "connection"])
        # A wake whose workers all died may never have reached GitHub, so it is the next that finds out.
        wakes = [run for run in self._runs("notes") if run.created_at >= since]
        finder = next(n for n, run in enumerate(wakes, 1) if "died 3 times" not in run.error)
        assert told[0].created_at <= since + finder * PERIOD + SLACK
        assert (self._trigger("notes").succeeded_at or 0) <= since
        assert "connection" in self.concerns()

        self.token = f"token-{since}"
        while self.chaos.attempt(connect, self.world, "github", self.token) is None:
            pass
        # Connecting ends a pause, unless its last failure had another cause. Then the user is told to.
        for pause in (note for note in self._told(since) if note.topic == "pause"):
            assert "died 3 times" in pause.text
            while self.chaos.attempt(switch, self.store, self.install.id, "notes", True) is None:
                pass
        self.pass_time(2)
        assert self._trigger("notes").succeeded_at > since

    def silence(self, periods):
        self.pass_time(periods, sending=False)
        assert "overdue" in self.concerns()
        self.pass_time(1)

    def check_silences(self):
        """Each long gap between two successes is told once. A run that faults have failed makes one too."""
        successes = sorted(run.finished_at for run in self._runs("beat") if run.status == "success")
        notices = [n.created_at for n in self._told(0) if n.topic == "overdue" and not n.run_id]
        for last, following in pairwise([self.install.created_at, *successes, self.clock.now()]):
            deadline = last + PERIOD + GRACE
            told = [at for at in notices if last < at <= following]
            # A due row keeps its time in whole milliseconds.
            assert all(deadline - 0.001 <= at <= deadline + SLACK for at in told)
            assert len(told) == 1 or (not told and following <= deadline + SLACK)

    def pass_time(self, periods, sending=True):
        for _ in range(periods):
            if sending:
                self.beats += 1
                request = HookRequest(self.hook, {"Idempotency-Key": str(self.beats)}, b"{}")
                while getattr(self.chaos.attempt(receive, self.world.platform, request), "status", 0) != 202:
                    pass
            self.chaos.run_until(self.clock.now() + PERIOD)

    def concerns(self):
        return [concern.kind for concern in concerns(self.store, self.world.user)]

    def topics(self):
        return [note.topic for note in self._told(0)]

    def _runs(self, trigger):
        runs = (self.world.run(mark.run_id) for mark in self.store.all(RunMark.of(self.install.id)))
        return sorted((run for run in runs if run.trigger == trigger), key=lambda run: run.created_at)

    def _told(self, since):
        return [n for n in self.store.all(Notification.of(self.world.user.id)) if n.created_at >= since]

    def _trigger(self, name):
        return self.store.get(InstalledTrigger.at(self.install.id, name))

    def _github(self, request):
        if request.headers["authorization"] != f"Bearer {self.token}":
            return httpx2.Response(401, json={"message": "Bad credentials"})
        return httpx2.Response(200, json={"login": "octo"} if request.url.path == "/user" else [])
