"""What is typed, pasted or attached reaches the agent, and reaches it once."""

import io
import random

from PIL import Image
from playwright.sync_api import expect

from tests.console.test_chat import PIXEL, open_chat
from tests.support.browser import in_a_browser
from tests.support.model_server import calls
from tests.support.pictures import pictures_in
from tests.support.served import eventually
from tests.support.tools import tighten

pytestmark = in_a_browser
COPY = """async ({ picture, text }) => {
  const kinds = { "image/png": new Blob([new Uint8Array(picture)], { type: "image/png" }) };
  if (text) kinds["text/plain"] = new Blob([text], { type: "text/plain" });
  await navigator.clipboard.write([new ClipboardItem(kinds)]);
}"""


def attach(tab, name, content):
    tab.page.locator("[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})


def paste(tab, text=None):
    Image.new("RGB", (2, 2)).save(picture := io.BytesIO(), "PNG")
    tab.page.get_by_role("textbox", name="Message").focus()
    tab.page.evaluate(COPY, {"picture": list(picture.getvalue()), "text": text})
    tab.page.keyboard.press("Control+V")


def test_nothing_that_is_pasted_or_attached_is_lost(tab, hosted, model_server):
    model_server.decide = lambda _: "Noted."
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    open_chat(tab, hosted)
    box, chips = tab.page.get_by_role("textbox", name="Message"), tab.page.locator(".composer .chip")
    paste(tab)
    expect(chips).to_have_count(1)
    paste(tab, "q1\t42")
    expect(box).to_have_value("q1\t42")
    attach(tab, "notes.txt", b"The first notes")
    tab.press("Runs", "link")
    tab.sees("No runs yet")
    tab.page.go_back()
    expect(chips).to_have_text(["image.png", "image-2.png", "notes.txt"])

    held = []
    tab.page.route("**/v1/installs/*/chat", lambda route: held.append(route), times=1)
    with tab.page.expect_request("**/v1/installs/*/chat"):
        box.press("Enter")
    attach(tab, "notes.txt", b"The second notes")
    expect(chips).to_have_count(4)
    held[0].continue_()
    tab.sees("Noted.")
    expect(chips).to_have_text(["notes-2.txt"])
    assert len(pictures_in(model_server.requests[0])) == 2
    tab.say("And this.")
    expect(chips).to_have_count(0)
    attach(tab, "notes.txt", b"The third notes")
    expect(chips).to_have_text(
        ["notes.txt"]
    )  # The server numbers it, since a page has only the latest turns.
    tab.say("And the last.")
    for name, place in {"notes-3.txt": "third", "notes-2.txt": "second", "notes.txt": "first"}.items():
        tab.page.locator(".said").get_by_role("button", name=name).click()
        tab.sees(f"The {place} notes")
        tab.press("Close")

    attach(tab, "late.txt", b"Not sent")
    expect(chips).to_have_count(1)
    tab.page.reload()
    tab.sees("Attach again: late.txt")


def test_a_slow_send_ends_in_the_composer_that_is_on_screen_and_markdown_outlasts_a_lost_connection(
    tab, hosted, model_server
):
    model_server.queue("It is **noted**.")
    open_chat(tab, hosted)
    box, held = tab.page.get_by_role("textbox", name="Message"), []
    tab.page.route("**/v1/installs/*/chat", lambda route: held.append(route), times=1)
    with tab.page.expect_request("**/v1/installs/*/chat"):
        tab.say("First.")
    tab.press("Runs", "link")
    tab.sees("No runs yet")
    tab.page.go_back()
    expect(box).to_have_value("First.")
    box.fill("First.Second.")
    held[0].continue_()
    expect(box).to_have_value("Second.")

    eventually(lambda: hosted.owner.get("/v1/runs")["items"][0]["status"] == "success")
    tab.page.route("**/markdown", lambda route: route.abort(), times=1)
    tab.page.goto(f"{hosted.url}/runs/{hosted.owner.get('/v1/runs')['items'][0]['id']}")
    expect(tab.page.locator(".prose strong").first).to_have_text("noted")
    tab.faults.remove(next(fault for fault in tab.faults if "ERR_FAILED" in fault))


def test_a_message_whose_answer_was_lost_runs_once(tab, hosted, model_server):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    model_server.queue(calls("write_file", path="a.txt", content="A"), "Left it.")
    install = open_chat(tab, hosted)
    tighten(hosted.world, install, approvals=["write_file"])
    tab.page.route("**/v1/installs/*/chat", lose_the_answer)
    tab.say("Write it.")
    tab.sees("cannot be reached")
    tab.page.unroute("**/v1/installs/*/chat")
    tab.faults[:] = [fault for fault in tab.faults if "ERR_FAILED" not in fault]
    tab.page.reload()
    tab.type("Reason, if you refuse", "Not today.")
    tab.press("Send")
    expect(tab.page.get_by_role("textbox", name="Message")).to_have_value("")
    assert len(hosted.owner.get("/v1/runs")["items"]) == 1

    tab.page.reload()
    tab.press("Refuse")
    tab.sees("Left it.")
    assert "Not today." in model_server.requests[-1].results[0]
    assert "unsaved" not in tab.page.evaluate("JSON.stringify(sessionStorage)")


def test_a_large_photo_is_scaled_down_or_the_person_is_told(tab, hosted, model_server):
    noise = Image.frombytes("RGB", (2400, 1600), random.Random(0).randbytes(2400 * 1600 * 3))
    noise.save(photo := io.BytesIO(), "JPEG", quality=95)
    assert photo.tell() > 4_300_000
    model_server.decide = lambda _: "I looked."
    open_chat(tab, hosted, models={"mode": "selective", "available": ["local:blind"]})
    attach(tab, "photo.jpg", photo.getvalue())
    attach(tab, "phone.heic", b"\0\0\0\x18ftypheic")
    tab.say("Look.")
    tab.sees("The model was not shown a picture: models cannot read HEIC")
    assert [picture.size for picture in pictures_in(model_server.requests[0])] == [(2000, 1333)]

    tab.page.get_by_label("Model").select_option("local:blind")
    attach(tab, "dot.png", PIXEL)
    tab.say("And you?")
    tab.sees("local:blind does not take pictures")
