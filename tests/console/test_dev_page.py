import json
import os
import socket
import subprocess
from types import SimpleNamespace

import httpx2
from playwright.sync_api import expect

from tests.support.browser import in_a_browser
from tests.support.model_server import calls
from tests.support.programs import unavailable
from wakeful.dev.connections import is_own_connection

pytestmark = in_a_browser


def test_the_chat_follows_edits_and_outlives_a_broken_one(dev, tabs, model_server):
    model_server.queue(
        calls("write_file", path="todo.txt", content="milk"), "It is **saved**.", "Oui.", "Encore."
    )
    tab = tabs()
    tab.page.goto(dev.url)
    tab.say("Note milk.")
    expect(tab.page.locator(".prose strong")).to_have_text("saved")
    tab.page.locator("summary", has_text="write_file").click()
    expect(tab.page.locator(".arguments")).to_contain_text("milk")
    tab.sees("30 tokens")
    tab.audit()

    (dev.folder / "AGENT.md").write_text("Speak French.")
    tab.was_told("Reloaded from the folder.")
    tab.say("Ready?")
    tab.sees("Oui.")
    assert model_server.requests[-1].instructions.startswith("Speak French.")

    good = dev.manifest
    (dev.folder / "terminus.json").write_text(good.replace("9:00", "25:00"))
    tab.sees('"25:00" is not a time')
    tab.say("Still there?")
    tab.sees("Encore.")
    (dev.folder / "terminus.json").write_text(good)
    expect(tab.page.get_by_text("The folder does not load")).to_be_hidden()

    assert (dev.folder / ".terminus/dev/agent/workspace/todo.txt").read_text() == "milk"
    assert [event["reply"] for event in dev.journal if event["type"] == "run.finished"][:2] == [
        "It is **saved**.",
        "Oui.",
    ]


def test_the_set_up_writes_only_what_was_changed(dev, tabs, model_server, site):
    before, tab = dev.manifest, tabs()
    tab.page.goto(dev.url)
    tab.press("Edit plan")
    tab.page.get_by_label("At", exact=True).fill("16:30")
    tab.audit()
    tab.press("Save")
    tab.sees("Every Monday at 16:30")
    assert dev.manifest == before.replace('"9:00"', '"16:30"')

    tab.press("Add a tool")
    tab.page.get_by_label("Tool", exact=True).fill("service:@terminus/wbe")
    tab.press("Add")
    tab.sees("is not a known tool")
    tab.was_refused(400)
    assert "wbe" not in dev.manifest
    tab.page.get_by_label("Tool", exact=True).fill("service:@terminus/web")
    tab.press("Add")
    tab.sees("Search the web")

    tab.press("Add a trigger")
    tab.type("Name", "price")
    tab.page.get_by_label("Woken by").select_option("watch")
    tab.type("Page", site.route("/price", "<p>Now $25.00</p>"))
    tab.type("Pattern", r"\$([0-9.]+)")
    tab.page.get_by_label("Wake when").select_option("below")
    tab.page.get_by_label("Number", exact=True).fill("20")
    tab.type("Select", "p")
    tab.press("Try it on the page")
    tab.sees("The number is 25. The agent wakes when it is below 20.")
    tab.press("Save")
    tab.press("Check now: price")
    tab.sees("Last look:")
    written = json.loads(dev.manifest)
    assert written["tools"] == ["service:@terminus/web"]
    assert written["triggers"]["price"]["watch"]["condition"] == {"below": 20}
    assert json.loads((dev.folder / "wakeful.json").read_text()) == {"triggers": {"price": {"select": "p"}}}
    tab.press("Remove price")
    tab.press("Remove")
    tab.press("Remove service:@terminus/web")
    tab.sees("It can read and write its workspace, and nothing more.")
    assert json.loads(dev.manifest) == json.loads(before.replace("9:00", "16:30")) | {"tools": []}
    offered = tab.page.get_by_label("Default model").locator("option").all_text_contents()
    assert "openai:gpt-4o" in offered
    assert not {"openai:whisper-1", "openai:text-embedding-3-small", "openai:ft:gpt-4o"} & set(offered)

    tab.page.get_by_label("Default model").select_option(label="Another model…")
    tab.type("Model", "anthropic:claude-sonnet-4-5")
    tab.press("Use it")
    tab.sees("ANTHROPIC_API_KEY")
    assert '{"default":   "anthropic:claude-sonnet-4-5"}' in dev.manifest
    tab.page.get_by_label("Default model").select_option("openai:gpt-5.6-luna")
    expect(tab.page.get_by_text("ANTHROPIC_API_KEY")).to_be_hidden()

    model_server.queue("The deploy is green.")
    tab.press("Send a payload: deploys")
    tab.type("Payload", '{"build": "green"}')
    tab.press("Send")
    tab.sees("The deploy is green.")
    assert "green" in model_server.requests[-1].prompt
    tab.page.go_back()
    tab.press("Try a filter on deploys")
    tab.sees("Would wake")
    tab.press("Close")
    for section in ("Workspace", "Activity"):
        tab.press(section, "link")
        expect(tab.page.get_by_role("heading", name=section, exact=True)).to_be_visible()


def test_a_trigger_that_only_wakeful_json_declares_can_be_removed(dev, tabs):
    before, policy, tab = dev.manifest, dev.folder / "wakeful.json", tabs()
    tab.page.goto(dev.url)
    policy.write_text('{"approvals": ["write_file"], "triggers": {"bills": {"mail": {"account": "imap"}}}}')
    tab.press("Remove bills")
    tab.press("Remove")
    expect(tab.page.get_by_role("button", name="Remove bills")).to_be_hidden()
    assert json.loads(policy.read_text()) == {"approvals": ["write_file"], "triggers": {}}
    assert dev.manifest == before


def test_only_its_own_page_is_answered(dev):
    before, port = dev.manifest, httpx2.URL(dev.url).port
    with httpx2.Client(base_url=dev.url, timeout=60) as http:
        for foreign in (
            {"Host": f"rebound.example:{port}"},
            {"Origin": "https://elsewhere.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
        ):
            assert http.get("/v1/runs", headers=foreign).status_code == 403
            assert http.post("/dev/tools", json={"id": "gmail.send"}, headers=foreign).status_code == 403
        own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
        assert http.get("/v1/runs", headers=own).status_code == 200
    assert dev.manifest == before

    if os.getuid() != 0:
        unavailable("Only root can open a connection as another account")
    request = f"GET /v1/runs HTTP/1.0\r\nHost: localhost:{port}\r\n\r\n"
    ask = f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf '{request}' >&3; cat <&3"
    for user, status in ((0, b" 200 "), (65534, b" 403 ")):
        asked = subprocess.run(["bash", "-c", ask], user=user, cwd="/", capture_output=True, check=True)
        assert status in asked.stdout.splitlines()[0]


def test_without_a_socket_table_a_connection_is_found_among_the_accounts_processes(monkeypatch):
    monkeypatch.setattr("wakeful.dev.connections.sys", SimpleNamespace(platform="darwin"))
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        assert is_own_connection(client.getsockname(), server.getsockname())
        assert not is_own_connection(("127.0.0.1", 1), server.getsockname())
