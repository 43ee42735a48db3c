"""The console, served by the deployed `api` function."""

import json

import httpx2
from playwright.sync_api import expect

from tests.support.browser import chromium, tabs  # noqa: F401
from tests.support.model_server import calls
from tests.support.served import api_of, eventually
from tests.support.stack import on_the_stack
from wakeful.api.files import MAX_DIRECT_BYTES

pytestmark = on_the_stack


def test_a_browser_installs_chats_and_approves_behind_the_gateway(stack, tabs, tmp_path):  # noqa: F811
    folder = tmp_path / "scribe"
    folder.mkdir()
    (folder / "AGENT.md").write_text("Keep notes.")
    (folder / "terminus.json").write_text('{"kind": "agent"}')
    (folder / "wakeful.json").write_text('{"approvals": ["write_file"]}')
    address = json.loads(stack.wakeful("push", folder, "--json").stdout)["id"]
    assert stack.wakeful("publish", folder, "--note", "First.").returncode == 0

    # The emulator's own address for the API has a prefix that the function never sees.
    root, tab = f"{stack.emulator.url}/_aws/execute-api/{stack.resource('HttpApi')}", tabs()
    tab.page.goto(f"{root}/agents/{address[1:]}")
    tab.sees("Sign in to Wakeful")
    tab.was_refused(404)  # The agent takes no visitors.
    tab.page.get_by_label("Token or sign-in link").fill(stack.token)
    tab.press("Sign in")
    tab.press("Install")
    tab.sees("It may use")
    tab.press("Install")

    stack.model.queue(
        calls("read_file", path="/uploads/list.txt"),
        calls("write_file", path="notes.txt", content="milk"),
        "It is **saved**.",
    )
    tab.sees("Say hello")
    tab.page.locator("[type=file]").set_input_files(
        {"name": "list.txt", "mimeType": "text/plain", "buffer": b"milk"}
    )
    tab.say("Note this.")
    tab.sees("Needs approval")
    tab.page.reload()
    tab.press("Approve")
    expect(tab.page.locator(".prose strong")).to_have_text("saved")
    assert "milk" in stack.model.requests[-1].results[0]
    assert tab.page.url.startswith(f"{root}/installs/")
    tab.press("Timeline", "link")
    tab.sees("Chat turn")
    tab.audit()


def test_a_browser_reads_a_large_file_from_the_bucket(stack, tabs, tmp_path):  # noqa: F811
    """Through the public address, so that the bucket is another origin, as it is on AWS."""
    folder = tmp_path / "hoarder"
    folder.mkdir()
    (folder / "AGENT.md").write_text("Keep much.")
    (folder / "terminus.json").write_text('{"kind": "agent", "tools": [{"id": "service:@terminus/python"}]}')
    address = json.loads(stack.wakeful("push", folder, "--json").stdout)["id"]
    assert stack.wakeful("publish", folder, "--note", "First.").returncode == 0
    install = json.loads(stack.wakeful("install", address, "--yes", "--json").stdout)["id"]
    code = f"open('large.txt', 'w').write('It arrived.' + ' ' * {MAX_DIRECT_BYTES})"
    stack.model.queue(calls("python", code=code), "Kept.")
    assert "Kept." in stack.wakeful("chat", address, "Keep it.").stdout

    tab = tabs()
    tab.page.goto(f"{stack.url}/installs/{install}/files")
    tab.page.get_by_label("Token or sign-in link").fill(stack.token)
    tab.press("Sign in")
    tab.press("Open large.txt")
    tab.sees("It arrived.")


def test_a_browser_edits_publishes_and_hears_from_a_webhook(stack, tabs, tmp_path):  # noqa: F811
    folder, api, tab = tmp_path / "herald", api_of(stack), tabs()
    folder.mkdir()
    (folder / "AGENT.md").write_text("Report.")
    (folder / "terminus.json").write_text('{"kind": "agent", "triggers": {"shipped": {"webhook": {}}}}')
    creation = "creations/" + json.loads(stack.wakeful("push", folder, "--json").stdout)["id"][1:]
    draft = f"/v1/{creation}/draft"

    tab.page.goto(f"{stack.url}/{creation}")
    tab.page.get_by_label("Token or sign-in link").fill(stack.token)
    tab.press("Sign in")
    tab.type("AGENT.md", "Report in French.")
    tab.page.reload()
    expect(tab.page.get_by_role("textbox", name="AGENT.md")).to_have_value("Report in French.")
    elsewhere = {"base": api.get(draft).json()["revision"], "files": {"AGENT.md": "Report in Greek."}}
    api.patch(draft, json=elsewhere).raise_for_status()
    tab.press("Publish")
    expect(tab.page.locator("del, ins")).to_have_text(["-Report in Greek.", "+Report in French."])
    tab.was_refused(409)
    tab.press("Keep mine")
    tab.type("What changed", "In French.")
    tab.press("Publish")
    tab.sees("0.0.1: In French.")

    tab.press("Install")
    tab.sees("It may use")
    tab.press("Install")
    tab.press("Make a URL")
    tab.press("Make the URL")
    hook = tab.page.get_by_role("textbox", name="Webhook URL").input_value()
    tab.press("Done")
    stack.model.queue("La version est sortie.")
    httpx2.post(hook, json={"tag": "v-from-the-console"}, timeout=90).raise_for_status()
    eventually(lambda: "La version est sortie." in api.get("/v1/notifications").text)
    asked = next(asked for asked in stack.model.requests if "v-from-the-console" in asked.text)
    assert asked.instructions.startswith("Report in French.")
    tab.press("Inbox", "link")
    tab.sees("Notifications")
    tab.page.get_by_role("link", name="La version est sortie.").click()
    tab.sees("Woken by shipped")
