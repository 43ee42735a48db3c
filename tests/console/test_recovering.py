"""Undoing a bad day in the console."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import in_a_browser
from tests.support.model_server import Fault, calls
from tests.support.served import eventually

pytestmark = in_a_browser


def chat(owner, install, message):
    return owner.post(f"/v1/installs/{install.id}/chat", {"message": message})


def test_a_file_is_uploaded_edited_and_restored(tab, hosted, model_server):
    owner, page = hosted.owner, tab.page
    install = owner.install(owner.publish("clerk"))
    route = f"/v1/installs/{install.id}/files/notes/a.md"

    def content():
        return owner.request("GET", route).content

    page.goto(f"{hosted.url}/installs/{install.id}/files")
    tab.press("Upload files")
    page.locator("[type=file]").set_input_files({"name": "a.md", "mimeType": "", "buffer": b"one\r\n"})
    tab.type("Folder", "notes")
    tab.press("Upload")
    tab.press("Edit notes/a.md")
    tab.type("Content", "one\ntwo\n")
    model_server.queue(calls("write_file", path="notes/a.md", content="the agent's"), "Done.")
    run = chat(owner, install, "Write.")
    tab.press("Save")
    tab.sees("This was changed elsewhere")
    tab.was_refused(409)
    tab.press("Go ahead")
    eventually(lambda: content() == b"one\r\ntwo\r\n", 20)
    expect(page.locator("dialog")).to_have_count(0)
    expect(page.locator("main")).to_contain_text("10 ")

    tab.press("Delete notes/a.md")
    tab.press("Delete")
    tab.sees("Restore a file from its history.")
    tab.press("History of notes/a.md")
    expect(page.get_by_role("button", name="Restore")).to_have_count(3)
    tab.audit()
    page.get_by_role("button", name="Restore").last.click()
    tab.was_told("Restored notes/a.md.")
    assert content() == b"one\r\n"

    page.goto(f"{hosted.url}/runs/{run['id']}")
    with page.expect_download() as download:
        tab.press("notes/a.md")
    assert Path(download.value.path()).read_text() == "the agent's"


def test_activity_filters_runs_and_retries_all_that_match(tab, hosted, model_server):
    owner, page = hosted.owner, tab.page
    install = owner.install(owner.publish("clerk"))
    model_server.decide = lambda _: Fault(401, "Key revoked.")
    *_, other = (chat(owner, install, text) for text in ("Invoice 1", "Invoice 2", "Hello"))
    model_server.decide = lambda _: "Mended."
    lines = page.locator("main a.row")

    page.goto(f"{hosted.url}/activity?to=2001-01-01")
    tab.sees("No run matches.")
    page.get_by_label("To", exact=True).fill("")
    page.get_by_label("From", exact=True).fill("2001-01-01")
    page.get_by_label("Status").select_option("failed")
    page.get_by_role("searchbox", name="Text").fill("invoice")
    expect(lines).to_have_count(2)
    page.reload()
    expect(lines).to_have_count(2)
    tab.audit()
    tab.press("Retry all that match")
    tab.sees("Retry 2 runs?")
    tab.press("Retry")
    tab.sees("No run matches.")
    assert [run["id"] for run in owner.items("/v1/runs", retryable=True)] == [other["id"]]
