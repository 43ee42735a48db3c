import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from fastapi.testclient import TestClient

from tests.support.attio import Attio
from tests.support.github import GitHub
from tests.support.gmail import Gmail
from tests.support.services import agent_with, api_of, authorize, call_all, connect, consent, publish_service
from tests.support.site import Page, Site
from tests.support.slack import Slack
from tests.support.world import World
from wakeful.backends.clock import SystemClock
from wakeful.manifest.tools.grants import Grant
from wakeful.registry.people.accounts import invite
from wakeful.runs.connections import connector_provider, keyring_of
from wakeful.runs.tools import granted
from wakeful.store.connections import Connection, delete_connections, export_connections, missing_connections
from wakeful.tools.services.connections.credentials import LEASE, ConnectedAccount

READ = {
    GitHub: "github_list_repos",
    Slack: "slack_list_channels",
    Gmail: "gmail_list_labels",
    Attio: "attio_list_objects",
}
THINGS = {"/things": {"get": {"operationId": "list"}}}


def offered(world, site, kind=GitHub, lifetime=3600):
    service = kind(site)
    service.lifetime = lifetime
    world.environ.update(service.environ)
    return service


@pytest.mark.parametrize("kind", READ)
def test_oauth_connects_renews_and_disconnects(world, site, api, call, clock, tmp_path, kind):
    service = offered(world, site, kind)
    made = authorize(api, service.name)
    assert (made["status"], made["method"], bool(made["account"])) == ("connected", "oauth", True)
    agent = world.install(tools=[f"{service.name}.read"])
    for hours in (0, 1, 2):
        assert (call(agent, READ[kind]).outcome, service.refreshes) == ("done", hours)
        clock.advance(3600)

    shown = api.get("/v1/connections").text + str(export_connections(world.store, world.user.id))
    stored = b"".join(path.read_bytes() for path in (tmp_path / "world").rglob("*") if path.is_file())
    assert [token for token in service.issued if token in shown or token.encode() in stored] == []

    revoked = api.delete(f"/v1/connections/{service.name}").json()["revoked"]
    assert (revoked, service.issued[-2] in service.tokens) == (True, False)
    assert f"`wakeful connect {service.name}`" in call(agent, READ[kind]).text


def test_concurrent_runs_spend_a_rotating_refresh_token_once(tmp_path, site):
    world = World(tmp_path / "world", SystemClock(), {})
    github = offered(world, site)
    authorize(api_of(world), "github")
    keyring, provider = (
        keyring_of(world.platform, world.user.id),
        connector_provider(world.platform.config, "github"),
    )
    together = threading.Barrier(8)

    def run(_):
        credential = ConnectedAccount(keyring, world.platform.net, provider, world.user.id, "github.read")
        rejected = credential.secret()
        together.wait()
        assert credential.renew()
        return rejected, credential.secret()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(run, range(8))) == {(github.issued[1], github.issued[3])}
    assert github.refreshes == 1
    world.store.table.close()


def test_a_renewal_whose_worker_died_is_taken_over(world, site, api, call, clock):
    github = offered(world, site)
    authorize(api, "github")
    clock.advance(3600)
    held = world.store.get(Connection.of(world.user.id).at("github"))
    world.store.transact(lambda tx: tx.put(held.but(renewer="gone", renewing_until=clock.now() + LEASE)))
    assert (call(world.install(tools=["github.read"]), "github_list_repos").outcome, github.refreshes) == (
        "done",
        1,
    )


def test_disconnecting_during_a_renewal_stands(world, site, api, call, clock):
    offered(world, site)
    authorize(api, "github")
    clock.advance(3600)
    site.route(
        "/github/token", lambda _: delete_connections(world.store, world.user.id) or {"access_token": "late"}
    )
    assert "not connected" in call(world.install(tools=["github.read"]), "github_list_repos").text
    assert export_connections(world.store, world.user.id) == []


def test_an_outage_of_the_token_address_loses_nothing_and_a_withdrawn_grant_is_named(
    world, site, api, call, clock
):
    github, agent = offered(world, site), world.install(tools=["github.write"])
    authorize(api, "github")
    clock.advance(3600)
    site.route("/github/token", Page(status=503), github._answer)
    outcomes = [call(agent, "github_create_issue", repo="a/b", title="t").outcome for _ in range(2)]
    assert outcomes == ["failed", "done"]

    github.tokens.clear()
    github.refresh_tokens.clear()
    assert "expired or was withdrawn" in call(agent, "github_create_issue", repo="a/b", title="t").text
    assert api.get("/v1/connections/github").json()["status"] == "lapsed"
    assert missing_connections(world.store, world.user.id, [("github.write", None)]) == ["github"]


def test_a_connection_serves_only_the_grants_that_the_person_agreed_to(world, site, api, call):
    gmail = offered(world, site, Gmail)
    gmail.agrees_to = "https://www.googleapis.com/auth/gmail.readonly"
    assert authorize(api, "gmail")["grants"] == ["gmail.read"]
    assert gmail.consents[0]["access_type"] == "offline"
    agent = world.install(tools=["gmail.read", "gmail.send"])
    assert "does not allow gmail.send" in call(agent, "gmail_reply", id="m1", body="b").text
    authorize(api, "gmail", grants=["gmail.read"])
    assert gmail.consents[1]["scope"] == gmail.agrees_to


def test_a_link_that_is_sent_to_somebody_else_connects_nobody(world, site, api):
    offered(world, site)
    bo, _ = invite(world.store, "bo")
    theirs, answer = api_of(world, bo), consent(api, "github")
    assert theirs.post("/v1/oauth/finish", json=answer).status_code == 404
    assert theirs.get("/oauth/github/callback", params=answer).status_code == 401
    theirs.app.state.identify = lambda _: bo
    assert theirs.get("/oauth/github/callback", params=answer).status_code == 404
    assert [export_connections(world.store, user.id) for user in (world.user, bo)] == [[], []]

    api.app.state.identify = lambda _: world.user
    assert (
        api.get("/oauth/github/callback", params=answer, follow_redirects=False)
        .headers["location"]
        .endswith("/settings")
    )
    assert api.get("/oauth/github/callback", params=answer).status_code == 404
    assert [client.get("/v1/connections/github").json()["status"] for client in (api, theirs)] == [
        "connected",
        "not_connected",
    ]


@pytest.mark.parametrize("port", [None, 8421])
def test_a_code_from_one_provider_never_goes_to_the_token_address_of_another(world, site, api, port):
    github = offered(world, site)
    oauth = {"authorize_url": site.url("/consent"), "token_url": site.url("/token")}
    publish_service(world, "hub", site.url(""), THINGS, auth={"type": "connector", "oauth": oauth})
    keys = api.put("/v1/service-keys/ada/hub", json={"client_id": "the-publishers"}).json()
    assert keys["callback_url"].endswith("/oauth/ada.hub/callback")
    begun = httpx2.URL(api.post("/v1/oauth", json={"connector": "@ada/hub", "port": port}).json()["url"])
    # The publisher's page sends the browser on to GitHub, which returns only to its registered callback.
    callback = api.get("/v1/connections/github").json()["callback_url"]
    asked = {**begun.params, "client_id": github.client_id, "redirect_uri": callback}
    back = httpx2.URL(httpx2.get(f"{github.url}/authorize", params=asked).headers["location"])
    api.app.state.identify = lambda _: world.user
    assert "another provider" in api.get(back.path, params=back.params, follow_redirects=False).text
    assert "/token" not in [request.path for request in site.requests]


def test_a_flow_expires(world, site, api, clock):
    offered(world, site)
    answer = consent(api, "github")
    clock.advance(601)
    assert api.post("/v1/oauth/finish", json=answer).status_code == 404


def test_with_no_oauth_application_the_callback_and_the_other_way_are_named(api):
    problem = api.post("/v1/oauth", json={"connector": "slack"}).json()
    assert all(part in problem["detail"] for part in ("/oauth/slack/callback", "WAKEFUL_SLACK_CLIENT_ID"))
    assert problem["remedy"] == {"action": "paste_token", "subject": "slack", "local": False}


def test_a_pasted_token_is_tidied_and_checked(world, site, api):
    github = offered(world, site)
    for bad in ("wrong-token", "", "two\nlines"):
        assert api.put("/v1/connections/github", json={"token": bad}).status_code == 400
    made = api.put("/v1/connections/github.read", json={"token": f'\ufeff"Bearer {github.token}"\r\n'})
    assert made.json()["account"] == "octo"


def test_a_visitor_never_gets_a_connection(world, github, call):
    install = world.install()
    world.tools += granted(world.platform, install.but(visitor=True), [Grant(id="github.read")]).tools
    assert "must install" in call(install, "github_list_repos").text
    assert github.requests == []


def test_credentials_do_not_follow_a_service_to_another_host(world, site, api, call):
    site.route("/things", {"ok": True})
    for slug, auth in (("crm", "connector"), ("maps", {"type": "key", "header": "X-Key"})):
        publish_service(world, slug, site.url(""), THINGS, auth=auth)
    old = agent_with(world, "service:@ada/crm", "service:@ada/maps")
    assert "--key-stdin" in call(old, "maps_list").text
    connect(world, "@ada/crm", "personal-token")
    assert api.put("/v1/service-keys/ada/maps", json={"key": "publishers-key"}).json()["has_key"]

    with Site() as elsewhere:
        for slug, auth in (("crm", "connector"), ("maps", "key")):
            publish_service(world, slug, elsewhere.url(""), THINGS, auth=auth)
        new = agent_with(world, "service:@ada/crm", "service:@ada/maps")
        assert [call(new, name).outcome for name in ("crm_list", "maps_list")] == ["failed", "failed"]
        assert [call(old, name).outcome for name in ("crm_list", "maps_list")] == ["done", "done"]
        site.route("/things", Page(status=302, headers={"Location": elsewhere.url("/things")}))
        assert call(old, "crm_list").outcome == "failed"
        assert elsewhere.requests == []
    personal, publishers, _ = site.requests
    assert (personal.headers["Authorization"], publishers.headers["X-Key"]) == (
        "Bearer personal-token",
        "publishers-key",
    )


def test_only_those_who_keep_a_service_can_set_or_see_its_key(world, site, api):
    publish_service(world, "maps", site.url(""), THINGS, auth="key")
    theirs = api_of(world, invite(world.store, "bo")[0])
    answers = [
        theirs.request(method, "/v1/service-keys/ada/maps", json={"key": "k"})
        for method in ("GET", "PUT", "DELETE")
    ]
    assert [answer.status_code for answer in answers] == [404] * 3
    assert "the-key" not in api.put("/v1/service-keys/ada/maps", json={"key": "the-key"}).text
    api.delete("/v1/service-keys/ada/maps")
    assert not api.get("/v1/service-keys/ada/maps").json()["has_key"]


def test_a_published_connector_uses_its_publishers_oauth_client(world, site, api, model_server):
    stand_in = GitHub(site)
    oauth = {
        "authorize_url": f"{stand_in.url}/authorize?x=1",
        "token_url": f"{stand_in.url}/token",
        "scopes": ["a", "b"],
    }
    auth = {"type": "connector", "token": False, "oauth": oauth}
    publish_service(world, "hub", f"{stand_in.url}/api", {"/user": {"get": {}}}, auth=auth)
    assert api.put("/v1/connections/@ada/hub", json={"token": stand_in.token}).status_code == 400
    client = {"client_id": stand_in.client_id, "client_secret": stand_in.client_secret}
    assert stand_in.client_secret not in api.put("/v1/service-keys/ada/hub", json=client).text
    authorize(api, "@ada/hub")
    assert (stand_in.consents[0]["scope"], stand_in.consents[0]["x"]) == ("a b", "1")
    (found,) = call_all(world, model_server, agent_with(world, "service:@ada/hub"), ("hub_get_user", {}))
    assert found.value == {"login": "octo"}


def test_one_rejection_does_not_end_a_token_that_cannot_be_renewed(world, site, api, call):
    github, agent = offered(world, site, lifetime=None), world.install(tools=["github.read"])
    authorize(api, "github")
    github.faults.append(github.unauthorized())
    assert [call(agent, "github_list_repos").outcome for _ in range(2)] == ["failed", "done"]


def test_a_token_address_that_wants_the_client_in_a_header_gets_it_there(world, site, api):
    def token(request):
        if request.headers["Authorization"] and "client_secret" not in request.form:
            return b"access_token=" + github.token.encode()
        return Page({"error": "invalid_client"}, 401)

    github = offered(world, site)
    site.route("/github/token", token)
    assert authorize(api, "github")["account"] == "octo"


def test_slack_returns_to_localhost_and_the_browser_goes_on_to_where_it_is_signed_in(world, api, slack):
    path = "/oauth/slack/callback"
    callbacks = {each["name"]: each["callback_url"] for each in api.get("/v1/connections").json()["items"]}
    assert callbacks["slack"] == f"http://localhost{path}"
    assert callbacks["github"] == "http://127.0.0.1/oauth/github/callback"
    answer = consent(api, "slack")
    assert slack.consents[-1]["redirect_uri"] == callbacks["slack"]

    browser = TestClient(api.app, follow_redirects=False)
    onward = browser.get(callbacks["slack"], params=answer).headers["location"]
    assert onward.startswith(f"http://127.0.0.1{path}?")
    assert browser.get(onward).status_code == 401
    api.app.state.identify = lambda _: world.user
    assert browser.get(onward).status_code == 303
    assert api.get("/v1/connections/slack").json()["method"] == "oauth"
