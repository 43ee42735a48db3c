"""Messages in the console are in plain words, and lead to a page instead of a command."""

from playwright.sync_api import expect

from tests.registry.samples import service
from tests.support.browser import in_a_browser

pytestmark = in_a_browser


def test_messages_name_what_is_wrong_and_where_to_go(tab, hosted, site):
    oauth = {"authorize_url": site.url("/authorize"), "token_url": site.url("/token")}
    auth = {"type": "connector", "token": False, "oauth": oauth}
    hosted.owner.publish("hub", service(site.url("")), kind="service", auth=auth)
    install = hosted.owner.install(hosted.owner.publish("clerk", tools=["service:@ada/hub"]))
    tab.page.goto(f"{hosted.url}/installs/{install.id}/info")
    tab.press("Connect @ada/hub")
    tab.was_told("has no OAuth application here yet. Its publisher adds one on its page.")

    tab.page.goto(f"{hosted.url}/settings/account")
    tab.press("New token")
    tab.type("Name", "  ")
    tab.press("Make it")
    tab.sees("name: This cannot be empty.")
    tab.was_refused(422)

    hosted.owner.push("poet")
    tab.page.goto(f"{hosted.url}/creations/ada/poet")
    for name in ("AGENT.md", "terminus.json"):
        tab.press(name)
        expect(tab.page.get_by_role("textbox", name=name)).to_be_visible()
        tab.press("Delete this file")
        tab.press("Delete")
        expect(tab.page.get_by_role("button", name=name, exact=True)).to_have_count(0)
    tab.sees("The draft has no files")
    expect(tab.page.get_by_role("button", name="Delete this file")).to_have_count(0)
