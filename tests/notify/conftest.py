import threading

import pytest
from fastapi.testclient import TestClient

from wakeful.api.app import create_app
from wakeful.notify.inbox import notify
from wakeful.store.runs import Run


class Desk:
    """A user at the API, with an agent that can be made to say anything."""

    def __init__(self, world, site):
        self.world, self.site = world, site
        world.environ["WAKEFUL_TELEGRAM_API_URL"] = site.url("")
        world.change(own_url="https://wakeful.example")
        self.user = world.user
        self.app = create_app(world.platform)
        world.apps.append(self.app)
        self.app.state.identify = lambda _: self.user
        self.api = TestClient(self.app)
        self.install = world.install()

    def add(self, kind, to, **more):
        answer = self.api.post("/v1/channels", json={"kind": kind, "to": to, **more})
        assert answer.status_code == 201, answer.text
        return answer.json()

    def channel(self, name):
        return self.api.get(f"/v1/channels/{name}").json()

    def inbox(self):
        return self.api.get("/v1/notifications").json()["items"]

    def tell(self, reply="All is well.", install=None, drain=True):
        install, store = install or self.install, self.world.store
        run = Run(
            id=store.new_id("run"),
            user=install.user,
            install=install.id,
            agent=install.agent,
            conversation_id="conv",
            workspace=install.id,
            created_at=0,
            status="success",
            reply=reply,
        )

        def change(tx):
            tx.put(run)
            line = reply.split("\n")[0][:200]
            notify(tx, run.user, run.agent, "reply", line, install=install.id, run_id=run.id)

        store.transact(change)
        if drain:
            self.world.drain()
        return run


@pytest.fixture
def desk(world, site):
    return Desk(world, site)


@pytest.fixture
def worker(world):
    """Does the world's work on another thread, for a request that waits for it."""
    stop = threading.Event()

    def work():
        while not stop.wait(0.005):
            world.drain()

    thread = threading.Thread(target=work)
    thread.start()
    yield
    stop.set()
    thread.join()
