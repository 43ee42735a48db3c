import json
import zipfile

import httpx2
from playwright.sync_api import expect

from tests.support.browser import in_a_browser
from tests.support.github import GitHub
from tests.support.model_server import Fault, calls
from tests.support.served import eventually
from tests.support.services import api_of, authorize
from tests.support.site import Page
from wakeful.registry.installing.jobs import install_jobs
from wakeful.sdk import Triggers, create_job

pytestmark = in_a_browser
TIDY = create_job("tidy", [Triggers.webhook()], print)


def test_an_agent_is_created_published_installed_and_updated(tab, tabs, hosted, model_server):
    tab.press("Creations", "link")
    tab.press("Create an agent")
    tab.type("Name", "Release <notes>")
    tab.press("Create")
    tab.type("AGENT.md", "Draft the notes.")
    tab.press("terminus.json")
    manifest = {"kind": "agent", "triggers": {"weekly": {"schedule": {"every": "fridya", "at": "16:00"}}}}
    tab.type("terminus.json", json.dumps(manifest))
    tab.sees('Did you mean "friday"?')
    tab.audit()
    manifest["triggers"]["weekly"]["schedule"] |= {"every": "friday", "timezone": "user"}
    tab.type("terminus.json", json.dumps(manifest))
    tab.sees("No problems found.")
    tab.press("Publish")
    tab.type("What changed", "The first one.")
    tab.press("Publish")
    tab.sees("0.0.1: The first one.")

    tab.press("Settings", "link")
    tab.press("Users", "link")
    tab.press("Invite")
    tab.type("Handle", "grace")
    tab.press("Invite")
    tab.press("Done")
    tab.press("Allowance of @grace")
    tab.page.get_by_label("Dollars a month").press("ControlOrMeta+a")  # In Firefox, `fill` would append.
    tab.page.keyboard.type("19.99")
    tab.press("Save")
    tab.sees("of $19.99")
    tab.press("New link for @grace")
    grace = tabs()
    grace.page.goto(tab.page.get_by_role("textbox", name="Invitation").input_value())
    grace.press("Catalogue", "link")
    assert {user["handle"]: user["allowance"] for user in hosted.owner.items("/v1/users")}["grace"] == 1999
    grace.page.get_by_role("searchbox").fill("zebra")
    grace.sees("Nothing matches")
    grace.page.get_by_role("searchbox").fill("release")
    grace.page.get_by_role("link", name="Release <notes>").click()
    grace.press("Install")
    grace.sees("It may use")
    grace.audit()
    grace.press("Install")
    grace.sees("Next wake")
    grace.page.get_by_role("switch").click()
    grace.sees("It is switched off.")
    expect(grace.page.get_by_role("switch")).to_be_focused()

    tab.page.goto(f"{hosted.url}/creations/ada/release-notes")
    tab.press("terminus.json")
    tab.type("terminus.json", json.dumps(manifest | {"tools": ["service:@terminus/web"]}))
    tab.page.keyboard.press("Control+s")
    expect(tab.page.get_by_text("Saved", exact=True)).to_be_visible()
    tab.press("Changes", "link")
    expect(tab.page.locator("ins")).to_contain_text("service:@terminus/web")
    tab.press("Publish")
    tab.type("What changed", "It reads the web.")
    tab.press("Publish")
    tab.was_told("Version 0.0.2 is published.")
    hosted.world.drain()

    grace.press("Info", "link")
    grace.press("Review")
    grace.sees("may also use service:@terminus/web")
    grace.press("Agree and update")
    grace.sees("v0.0.2")
    grace.press("Edit the policy")
    grace.page.get_by_label("Dollars a month").fill("5")
    grace.type("Ask me before", "web_fetch")
    grace.press("Save")
    grace.sees("$5.00")
    grace.sees("Asks before web_fetch")
    model_server.queue("Here are the notes.")
    grace.press("Chat", "link")
    grace.say("Go.")
    grace.sees("Here are the notes.")
    assert model_server.requests[-1].instructions.startswith("Draft the notes.")


def test_a_webhook_wakes_the_agent_and_the_notification_leads_to_its_run(tab, hosted, model_server):
    install = hosted.owner.install(hosted.owner.publish("deploys", triggers={"shipped": {"webhook": {}}}))
    model_server.queue(calls("write_file", path="last.txt", content="green"), "The build is green.")
    tab.page.goto(f"{hosted.url}/installs/{install.id}")
    tab.press("Make a URL")
    tab.press("Make the URL")
    url = tab.page.get_by_role("textbox", name="Webhook URL").input_value()
    tab.press("Done")
    httpx2.post(url, json={"build": "<script>green</script>"}, timeout=60).raise_for_status()
    tab.page.get_by_role("link", name="The build is green.").wait_for()
    assert url not in tab.page.content()

    tab.press("Inbox", "link")
    tab.sees("Notifications")
    tab.page.get_by_role("link", name="The build is green.").click()
    tab.sees("Woken by shipped")
    tab.sees("<script>green</script>")
    for _ in range(2):
        tab.page.keyboard.press("j")
    expect(tab.page.locator("[aria-current=step] dd")).to_have_text(
        ["last.txt", "green"], use_inner_text=True
    )
    tab.audit()
    model_server.queue("It was the only one.")
    tab.press("Continue in chat", "link")
    tab.say("Any others?")
    tab.sees("It was the only one.")
    assert "The build is green." in model_server.requests[-1].text


def test_a_watch_charts_its_number_and_says_why_it_paused(tab, hosted, site):
    url = site.route("/price", "<p>$31</p>")
    watch = {"url": url, "pattern": r"\$(\d+)", "condition": {"below": 20}}
    install = hosted.owner.install(hosted.owner.publish("prices", triggers={"price": {"watch": watch}}))
    tab.page.goto(f"{hosted.url}/installs/{install.id}/automations")
    tab.sees("Latest 31")
    site.route("/price", "<p>$24</p>")
    tab.press("Check now: price")
    expect(tab.page.get_by_role("img", name="The number went from 31 to 24.")).to_be_visible()
    tab.sees("Wakes below 20")

    site.route("/price", Page("Gone", 404))
    for _ in range(10):
        hosted.owner.post(f"/v1/installs/{install.id}/triggers/price/run")
    tab.page.reload()
    expect(tab.page.locator(".notice", has_text="Paused.")).to_contain_text("404")
    tab.audit()
    site.route("/price", "<p>$24</p>")
    tab.press("Resume")
    tab.sees("Next look")


def test_settings_keep_channels_tokens_and_the_time_zone(tab, hosted, site):
    tab.press("Settings", "link")
    tab.press("Add a channel")
    tab.page.get_by_label("Kind").select_option("webhook")
    tab.type("URL", site.route("POST /told", {}))
    tab.press("Add")
    expect(tab.page.get_by_role("textbox", name="Signing secret")).not_to_be_empty()
    tab.press("Done")
    tab.press("Test webhook")
    tab.was_told("A test message went to webhook.")
    assert len(site.received("/told")) == 1

    tab.press("Account", "link")
    tab.page.get_by_label("Time zone").select_option("Asia/Tokyo")
    tab.press("Save")
    tab.was_told("Saved.")
    tab.press("New token")
    tab.type("Name", "Laptop")
    tab.press("Make it")
    token = tab.page.get_by_role("textbox", name="Your token").input_value()
    assert hosted.bearer(token).get("/v1/me")["timezone"] == "Asia/Tokyo"
    tab.press("Done")
    tab.press("Sign out")
    tab.sees("Sign in to Wakeful")

    tab.page.goto(f"{hosted.url}/settings/account")
    tab.page.get_by_label("Token or sign-in link").fill("wrong")
    tab.press("Sign in")
    tab.sees("is wrong, has expired")
    tab.was_refused(401)
    tab.audit()
    tab.page.get_by_label("Token or sign-in link").fill(token)
    tab.page.keyboard.press("Enter")
    tab.press("Revoke Laptop")
    tab.press("Revoke")
    tab.sees("Sign in to Wakeful")  # This browser had signed in with that token.
    tab.page.close()
    tab.faults[:] = [fault for fault in tab.faults if "status of 401" not in fault]
    hosted.bearer(token).get("/v1/me", status=401)


def test_a_user_exports_their_data_and_deletes_their_account(tab, tabs, hosted, site, model_server):
    hosted.world.environ.update((github := GitHub(site)).environ)
    model_server.queue("Read.")
    tab.page.goto(f"{hosted.url}/settings/account")
    tab.sees("A deployment needs its owner.")
    expect(tab.page.get_by_role("button", name="Delete my account")).to_have_count(0)

    grace, hers = hosted.user("grace"), tabs()
    authorize(api_of(hosted.world, grace.user), "github")
    install = grace.install(grace.publish("clerk", triggers={"hook": {"webhook": {}}}))
    hook = grace.post(f"/v1/installs/{install.id}/triggers/hook/url", {})["url"]
    hosted.http.post(hook, content="x" * 20_000 + " The end.").raise_for_status()
    eventually(lambda: grace.items("/v1/notifications"))
    hers.page.goto(grace.post("/v1/me/sign-in-link")["url"])
    hers.press("Settings", "link")
    hers.press("Account", "link")
    hers.press("Export my data")
    with hers.page.expect_download() as download:
        hers.press("Download", "link")
    with zipfile.ZipFile(download.value.path()) as archive:
        assert json.loads(archive.read("account.json"))["handle"] == "grace"
        exported = b"".join(map(archive.read, archive.namelist()))
    assert (
        b" The end." in exported and b'"woke"' in exported
    )  # The whole delivery, and the trigger's history.
    hers.audit()
    hers.press("Close")

    hers.press("Delete my account")
    hers.type("Your handle", "ada")
    hers.press("Delete for good")
    hers.sees("That is not grace.")
    grace.get("/v1/me", status=200)
    assert github.issued[-1] in github.tokens
    hers.type("Your handle", "grace")
    hers.press("Delete for good")
    hers.sees("Sign in to Wakeful")
    grace.get("/v1/me", status=401)
    assert hers.context.request.get(download.value.url).status == 404
    eventually(lambda: github.issued[-1] not in github.tokens)


def publish_crm(hosted, site, auth):
    paths = {"/leads": {"get": {"operationId": "listLeads"}}}
    document = {"openapi": "3.0.3", "servers": [{"url": site.url("")}], "paths": paths}
    return hosted.owner.publish("crm", {"openapi.json": json.dumps(document)}, kind="service", auth=auth)


def test_a_maintainer_sets_and_removes_a_services_key(tab, tabs, hosted, site, model_server):
    site.route("/leads", [])
    address = publish_crm(hosted, site, "key")
    tab.page.goto(f"{hosted.url}/agents/ada/crm")
    tab.press("Set the key")
    tab.page.get_by_label("Key", exact=True).fill("the-crm-key")
    tab.audit()
    tab.press("Save")
    tab.sees("calls it with this key")
    model_server.queue(calls("crm_listLeads"), "None.")
    hosted.owner.chat(hosted.owner.install(hosted.owner.publish("seller", tools=[f"service:{address}"])))
    assert eventually(lambda: site.received("/leads"))[0].headers["authorization"] == "Bearer the-crm-key"

    grace = tabs()
    grace.page.goto(hosted.user("grace").post("/v1/me/sign-in-link")["url"])
    grace.sees("No agents yet")
    grace.page.goto(tab.page.url)
    grace.sees("Its publisher's key")
    expect(grace.page.get_by_text("Credentials")).to_have_count(0)

    tab.press("Remove the key")
    tab.press("Remove")
    tab.sees("Not set")


def test_a_maintainer_sets_a_services_oauth_client(tab, hosted, site):
    oauth = {"authorize_url": site.url("/authorize"), "token_url": site.url("/token")}
    address = publish_crm(hosted, site, {"type": "connector", "oauth": oauth})
    tab.page.goto(f"{hosted.url}/agents/ada/crm")
    tab.press("Set the client")
    expect(tab.page.get_by_label("Callback URL")).to_have_value(f"{hosted.url}/oauth/ada.crm/callback")
    tab.type("Client id", "crm-client")
    tab.press("Save")
    tab.sees("crm-client")
    assert "oauth" in hosted.owner.get(f"/v1/connections/{address}")["methods"]


def test_the_runs_of_programs_are_named_as_such_and_offer_no_chat(tab, hosted, model_server):
    model_server.queue("Paris.")
    hosted.owner.post("/v1/questions", {"name": "atlas", "instructions": "Be brief.", "message": "Capital?"})
    eventually(lambda: hosted.owner.items("/v1/runs")[0]["reply"])
    install_jobs(hosted.world.store, hosted.world.user.id, [TIDY.declared(hosted.world.platform.known)])
    tab.page.reload()
    tab.page.get_by_role("link", name="SDK call").click()
    expect(tab.page.get_by_role("heading", name="SDK call")).to_be_visible()
    expect(tab.page.get_by_role("link", name="Continue in chat")).to_have_count(0)
    tab.press("atlas", "link")
    expect(tab.page.locator(".tabs a")).to_have_text(["Runs"])

    tab.press("Agents", "link")
    tab.page.get_by_role("link", name="tidy").click()
    expect(tab.page.locator(".tabs a")).to_have_text(["Automations", "Runs", "Info"])
    tab.sees("Make a URL")


def test_a_draft_gets_files_and_is_tried_retried_and_removed(tab, hosted, model_server):
    hosted.owner.post("/v1/creations", {"id": "poet"})
    tab.page.goto(f"{hosted.url}/creations/ada/poet")
    tab.press("New file")
    tab.type("Name", "style.md")
    tab.press("Add")
    tab.type("style.md", "Rhyme.")
    logo = {"name": "logo.bin", "mimeType": "application/octet-stream", "buffer": b"\xff\x00"}
    tab.page.locator("[type=file]").set_input_files(logo)
    tab.sees("This file cannot be edited here")
    tab.press("Delete this file")
    tab.press("Delete")
    expect(tab.page.get_by_role("button", name="logo.bin")).to_be_hidden()

    model_server.queue(calls("read_file", path="style.md"), Fault(400, "Not now."), "Roses are red.")
    tab.press("Try the draft")
    tab.say("A poem.")
    tab.sees("Not now.")
    tab.press("Retry")
    tab.sees("Roses are red.")
    assert "Rhyme." in model_server.requests[-1].text
    tab.press("Info", "link")
    tab.press("Uninstall")
    expect(tab.page.get_by_role("button", name="Cancel")).to_be_focused()
    tab.press("Uninstall")
    tab.sees("No agents yet")


def test_an_account_that_an_agent_needs_is_connected_by_token_or_by_consent(tab, hosted, site):
    github = GitHub(site)
    hosted.world.environ.update(github.environ)
    install = hosted.owner.install(hosted.owner.publish("triage", tools=["github.read"]))
    tab.page.goto(f"{hosted.url}/installs/{install.id}")
    tab.press("Connect github")
    tab.page.get_by_label("Token", exact=True).fill(github.token)
    tab.press("Connect")
    expect(tab.page.get_by_text("It needs your github account.")).to_be_hidden()

    tab.press("Settings", "link")
    tab.press("Set up OAuth")
    expect(tab.page.get_by_label("Callback URL for Slack")).to_have_value(
        f"{hosted.url.replace('127.0.0.1', 'localhost')}/oauth/slack/callback"
    )
    tab.sees("WAKEFUL_SLACK_CLIENT_ID")
    tab.press("Close")
    tab.press("Disconnect GitHub")
    tab.press("Disconnect")
    tab.press("Connect GitHub")
    tab.press("Sign in with GitHub")
    expect(tab.page.get_by_role("button", name="Disconnect GitHub")).to_be_visible()
    tab.press("Reconnect GitHub")
    expect(tab.page.get_by_role("button", name="Sign in with GitHub")).to_be_visible()
    assert hosted.owner.get("/v1/connections/github")["method"] == "oauth"

    state = httpx2.URL(hosted.owner.post("/v1/oauth", {"connector": "github"})["url"]).params["state"]
    refused = tab.page.goto(f"{hosted.url}/oauth/github/callback?state={state}&error=access_denied")
    tab.sees("consent was not given")
    tab.was_refused(refused.status)
    tab.press("Back to Wakeful", "link")
    tab.sees("Notification channels")


def test_a_creation_is_shared_rolled_back_withdrawn_and_offered_again(tab, hosted):
    for text in ("One.", "Two."):
        hosted.owner.publish("poet", {"AGENT.md": text})
    grace, route = hosted.user("grace"), hosted.owner.creation("poet")
    tab.page.goto(f"{hosted.url}/creations/ada/poet/listing")
    tab.press("Add a maintainer")
    tab.type("Handle", "@grace")
    tab.press("Add")
    tab.press("Remove @grace")
    assert grace.get(route)["maintainers"] == ["grace"]
    tab.press("Remove")
    expect(tab.page.get_by_text("@grace")).to_have_count(0)

    tab.press("Withdraw")
    tab.press("Withdraw")
    expect(tab.page.locator(".tile")).to_contain_text("Withdrawn")
    tab.page.go_back()
    tab.sees("It is withdrawn.")
    expect(tab.page.get_by_role("button", name="Delete")).to_have_count(0)
    tab.press("Releases", "link")
    tab.press("Make current: 0.0.1")
    tab.press("Make it current")
    tab.sees("Published v0.0.1")


def test_each_section_fits_a_phone_and_passes_an_audit(tab, hosted, model_server):
    long = "W" * 70
    address = hosted.owner.publish("helper", tools=["github.read"])
    hosted.owner.patch(hosted.owner.creation("helper"), {"name": long, "description": long})
    model_server.queue(long * 3)
    run = hosted.owner.chat(install := hosted.owner.install(address))
    hosted.owner.publish("tone", {"SKILL.md": "---\nname: tone\ndescription: How we write.\n---\nPlainly."})
    tab.page.set_viewport_size({"width": 340, "height": 700})
    pages = ["", "activity", "catalogue", "agents/ada/helper", "agents/ada/tone", "settings/users"]
    for number, page in enumerate([*pages, f"installs/{install.id}/info", f"runs/{run['id']}"]):
        tab.page.emulate_media(color_scheme=("light", "dark")[number % 2])
        tab.page.goto(f"{hosted.url}/{page}")
        expect(tab.page.locator("main:not([aria-busy]) .heading")).to_be_visible()
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= 340, page
        tab.audit()
