"""Typed input is not lost, and nothing is saved or published over a change that the person has not seen."""

import json
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.console.conftest import MANIFEST, running_dev
from tests.support.browser import in_a_browser

pytestmark = in_a_browser
ROUTE = "/v1/creations/ada/poet"
HOLD_SAVES = """() => {
  const [realFetch, released] = [fetch, new Promise((resolve) => (window.releaseSaves = resolve))];
  window.fetch = async (url, init) => {
    const response = await realFetch(url, init);
    if (init?.method === "PATCH") await released;
    return response;
  };
}"""


@pytest.fixture
def grace(hosted):
    """A maintainer of @ada/poet, which has one release."""
    hosted.owner.publish("poet", {"AGENT.md": "Rhyme.", "style.md": "Short."})
    grace = hosted.user("grace")
    hosted.owner.put(f"{ROUTE}/maintainers/grace")
    return grace


def save(person, files):
    person.patch(f"{ROUTE}/draft", {"base": person.get(f"{ROUTE}/draft")["revision"], "files": files})


def saved(person, name):
    return person.request("GET", f"{ROUTE}/draft/files/{name}").text


def holds(tab, label, text):
    expect(tab.page.get_by_label(label, exact=True).and_(tab.page.locator("input, textarea"))).to_have_value(
        text
    )


def is_saved(tab):
    expect(tab.page.get_by_text("Saved", exact=True)).to_be_visible()


def test_the_editor_keeps_its_text_and_puts_a_conflict_to_the_person(tab, hosted, grace):
    tab.press("Creations", "link")
    tab.page.get_by_role("link", name="Poet").click()
    tab.type("AGENT.md", "Rhyme.\nIn French.")
    tab.page.go_back()
    tab.page.reload()
    save(grace, {"style.md": "Shorter."})
    tab.page.get_by_role("link", name="Poet").click()
    holds(tab, "AGENT.md", "Rhyme.\nIn French.")
    tab.sees("Not saved")

    save(grace, {"style.md": "Shortest."})
    tab.press("Save")
    is_saved(tab)
    tab.was_refused(409)
    assert (saved(grace, "AGENT.md"), saved(grace, "style.md")) == ("Rhyme.\nIn French.", "Shortest.")

    tab.type("AGENT.md", "Rhyme.\nIn Dutch.")
    save(grace, {"AGENT.md": "Rhyme.\nIn Greek."})
    tab.press("Save")
    expect(tab.page.locator("del, ins")).to_have_text(["-In Greek.", "+In Dutch."])
    tab.was_refused(409)
    tab.audit()
    tab.press("Not now")
    tab.page.reload()
    holds(tab, "AGENT.md", "Rhyme.\nIn Dutch.")
    tab.press("Compare")
    tab.press("Keep both")
    holds(tab, "AGENT.md", "Rhyme.\nIn Greek.")
    assert saved(grace, "AGENT.mine.md") == "Rhyme.\nIn Dutch."

    for choice, left in (("Keep mine", "Mine"), ("Keep theirs", "Theirs")):
        tab.type("AGENT.md", f"Mine: {choice}")
        save(grace, {"AGENT.md": f"Theirs: {choice}"})
        tab.press("Save")
        tab.press(choice)
        is_saved(tab)
        tab.was_refused(409)
        holds(tab, "AGENT.md", f"{left}: {choice}")
        assert saved(grace, "AGENT.md") == f"{left}: {choice}"


def test_an_upload_asks_before_it_replaces_a_file(tab, hosted, grace):
    tab.page.goto(f"{hosted.url}/creations/ada/poet")
    tab.type("AGENT.md", "Typed.")
    upload = {"name": "AGENT.md", "mimeType": "text/markdown", "buffer": b"Uploaded."}
    tab.page.locator("[type=file]").set_input_files(upload)
    tab.sees("Your unsaved edits to AGENT.md are lost too.")
    tab.press("Cancel")
    holds(tab, "AGENT.md", "Typed.")
    assert saved(grace, "AGENT.md") == "Rhyme."

    save(grace, {"AGENT.md": "Hers."})
    tab.page.locator("[type=file]").set_input_files(upload)
    tab.press("Replace")
    tab.sees("+Hers.")
    tab.was_refused(409)
    tab.press("Go ahead")
    holds(tab, "AGENT.md", "Uploaded.")
    is_saved(tab)


def test_publish_waits_for_a_slow_save_and_shows_what_others_saved(tab, hosted, grace):
    tab.page.goto(f"{hosted.url}/creations/ada/poet")
    tab.type("AGENT.md", "Scan.")
    tab.page.evaluate(HOLD_SAVES)
    with tab.page.expect_response(lambda response: response.request.method == "PATCH"):
        tab.page.keyboard.press("Control+s")
    tab.type("AGENT.md", "Scan well.")
    tab.press("Publish")
    tab.page.evaluate("releaseSaves()")
    tab.sees("AGENT.md (changed)")
    expect(tab.page.get_by_text("The draft has changed")).to_have_count(0)
    assert (saved(grace, "AGENT.md"), tab.faults) == ("Scan well.", [])
    tab.press("Cancel")

    save(grace, {"AGENT.md": "Send me the mail."})
    tab.press("Publish")
    tab.sees("It was last saved by @grace.")
    expect(tab.page.locator("del, ins")).to_have_text(["-Scan well.", "+Send me the mail."])
    tab.type("What changed", "Better metre.")
    save(grace, {"style.md": "Long."})
    tab.press("Publish with these changes")
    tab.sees("+Long.")
    tab.was_refused(409)
    assert grace.get(ROUTE)["version"] == "0.0.1"
    tab.press("Publish with these changes")
    tab.sees("0.0.2: Better metre.")


def test_the_listing_keeps_what_was_typed_and_what_was_set_elsewhere(tab, hosted, grace):
    def listing(*keys):
        return [grace.get(ROUTE)["listing"][key] for key in keys]

    tab.page.goto(f"{hosted.url}/creations/ada/poet/listing")
    tab.page.get_by_label("Price in credits").fill("100")
    tab.page.get_by_label("Credits a month").fill("700")
    tab.press("Save visitors")
    tab.was_told("Saved.")
    holds(tab, "Price in credits", "100")
    tab.press("Discard")
    holds(tab, "Price in credits", "0")

    hosted.owner.patch(ROUTE, {"price": 250, "listed": False})
    tab.type("Name", "Bard")
    tab.press("Save")
    rows = ["Before Now", "Price in credits 0 250", "List it in the catalogue Yes No"]
    expect(tab.page.locator(".changes tr")).to_have_text(rows, use_inner_text=True)
    tab.was_refused(409)
    tab.audit()
    assert listing("name") == ["Poet"]
    tab.press("Save")
    expect(tab.page.get_by_role("heading", name="Bard")).to_be_visible()
    assert listing("name", "price", "listed") == ["Bard", 250, False]

    hosted.owner.patch(ROUTE, {"visitors": {"credits_per_month": 900}})
    tab.type("Name", "Skald")
    tab.press("Save")
    holds(tab, "Credits a month", "900")
    tab.was_refused(409)
    assert listing("name") == ["Skald"]

    grace.publish("@ada/poet", {"AGENT.md": "Two."})
    tab.press("Withdraw")
    tab.press("Withdraw")
    expect(tab.page.locator(".changes td")).to_contain_text(["0.0.1", "0.0.2"])
    tab.was_refused(409)
    tab.press("Not now")
    tab.sees("Published v0.0.2")


def test_input_waits_through_an_expired_sign_in_for_its_own_user_only(tab, hosted, grace):
    def sign_in_again(person):
        tab.context.clear_cookies()
        tab.page.keyboard.press("Control+s")
        tab.page.get_by_label("Token or sign-in link").fill(person.token)
        tab.press("Sign in")

    def storage():
        return tab.page.evaluate("JSON.stringify([sessionStorage, localStorage])")

    tab.page.goto(f"{hosted.url}/creations/ada/poet")
    tab.type("AGENT.md", "For Ada's eyes.")
    sign_in_again(hosted.owner)
    holds(tab, "AGENT.md", "For Ada's eyes.")
    sign_in_again(grace)
    holds(tab, "AGENT.md", "Rhyme.")
    assert storage() == "[{},{}]"

    tab.type("AGENT.md", "For Grace's eyes.")
    other = tab.context.new_page()
    other.goto(hosted.owner.post("/v1/me/sign-in-link")["url"])
    other.get_by_role("button", name="Use the link").click()
    holds(tab, "AGENT.md", "Rhyme.")
    other.close()

    tab.type("AGENT.md", "For Ada's eyes.")
    tab.press("@ada", "link")
    tab.press("Sign out")
    tab.sees("You have edits that are not saved.")
    tab.press("Sign out")
    tab.sees("Sign in to Wakeful")
    assert storage() == "[{},{}]"

    tab.page.evaluate("document.body.append(`Delete ${undefined}?`)")
    tab.sees("Delete undefined?")
    # The editor's check of the text may meet the expired sign-in too, so the refusals are not counted.
    assert [fault for fault in tab.faults if "401" not in fault] == ['The page shows "Delete undefined?"']
    tab.faults.clear()


def test_a_refusal_is_shown_although_its_dialog_was_closed(tab, hosted):
    hosted.owner.push("poet")
    tab.page.goto(f"{hosted.url}/creations/ada/poet/listing")
    tab.press("Add a maintainer")
    tab.type("Handle", "nobody")
    held = []
    tab.page.route("**/maintainers/*", lambda route: held.append(route))
    with tab.page.expect_request("**/maintainers/*"):
        tab.press("Add")
    tab.press("Close")
    expect(tab.page.locator("dialog")).to_have_count(0)
    held[0].continue_()
    tab.was_told('"Add" did not work. There is no user')
    tab.was_refused(404)


def test_a_dialog_opens_with_its_input_again_but_without_a_secret_address(tab):
    tab.press("Settings", "link")
    tab.press("Add a channel")
    tab.page.get_by_label("Kind").select_option("slack")
    tab.type("Incoming webhook URL", "https://hooks.example/a-secret")
    tab.page.keyboard.press("Escape")
    assert "a-secret" not in tab.page.evaluate("JSON.stringify(sessionStorage)")
    tab.press("Add a channel")
    holds(tab, "Incoming webhook URL", "")
    tab.press("Cancel")
    assert tab.page.evaluate("sessionStorage.length") == 0


def test_the_dev_page_writes_over_neither_a_newer_edit_nor_another_folder(tabs, tmp_path, model_server):
    tab = tabs()
    with running_dev(tmp_path / "notes", model_server) as dev:
        tab.page.goto(dev.url)
        tab.press("Edit plan")
        tab.page.get_by_label("At", exact=True).fill("16:30")
        edited = MANIFEST.replace('"plan": {', '"plan": { "prompt": "Plan the week.",')
        (dev.folder / "terminus.json").write_text(edited)
        tab.press("Save")
        expect(tab.page.locator(".changes")).to_contain_text("Plan the week.")
        tab.press("Save")
        tab.sees("Every Monday at 16:30")
        assert dev.manifest == edited.replace('"9:00"', '"16:30"')

        tab.press("Edit plan")
        tab.page.get_by_label("Repeats").select_option("hour")
        tab.type("Prompt", "")
        tab.press("Save")
        tab.sees("Every hour")
        assert json.loads(dev.manifest)["triggers"]["plan"] == {
            "schedule": {"every": "hour", "timezone": "user"}
        }
        tab.press("Add a tool")
        tab.page.get_by_label("Tool", exact=True).fill("service:@terminus/web")

    with running_dev(tmp_path / "other", model_server, urlsplit(dev.url).port) as other:
        tab.press("Add")
        expect(tab.page.locator("dialog")).to_contain_text("This address serves another folder now.")
        assert other.manifest == MANIFEST
        tab.page.reload()
        tab.press("Add a tool")
        holds(tab, "Tool", "")
        tab.page.close()
    tab.faults[:] = [fault for fault in tab.faults if not fault.startswith("Failed to load resource")]


def test_a_webhook_url_that_was_made_elsewhere_is_not_replaced_unseen(tab, hosted):
    install = hosted.owner.install(hosted.owner.publish("poet", triggers={"orders": {"webhook": {}}}))
    trigger = f"/v1/installs/{install.id}/triggers/orders"
    tab.page.goto(f"{hosted.url}/installs/{install.id}")
    tab.press("Make a URL")
    hosted.owner.post(f"{trigger}/url")
    theirs = hosted.owner.get(trigger)["revision"]
    tab.press("Make the URL")
    tab.sees("The URL that would stop")
    tab.was_refused(409)
    assert hosted.owner.get(trigger)["revision"] == theirs
    tab.page.get_by_role("button", name="Go ahead").click()
    tab.sees("Copy it now.")
    assert hosted.owner.get(trigger)["revision"] != theirs


def test_the_editor_and_a_conflict_can_be_read_on_a_phone(tab, hosted, grace):
    def is_on_one_line(words):
        lines = "(e) => { const r = new Range(); r.selectNodeContents(e); return r.getClientRects().length; }"
        return words.evaluate(lines) == 1

    tab.page.set_viewport_size({"width": 320, "height": 640})
    tab.page.goto(f"{hosted.url}/creations/ada/poet")
    tab.type("AGENT.md", "Rhyme better.")
    assert is_on_one_line(tab.page.locator(".editor .bar code"))
    tab.press("Listing", "link")
    tab.type("Description", "Mine.")
    grace.patch(ROUTE, {"description": "Theirs."})
    tab.press("Save")
    tab.sees("This was changed elsewhere.")
    tab.was_refused(409)
    assert [is_on_one_line(title) for title in tab.page.locator(".changes th").all()] == [True] * 4


def test_edits_go_with_their_deleted_draft(tab, hosted):
    hosted.owner.push("poet")
    tab.page.goto(f"{hosted.url}/creations/ada/poet")
    tab.type("AGENT.md", "Never saved.")
    tab.press("Listing", "link")
    tab.press("Delete")
    tab.press("Delete")
    tab.sees("Make your first agent")
    expect(tab.page.locator("main")).not_to_contain_text("wakeful push")
    hosted.owner.push("poet", {"AGENT.md": "Another poet."})
    tab.page.goto(f"{hosted.url}/creations/ada/poet")
    holds(tab, "AGENT.md", "Another poet.")
