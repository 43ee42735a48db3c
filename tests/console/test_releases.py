"""Releases, withdrawals, trials and visits, as their publishers, installers and visitors see them."""

import pytest
from playwright.sync_api import expect

from tests.registry.samples import WEB, skill
from tests.support.browser import PATIENCE, in_a_browser
from tests.support.model_server import Reply

pytestmark = in_a_browser
POET = "/v1/creations/ada/poet"


def release(person, name, note, files=None, **manifest):
    person.push(name, files, **manifest)
    return person.post(f"{person.creation(name)}/releases", {"note": note})["id"]


def signed_in(tabs, person):
    tab = tabs()
    tab.page.goto(person.post("/v1/me/sign-in-link")["url"])
    tab.sees("Agents")
    return tab


def wait_until(tab, condition):
    """For what a background job has yet to bring about."""
    for _ in range(PATIENCE // 200):
        if condition():
            return
        tab.page.wait_for_timeout(50)
    pytest.fail(f"It never happened. The page says: {tab.page.locator('main').inner_text()}")


def opens_to(tab, url, text):
    def shown():
        tab.page.goto(url)
        expect(tab.page.locator("main h1")).to_be_visible()
        return tab.page.get_by_text(text).count()

    wait_until(tab, shown)


def test_a_publisher_who_went_back_sees_what_would_ship_and_restores_a_release(tab, hosted):
    hosted.owner.publish("poet", {"AGENT.md": "Good."})
    hosted.owner.publish("poet", {"AGENT.md": "Bad."})
    hosted.owner.push("poet", {"AGENT.md": "Bad.", "notes.md": "Harmless."})
    tab.page.goto(f"{hosted.url}/creations/ada/poet/releases")
    tab.press("Make current: 0.0.1")
    tab.press("Make it current")
    expect(tab.page.get_by_role("listitem").filter(has_text="0.0.1:").locator(".badge")).to_have_text(
        "Current"
    )
    tab.press("Publish")
    tab.sees("You went back from 0.0.2 to 0.0.1")
    tab.sees("+Bad.")
    tab.press("Cancel")
    tab.press("Files of 0.0.1")
    tab.sees("Good.")
    tab.page.get_by_label("File", exact=True).select_option("terminus.json")
    tab.sees('"kind"')
    tab.audit()
    tab.press("Close")

    tab.press("Put in draft: 0.0.1")
    hosted.owner.push("poet", {"AGENT.md": "Saved meanwhile."})
    tab.press("Replace the draft")
    tab.page.get_by_role("button", name="Go ahead").click()
    tab.was_refused(409)
    tab.page.wait_for_url("**/creations/ada/poet")
    tab.press("Changes", "link")
    tab.sees("The draft is the same as the current release, 0.0.1.")


def test_an_installer_sees_each_price_and_what_an_update_moves(tab, hosted):
    grace = hosted.user("grace")
    grace.patch(grace.creation(grace.publish("critic")), {"price": 200})
    grace.publish("editor", tools=["agent:@grace/critic"])
    editor = grace.creation("editor")
    grace.patch(editor, {"price": 100, "description": "# Edits\n**Boldly**, by [the book](https://a.test)."})
    tab.page.goto(f"{hosted.url}/catalogue")
    tile = tab.page.locator(".tile").filter(has_text="@grace/editor")
    expect(tile.locator(".clipped")).to_have_text("Edits Boldly, by the book.")
    expect(tile).to_contain_text("$3.00")
    tile.click()
    tab.press("Install")
    tab.sees("It costs 300 credits")
    grace.patch(editor, {"price": 500})
    tab.press("Install")
    tab.sees("It costs 700 credits")
    tab.was_refused(409)
    assert hosted.owner.items("/v1/installs") == []
    tab.press("Install")
    tab.sees("Say hello to Editor")
    own = tab.page.url.replace("/chat", "/info")

    release(grace, "critic", "Reads the web.", tools=[WEB])
    opens_to(tab, own, "An update of its tools asks for more")
    tab.press("Review")
    tab.sees("Update the tools of Editor?")
    tab.sees("0.0.2: Reads the web.")
    release(grace, "editor", "Shorter notes.", {"AGENT.md": "Shorter."}, tools=["agent:@grace/critic"])
    tab.press("Agree and update")
    tab.sees("Update to 0.0.2?")
    tab.sees("0.0.2: Shorter notes.")
    tab.was_refused(409)
    tab.audit()

    grace.delete(editor)
    opens_to(tab, f"{hosted.url}/inbox", "@grace/editor was withdrawn")
    tab.press("Agents", "link")
    tab.sees("Withdrawn")
    expect(tab.page.get_by_text("Update waits")).to_have_count(0)
    tab.page.goto(own)
    tab.press("Uninstall")
    tab.sees("You cannot install it again, because of the withdrawal. The 700 credits")


def test_a_withdrawn_skill_is_reported_to_the_agents_installers_and_its_publisher(tab, tabs, hosted):
    grace, bob = hosted.user("grace"), hosted.user("bob")
    install = bob.install(hosted.owner.publish("poet", tools=[f"skill:{grace.publish('style', skill())}"]))
    grace.delete(grace.creation("style"))
    opens_to(tab, f"{hosted.url}/inbox", "@grace/style, which this agent uses, was withdrawn.")
    tab.page.get_by_text("which this agent uses").click()
    tab.sees("Nobody can install it.")
    his = signed_in(tabs, bob)
    opens_to(his, f"{hosted.url}/inbox", "@grace/style, which it uses, was withdrawn.")
    his.page.goto(f"{hosted.url}/installs/{install.id}/info")
    expect(his.page.locator(".head .notice")).to_contain_text("Your install keeps working")
    expect(his.page.get_by_text("cannot arrive")).to_have_count(0)


def test_a_trial_follows_its_draft_and_ends_with_it(tab, hosted, model_server):
    grace = hosted.user("grace")
    hosted.owner.push("poet", {"AGENT.md": "Rhyme."})
    hosted.owner.put(f"{POET}/maintainers/grace")
    tab.page.goto(f"{hosted.url}/creations/ada/poet")
    tab.press("Try the draft")
    tab.sees("Say hello to Poet")
    trial = tab.page.url.replace("/chat", "/info")
    hosted.owner.push("poet", tools=[WEB])
    opens_to(tab, trial, WEB)
    grace.push("@ada/poet", tools=[WEB, "github.read"])
    opens_to(tab, trial, "somebody else saved one that allows more")
    expect(tab.page.locator(".rows code")).to_have_text([WEB])
    tab.press("Try the latest draft")
    expect(tab.page.locator(".rows code")).to_have_text([WEB, "github.read"])
    hosted.owner.delete(POET)
    opens_to(tab, hosted.url, "No agents yet")


def test_the_visitors_switch_says_why_visits_would_fail(tab, hosted):
    grace = hosted.user("grace")
    grace.patch(grace.creation(grace.publish("critic")), {"price": 200})
    hosted.owner.publish("poet", tools=["agent:@grace/critic"], models={"default": "openai:homemade"})
    tab.page.goto(f"{hosted.url}/creations/ada/poet/listing")
    tab.sees("For visitors: The price of openai:homemade is unknown")
    tab.sees("Its sub-agent @grace/critic costs 200 credits")


def test_a_visit_on_a_phone_from_first_message_to_closed_door(tabs, hosted, model_server):
    hosted.owner.publish("poet")
    caps = {"allowed": True, "messages_per_hour": 3, "credits_per_message": 1}
    hosted.owner.patch(POET, {"name": "The Extraordinarily Helpful Poet", "visitors": caps})
    model_server.decide = lambda _: "A verse."
    model_server.queue(Reply("", calls=[("list_files", {})], tokens=(100_000, 100_000)))
    tab = tabs(viewport={"width": 320, "height": 640})
    tab.page.goto(f"{hosted.url}/agents/ada/poet/chat")
    tab.press("Start")
    tab.say("An epic, please.")
    for _ in ("live", "reloaded"):
        tab.sees("The agent reached a limit")
        expect(tab.page.locator("main")).not_to_contain_text("$")
        tab.page.reload()
    tab.sees("An epic, please.")

    hosted.owner.publish("poet", type="observed")
    visitor = hosted.bearer(
        tab.page.evaluate("Object.entries(localStorage).find(([k]) => k.startsWith('visit'))[1]")
    )
    wait_until(tab, lambda: visitor.get("/v1/visit")["notice"])
    tab.say("A haiku, then.")
    tab.press("Agree and start")
    tab.was_refused(409)
    expect(tab.page.get_by_role("textbox", name="Message")).to_have_value("A haiku, then.")
    tab.press("Send")
    tab.sees("A verse.")
    for width in (390, 320):
        tab.page.set_viewport_size({"width": width, "height": 640})
        strip, composer = (tab.page.locator(name).bounding_box() for name in (".strip", ".composer"))
        send, delete = (tab.page.get_by_role("button", name=n).bounding_box() for n in ("Send", "Delete my"))
        assert send["x"] + send["width"] <= composer["x"] + composer["width"] <= width
        assert strip["height"] < 110 and delete["x"] + delete["width"] <= width

    tab.press("Delete my chats")
    tab.press("Delete")
    tab.press("Agree and start")
    tab.say("The third this hour.")
    tab.sees("A verse.")
    tab.say("The fourth.")
    tab.sees("That is all the messages for now.")
    tab.was_refused(429)

    hosted.owner.patch(POET, {"visitors": {"allowed": False}})
    tab.press("Send")
    tab.sees("This agent takes no visitors now")
    tab.faults[:] = [fault for fault in tab.faults if "status of 404" not in fault]
    tab.page.reload()
    tab.press("Delete my chats")
    tab.press("Delete")
    tab.sees("Your chats are deleted.")
    tab.was_refused(404)
    wait_until(tab, lambda: not hosted.owner.items(f"{POET}/conversations"))


def test_a_renamed_webhook_is_announced_and_a_pin_brings_its_url_back(tab, hosted):
    install = hosted.owner.install(hosted.owner.publish("poet", triggers={"orders": {"webhook": {}}}))
    own = f"/installs/{install.id}"
    hosted.owner.post(f"/v1{own}/triggers/orders/url")
    hosted.owner.push("poet", triggers={"sales": {"webhook": {}}})
    tab.page.goto(f"{hosted.url}/creations/ada/poet/changes")
    tab.press("Publish")
    tab.sees("This removes or renames the webhook orders of 0.0.1.")
    tab.type("What changed", "Renamed.")
    tab.press("Publish")
    tab.was_told("Version 0.0.2 is published.")
    opens_to(tab, f"{hosted.url}{own}/info", "An update removed the webhook orders")
    tab.press("Pin")
    tab.page.get_by_label("Release", exact=True).select_option("0.0.1")
    tab.press("Pin")
    tab.sees("The current release is 0.0.2.")
    expect(tab.page.get_by_text("An update removed")).to_have_count(0)
    assert hosted.owner.get(f"/v1{own}/triggers/orders")["endpoint"]
    tab.press("Unpin")
    tab.sees("It is on 0.0.2, and follows the current release.")
