"""Sessions, revoking, and what a new owner's browser sets."""

import httpx2
from playwright.sync_api import expect

from tests.support.browser import in_a_browser
from tests.support.model_server import calls
from wakeful.registry.people.accounts import ensure_owner
from wakeful.store.users import Ownership

pytestmark = in_a_browser
PHONE = "Mozilla/5.0 (Android 15; Mobile; rv:140.0) Gecko/140.0 Firefox/140.0"


def sign_in(tab, hosted, token):
    tab.page.goto(f"{hosted.url}/sign-in")
    tab.page.get_by_label("Token or sign-in link").fill(token)
    tab.press("Sign in")


def test_revoking_a_token_ends_its_browsers_and_its_streams(tab, tabs, hosted, model_server):
    owner, phone = hosted.owner, tabs(user_agent=PHONE)
    token = owner.post("/v1/tokens", {"name": "Laptop"})["token"]
    sign_in(phone, hosted, token)
    phone.sees("No agents yet")
    install = owner.install(owner.publish("clerk", policy={"approvals": ["list_files"]}))
    model_server.queue(calls("list_files"), "A private reply.")
    run = owner.post(f"/v1/installs/{install.id}/chat", {"message": "Look."})

    tab.page.goto(f"{hosted.url}/settings/account")
    lines = tab.page.get_by_role("listitem")
    expect(lines.filter(has_text="This browser")).to_contain_text("Chrome on Linux")
    expect(lines.filter(has_text="Firefox on Android")).to_contain_text("last used")
    tab.audit()

    cookie = "; ".join(f"{each['name']}={each['value']}" for each in phone.context.cookies())
    events = f"{hosted.url}/v1/runs/{run['id']}/events"
    feed = f"{hosted.url}/v1/events?run={run['id']}:0"
    with (
        httpx2.stream("GET", feed, headers={"Cookie": cookie}, timeout=60) as of_a_page,
        httpx2.stream("GET", events, headers={"Authorization": f"Bearer {token}"}, timeout=60) as by_token,
        httpx2.stream("GET", events, headers={"Cookie": cookie}, timeout=60) as by_session,
    ):
        streams = [by_token.iter_lines(), by_session.iter_lines(), of_a_page.iter_lines()]
        assert all(any("approval.requested" in line for line in stream) for stream in streams)
        tab.press("Revoke Laptop")
        tab.press("Revoke")
        expect(lines.filter(has_text="Firefox on Android")).to_have_count(0)
        (approval,) = owner.items("/v1/approvals")
        owner.post(f"/v1/approvals/{approval['id']}", {"approved": True})
        assert [line for stream in streams for line in stream if line.startswith("data:")] == []

    phone.page.reload()
    phone.sees("Sign in to Wakeful")
    phone.faults[:] = [fault for fault in phone.faults if "status of 401" not in fault]
    tab.sees("This browser")


def test_a_new_owner_gets_the_zone_of_their_browser(hosted, chromium):
    hosted.world.store.transact(lambda tx: tx.delete(Ownership.at()))
    token = ensure_owner(hosted.world.store, "you", None, "UTC")
    with chromium.new_context(timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        page.goto(f"{hosted.url}/sign-in?next=settings/account")
        page.get_by_label("Token or sign-in link").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_label("Time zone")).to_have_value("Asia/Tokyo")
