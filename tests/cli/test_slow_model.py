import threading

from tests.support.model_server import Fault, Reply
from wakeful.cli.events import show
from wakeful.engine.following import follow
from wakeful.runs.chat import say
from wakeful.runs.runtime import LocalRuntime


def test_the_terminal_shows_each_retry_and_each_wait(world, model_server, capsys):
    def slowly(_):
        world.clock.advance(12)
        return Reply(hold=answer)

    def events(run):
        for entry in follow(world.store, run.id):
            if entry.event.type == "model.waiting":
                answer.set()
            yield entry.public()

    answer = threading.Event()
    model_server.queue(Fault(503, "Overloaded.", retry_after=1), slowly)
    with LocalRuntime(world.platform):
        show(events(say(world.store, world.install(), "Hello?")), as_json=False)
    retry, wait = capsys.readouterr().err.splitlines()[:2]
    assert "Overloaded." in retry and retry.endswith("Trying again (2 of 4).")
    assert wait == "  Waiting for openai:gpt-5.6-luna, silent for 13 seconds."
