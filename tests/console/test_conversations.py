"""A chat that is slow, long, or open in two places."""

import json
import signal
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.conftest import running_dev
from tests.console.test_chat import open_chat
from tests.support.browser import in_a_browser
from tests.support.model_server import Fault, Reply, calls
from tests.support.tools import tighten, tool
from wakeful.engine import silence
from wakeful.engine.tool import Effect

pytestmark = in_a_browser


def say_and_wait(tab, text):
    tab.say(text)
    expect(tab.page.get_by_role("textbox", name="Message")).to_have_value("")


def test_a_model_that_hangs_is_named_and_can_be_retried(tab, hosted, model_server, monkeypatch):
    monkeypatch.setattr(silence, "FIRST_NOTICE_SECONDS", 0.5)
    model_server.queue(
        Fault(503, "Overloaded.", retry_after=0.01), Reply(hold=threading.Event()), "Back again."
    )
    tighten(hosted.world, open_chat(tab, hosted), budgets={"timeout": 30})
    tab.say("Hello?")
    tab.sees("Trying again (2 of 4).")
    tab.sees("Waiting for openai:gpt-5.6-luna, silent for")
    clock, real = hosted.world.store.clock, hosted.world.store.clock.now
    monkeypatch.setattr(clock, "now", lambda: real() + 30)
    tab.sees("openai:gpt-5.6-luna did not answer for")
    tab.press("Retry")
    tab.sees("Back again.")


@pytest.mark.parametrize("deployed", [False, True], ids=["laptop", "behind a gateway"])
def test_many_waiting_messages_share_one_stream(tab, hosted, model_server, deployed):
    app = hosted.console
    app.state.platform = replace(app.state.platform, deployed=deployed)
    model_server.queue(Reply("Half of an ans", hold=threading.Event()))
    model_server.decide = lambda _: Reply(hold=threading.Event())
    open_chat(tab, hosted)
    say_and_wait(tab, "Message 0")
    tab.sees("Half of an ans")
    second = tab.context.new_page()
    second.goto(tab.page.url)
    expect(second.locator(".prose")).to_have_text("Half of an ans")
    for n in range(1, 8):
        say_and_wait(tab, f"Message {n}")
    tab.page.reload()
    for page in (tab.page, second):
        expect(page.get_by_text("Queued", exact=True)).to_have_count(7)
    tab.press("Stop")
    for page in (tab.page, second):
        expect(page.get_by_role("button", name="Retry")).to_have_count(8)
    tab.page.reload()
    tab.sees("Half of an ans")

    model_server.decide = lambda _: "All quiet."
    tab.say("Anything?")
    expect(second.get_by_text("All quiet.")).to_be_visible()


def test_files_and_cost_of_the_whole_conversation_are_there(tabs, hosted, model_server):
    def export(_, call):
        for n in range(15):
            call.files.write(f"part {n}.txt", b"A part")
        call.files.write("large.bin", bytes(4_500_000))
        return "Written."

    hosted.world.tools.append(tool("export", export, Effect.WORKSPACE))
    model_server.queue(
        calls("export"), "See [one](</workspace/part 1.txt>) and [all](sandbox:/workspace/large.bin)."
    )
    model_server.decide = lambda _: "Yes."
    tab = tabs()
    tab.page.goto(hosted.owner.post("/v1/me/sign-in-link")["url"].replace("127.0.0.1", "localhost"))
    tab.sees("No agents yet")
    install = hosted.owner.install(hosted.owner.publish("helper"))
    tab.page.goto(f"{hosted.url.replace('127.0.0.1', 'localhost')}/installs/{install.id}/chat")
    tab.say("Export.")
    expect(tab.page.locator(".produced")).to_have_count(16)
    for link, content in {"one": b"A part", "all": bytes(4_500_000)}.items():
        with tab.page.expect_download() as download:
            tab.press(link)
        assert Path(download.value.path()).read_bytes() == content

    conversation = tab.page.url.rpartition("=")[2]
    for n in range(20):
        body = {"message": "More?", "conversation_id": conversation, "wait": 25 if n == 19 else 0}
        hosted.owner.post(f"/v1/installs/{install.id}/chat", body)
    total = tab.page.locator(".total")
    expect(total).to_contain_text("330 tokens")
    tab.page.reload()
    expect(total).to_contain_text("330 tokens")
    tab.press("Show earlier messages")
    expect(tab.page.locator(".produced")).to_have_count(16)
    expect(total).to_contain_text("330 tokens")


def test_a_wake_is_continued_in_chat_and_a_stopped_call_says_so(tab, hosted, model_server):
    release = threading.Event()
    hosted.world.tools.append(tool("dig", lambda *_: str(release.wait(60)), Effect.NONE))
    model_server.queue("The plan is ready.", calls("dig"))
    install = open_chat(tab, hosted, triggers={"plan": {"schedule": {"every": "Monday", "at": "9:00"}}})
    hosted.owner.post(f"/v1/installs/{install.id}/triggers/plan/run")
    tab.page.goto(f"{hosted.url}/runs/{hosted.owner.get('/v1/runs')['items'][0]['id']}")
    tab.sees("The plan is ready.")
    tab.press("Continue in chat", "link")
    expect(tab.page.locator(".turn .label")).to_have_text("Woken by plan")
    tab.say("Dig deeper.")
    tab.sees("Running")
    expect(tab.page.locator(".said")).to_have_text(["You said: Dig deeper."])
    tab.press("Stop")
    expect(tab.page.locator(".call .state")).to_have_text("Interrupted")
    release.set()


def test_the_warning_about_a_key_goes_when_another_model_is_picked(tab, hosted):
    models = {"mode": "selective", "default": "anthropic:claude-sonnet-4-5", "available": ["openai:gpt-4.1"]}
    open_chat(tab, hosted, models=models)
    tab.sees("has no key here")
    tab.page.get_by_label("Model").select_option("openai:gpt-4.1")
    expect(tab.page.get_by_text("has no key here")).to_be_hidden()


def test_dev_says_what_is_not_in_sync_and_stops_quietly(tabs, model_server, tmp_path, capfd):
    model_server.queue(calls("read_file", path="notes.txt"), Reply("Reading on", hold=threading.Event()))
    tab = tabs()
    with running_dev(tmp_path / "notes", model_server, stop=signal.SIGINT) as dev:
        models = {
            "mode": "selective",
            "default": "anthropic:claude-sonnet-4-5",
            "available": ["openai:gpt-4.1"],
        }
        (dev.folder / "terminus.json").write_text(json.dumps({"kind": "agent", "models": models}))
        workspace = dev.folder / ".terminus/dev/agent/workspace"
        (workspace / "Icon\r").touch()
        (workspace / "notes.txt").write_text("Buy milk.")
        tab.page.goto(dev.url)
        tab.sees("Not in sync")
        tab.sees("Icon\\r")
        tab.sees("needs a key")
        tab.page.locator(".composer select").select_option("openai:gpt-4.1")
        expect(tab.page.get_by_text("needs a key")).to_be_hidden()
        tab.say("Read my notes.")
        tab.sees("Reading on")
        assert "Buy milk." in model_server.requests[-1].results[0]
    tab.page.close()
    tab.faults[:] = [fault for fault in tab.faults if "net::ERR_" not in fault]
    assert "Traceback" not in capfd.readouterr().err
