import threading

import pytest

from tests.support.model_server import Reply
from tests.support.served import eventually
from wakeful.engine.start import NewRun
from wakeful.runs.runtime import THREADS, LocalRuntime
from wakeful.runs.starting import start_once
from wakeful.store.users import User


def start(world, install, text, unattended):
    return start_once(world.store, NewRun(world.store.new_id("run"), install, text, unattended=unattended))


@pytest.mark.parametrize("queue", ["chat", "wake"])
def test_one_users_slow_runs_hold_up_only_their_own(world, model_server, queue):
    hold = threading.Event()
    model_server.decide = lambda asked: Reply("Late.", hold=hold) if "Slow." in asked.prompt else "Quick."
    mine = world.install()
    world.user = User(id="user_bob", handle="bob")
    world.store.transact(lambda tx: tx.put(world.user))
    theirs = world.install()
    with LocalRuntime(world.platform, ticks=False):
        slow = [start(world, theirs, "Slow.", queue == "wake") for _ in range(THREADS[queue] + 2)]
        eventually(lambda: len(model_server.requests) == THREADS[queue])
        quick = start(world, mine, "Hi.", queue == "wake")
        eventually(lambda: world.run(quick).finished, 30)
        assert [world.run(run).status for run in slow] == ["running"] * THREADS[queue] + ["queued"] * 2
        hold.set()
        eventually(lambda: all(world.run(run).status == "success" for run in slow))
