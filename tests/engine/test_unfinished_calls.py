"""Model calls that never finish: they end with their run, and they count against its budgets."""

import itertools
import json
import threading

import pytest

from tests.support.model_server import Fault, Reply
from tests.support.site import Page
from wakeful.engine.signals import cancel
from wakeful.models.hosted import HostedModel
from wakeful.models.protocols import responses
from wakeful.runs.chat import say
from wakeful.store.spend import spent

STREAM = {"Content-Type": "text/event-stream"}
MALFORMED = Fault(400, "Failed to call a function.", "tool_use_failed")


@pytest.fixture
def install(world):
    """At a dollar for a thousand tokens."""
    world.environ["WAKEFUL_MODEL_PRICES"] = json.dumps({"*": {"input": 1000, "output": 1000}})
    return lambda **budgets: world.install(policy={"budgets": budgets})


def test_a_stream_of_keep_alive_comments_is_closed_when_its_run_times_out(world, model_server, install):
    closed = threading.Event()

    def comments():
        try:
            world.clock.advance(31)
            while not model_server.site.closing.wait(0.01):
                yield b": processing\n\n"
        finally:
            closed.set()

    model_server.site.route("POST /v1/responses", lambda _: Page(comments(), headers=STREAM))
    run = world.chat(install(timeout="30s"))
    assert (run.status, run.usage.estimated, closed.wait(30)) == ("timeout", True, True)
    assert spent(world.store, world.user.id) == pytest.approx(run.usage.input_tokens / 1000) != 0


@pytest.mark.parametrize("kind", ["output_text", "function_call_arguments", "reasoning_text"])
def test_endless_output_is_stopped_by_the_token_budget(world, model_server, install, kind):
    event = json.dumps({"type": f"response.{kind}.delta", "delta": "word" * 100})
    model_server.queue(Page(itertools.repeat(f"data: {event}\n\n".encode()), headers=STREAM))
    run = world.chat(install(tokens=10_000))
    assert (run.status, run.usage.output_tokens) == ("token_exceeded", 20_100)
    assert sum(len(delta["text"]) for delta in world.events(run, "text.delta")) <= 80_000


def test_a_cancelled_call_is_charged(world, model_server, install):
    run = say(world.store, install(), "Work.")
    reply = Reply("word" * 500, hold=threading.Event())
    model_server.queue(lambda _: world.store.transact(lambda tx: cancel(tx, run.id)) or reply)
    world.drain()
    run = world.run(run)
    assert (run.status, run.usage.output_tokens, run.usage.turns) == ("cancelled", 500, 0)
    assert spent(world.store, world.user.id) == pytest.approx(run.usage.total_tokens / 1000)


def test_streams_that_break_off_use_up_a_cap(world, model_server, install):
    model_server.decide = Reply("word" * 5000, cut=True)
    run = world.chat(install(usd_per_run=10))
    assert (run.status, len(model_server.requests)) == ("spend_exceeded", 2)
    assert [event["usage"]["output_tokens"] for event in world.events(run, "model.interrupted")] == [5000] * 2


def test_a_request_that_the_provider_refuses_costs_nothing(world, model_server, install):
    model_server.queue(Fault(429), Fault(500), Fault(404))
    run = world.chat(install())
    assert (run.status, run.usage.total_tokens, spent(world.store, world.user.id)) == ("failed", 0, 0)


def test_a_malformed_tool_call_is_asked_for_again_but_not_for_ever(world, model_server, install):
    model_server.queue(MALFORMED, "Done.")
    assert world.chat(install()).reply == "Done."
    model_server.decide = MALFORMED
    run = world.chat(install())
    assert (run.status, len(model_server.requests)) == ("failed", 2 + 4)


def test_an_exception_of_ours_is_logged_and_not_blamed_on_the_provider(
    world, model_server, install, monkeypatch, caplog
):
    monkeypatch.setattr(responses, "_take", None)
    model_server.queue("Hi")
    assert world.chat(install()).error.startswith("Wakeful broke with TypeError")
    assert "Traceback" in caplog.text


@pytest.mark.parametrize("connection", ["new", "reused"])
def test_a_request_whose_answer_never_begins_ends_with_its_run(
    world, model_server, install, monkeypatch, connection
):
    agent, ended, respond = install(timeout="30s"), threading.Event(), HostedModel.respond
    if connection == "reused":
        model_server.queue("Hi")
        world.chat(agent)

    def respond_and_tell(*arguments):
        try:
            return respond(*arguments)
        finally:
            ended.set()

    def never(_):
        world.clock.advance(31)
        model_server.site.closing.wait()
        return Page("")

    monkeypatch.setattr(HostedModel, "respond", respond_and_tell)
    model_server.site.route("POST /v1/responses", never)
    run = world.chat(agent)
    assert (run.status, run.usage.estimated, ended.wait(10)) == ("timeout", True, True)
