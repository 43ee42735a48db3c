"""The whole platform on SQLite and the fake clock, with its work done on the test's own thread."""

from dataclasses import replace

import pytest

from wakeful.engine.following import entries_after
from wakeful.manifest.agent import load_agent
from wakeful.manifest.packages.package import Package
from wakeful.ports.queue import QUEUES
from wakeful.registry.installing.unpublished import install_unpublished, package_of
from wakeful.runs.chat import say
from wakeful.runs.jobs import answer
from wakeful.store.due import Lifetime
from wakeful.store.runs import Run
from wakeful.store.tick import tick
from wakeful.store.trees import Tree
from wakeful.store.users import User
from wakeful.wiring.local import local_platform
from wakeful.wiring.settings import Config


class World:
    def __init__(self, folder, clock, environ, table=None, **parts):
        """`environ` may still be changed, up to the first use of the setting."""
        self.clock, self.environ = clock, {"WAKEFUL_ALLOW_HOSTS": "127.0.0.1:*", **environ}
        self.tools = []  # Given to every run, beside what its agent declares.
        self.models = {}  # Ready-made, by id.
        parts = {"adjust": self._with_tools, "models": self.models, **parts}
        self.platform = local_platform(folder, Config(self.environ), clock, **parts)
        self.apps = []  # The applications that serve the platform.
        self.store, self.queue = self.platform.store, self.platform.store.queue
        self.store.table = table or self.store.table
        self.user = User(id="user_ada", handle="ada", owner=True)
        self.store.transact(lambda tx: tx.put(self.user))

    def _with_tools(self, _, __, config):
        return replace(config, tools=[*config.tools, *self.tools])

    def change(self, **parts):
        """Goes on with another platform on the same store. `net` and `mail` may be given ready-made."""
        if net := parts.pop("net", None):
            parts["make_net"] = lambda _: net
        if (mail := parts.pop("mail", None)) is not None:
            parts["make_mail"] = lambda: mail
        self.platform = replace(self.platform, **parts)
        self.store.blobs._base_url = lambda: self.platform.public_url
        for app in self.apps:
            app.state.platform = self.platform

    def install(
        self, instructions="Be brief.", *, policy=None, files=None, id=None, closure=None, **manifest
    ):
        """An agent, as what its files would hold. With the id of an install, that one is updated."""
        extra = {
            path: data.encode() if isinstance(data, str) else data for path, data in (files or {}).items()
        }
        package = Package({**package_of(instructions, manifest, policy).files, **extra})
        agent = load_agent(package, self.platform.known)
        install_id = id or self.store.new_id("inst")
        return install_unpublished(
            self.store, self.user.id, install_id, "@ada/agent", package, agent, closure
        )

    def step(self, **lifetime):
        """Answers one ring that is due. False if there is none."""
        ring = next(filter(None, (self.queue.take(name) for name in QUEUES)), None)
        if ring:
            answer(self.platform, ring.key, Lifetime(**lifetime))
        return ring is not None

    def drain(self):
        while self.step():
            pass

    def advance(self, seconds):
        """Lets time pass as in a deployment: a tick on each minute, and each ring when its delay is over."""
        end = self.clock.now() + seconds
        self.drain()
        while (now := self.clock.now()) < end:
            minute = (now // 60 + 1) * 60
            self.clock.set(max(min(minute, self.queue.next_at() or end, end), now))
            if self.clock.now() == minute:
                tick(self.platform.store)
            self.drain()

    def jump(self, seconds):
        """An outage, or a long quiet time: the clock moves at once, and then one tick comes."""
        self.clock.advance(seconds)
        tick(self.platform.store)
        self.drain()

    def chat(self, install, message="Hello.", **options):
        """One turn, as far as it can go now."""
        run = say(self.store, install, message, **options)
        self.drain()
        return self.run(run)

    def run(self, run):
        return self.store.get(Run.at(getattr(run, "id", run)))

    def events(self, run, type=None):
        events = [entry.public() for entry in entries_after(self.store, run.id, 0, limit=100_000)]
        return [event for event in events if type in (None, event["type"])]

    def workspace(self, install):
        tree = self.store.get(Tree.at(install.id))
        files = tree.files if tree else {}
        return {path.removeprefix("/workspace/"): self.store.blobs.get(f.blob) for path, f in files.items()}


@pytest.fixture
def world(tmp_path, clock, model_server):
    world = World(tmp_path / "world", clock, model_server.environ)
    table = world.store.table
    yield world
    table.close()
