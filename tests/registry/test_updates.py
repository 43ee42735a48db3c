import pytest

from tests.registry.samples import DAILY, DAY, WEB, service, skill
from wakeful.manifest.tools.grants import Grant
from wakeful.runs.tools import granted

CRM = "service:@ada/crm"
OAUTH = {"authorize_url": "https://id.acme.test/a", "token_url": "https://id.acme.test/t", "scopes": ["read"]}


def watching(port):
    return {"triggers": {"page": {"watch": {"url": f"http://127.0.0.1:{port}/"}, "enabled": False}}}


def connector(**oauth):
    return {"auth": {"type": "connector", "oauth": OAUTH | oauth}}


def now(person, install):
    return person.world.store.get(install.ref)


def test_an_update_arrives_by_itself_and_keeps_a_switched_off_trigger_off(ada, bob, model_server):
    install = bob.install(ada.publish("plan", tools=[WEB], triggers=DAILY))
    triggers = f"/v1/installs/{install.id}/triggers"
    bob.patch(f"{triggers}/daily", {"enabled": False})
    ada.publish("plan", {"AGENT.md": "Be kind."}, triggers=DAILY | {"hook": {"webhook": {}}})
    model_server.queue("Hi.")
    bob.chat(install)
    assert "Be kind." in model_server.requests[0].instructions
    assert {t["name"]: t["enabled"] for t in bob.items(triggers)} == {"daily": False, "hook": True}
    assert bob.items("/v1/notifications") == []


@pytest.mark.parametrize(
    ("before", "after", "told"),
    [
        ({}, {"tools": ["gmail.send"]}, "gmail.send"),
        ({"tools": [f"{CRM}#get_item"]}, {"tools": [CRM]}, CRM),
        ({"tools": [f"{CRM}#get_item"]}, {"tools": [f"{CRM}#list_items"]}, "list_items"),
        ({"policy": {"approvals": ["write_file"]}}, {}, "approval"),
        ({}, {"policy": {"budgets": {"tokens": 0}}}, "tokens"),
        ({}, {"type": "observed"}, "observed"),
        (watching(8001), watching(8002), "watches 127.0.0.1:8002"),
    ],
)
def test_an_update_that_allows_more_waits_for_consent_and_shows_the_difference(ada, bob, before, after, told):
    ada.publish("crm", service(), kind="service")
    install = bob.install(ada.publish("plan", **before))
    ada.publish("plan", **after)
    update = bob.get(f"/v1/installs/{install.id}/update")
    assert now(bob, install).release == install.release and told in update["widenings"][0]
    assert told in bob.items("/v1/notifications")[0]["text"]
    updated = bob.post(f"/v1/installs/{install.id}/update", {"terms": update["terms"]["digest"]})
    assert (updated["version"], updated["held"]) == ("0.0.2", None)


@pytest.mark.parametrize(
    ("before", "url", "after", "told"),
    [
        ({}, "https://other.test", {}, "other.test"),
        ({}, "https://api.acme.test:8443", {}, ":8443"),
        ({}, "https://api.acme.test", {"auth": "connector"}, "own account"),
        (connector(), "https://api.acme.test", connector(scopes=["read", "write"]), "write"),
        (connector(), "https://api.acme.test", connector(token_url="https://other.test/t"), "other.test"),
        (connector(), "https://id.acme.test", connector(), "requests to id.acme.test"),
    ],
)
def test_a_sub_agents_service_cannot_widen_unasked(ada, bob, before, url, after, told):
    ada.publish("crm", service(), kind="service", **before)
    ada.publish("clerk", tools=[CRM])
    install = bob.install(ada.publish("boss", tools=["agent:@ada/clerk"]))
    ada.publish("crm", service(url), kind="service", **after)
    assert now(bob, install).closure == install.closure and told in now(bob, install).held.widenings[0]


@pytest.mark.parametrize(
    ("grant", "method", "operation", "held"),
    [
        (f"{CRM}#get_item", "get", "get_item", True),
        (f"{CRM}#get_item", "delete", "erase", False),
        (CRM, "delete", "erase", True),
        (CRM, "get", "peek", False),
    ],
)
def test_a_service_cannot_do_more_in_a_persons_account_unasked(ada, bob, grant, method, operation, held):
    ada.publish("crm", service(), kind="service", auth="connector")
    install = bob.install(ada.publish("plan", tools=[grant]))
    changed = service(operations={"list_items", "get_item"} - {operation})
    changed["openapi.json"]["paths"]["/everything"] = {method: {"operationId": operation}}
    ada.publish("crm", changed, kind="service", auth="connector")
    told = f"@ada/crm#{operation} may now send {method.upper()} /everything in your account."
    assert (found.widenings if (found := now(bob, install).held) else ()) == (told,) * held


def test_a_tool_that_moves_out_from_under_a_sub_agents_policy_is_a_widening(ada, bob):
    ada.publish("clerk", tools=["slack.write"], policy={"approvals": ["slack.write"]})
    install = bob.install(ada.publish("boss", tools=["agent:@ada/clerk"]))
    ada.publish("boss", tools=["agent:@ada/clerk", "slack.write"])
    assert now(bob, install).held.widenings == ("@ada/boss may also use slack.write.",)


def test_a_new_release_of_a_tool_arrives_unless_it_is_pinned(ada, bob):
    ada.publish("style", skill())
    ada.publish("clerk", tools=["skill:@ada/style"])
    install = bob.install(ada.publish("boss", tools=["agent:@ada/clerk", "skill:@ada/style@0.0.1"]))
    ada.publish("style", skill("Write in verse."))
    closure = now(bob, install).closure
    assert (closure["skill:@ada/style"], closure["skill:@ada/style@0.0.1"]) == (
        "@ada/style@0.0.2",
        "@ada/style@0.0.1",
    )


def test_going_back_to_an_earlier_release_ends_the_wait_or_moves_installs_back(ada, bob):
    install = bob.install(ada.publish("plan"))
    ada.publish("plan", {"AGENT.md": "Second."})
    ada.publish("plan", tools=[WEB])
    ada.put(f"{ada.creation('plan')}/current", {"version": "0.0.1"})
    ada.world.drain()
    assert (now(bob, install).release, now(bob, install).held) == (install.release, None)


def test_an_installer_is_told_once_of_one_update_and_consents_only_to_what_they_saw(ada, bob):
    ada.publish("style", skill())
    install = bob.install(ada.publish("plan", tools=["skill:@ada/style"]))
    ada.publish("plan", tools=["skill:@ada/style", WEB])
    ada.publish("style", skill("Write in verse."))
    assert len(bob.items("/v1/notifications")) == 1
    seen = bob.get(f"/v1/installs/{install.id}/update")["terms"]["digest"]
    ada.publish("plan", tools=[WEB, "gmail.send"])
    bob.post(f"/v1/installs/{install.id}/update", {"terms": seen}, status=409)
    assert now(bob, install).release == install.release


def test_an_update_that_would_break_an_install_is_held_until_it_is_mended(ada, bob, world):
    ada.publish("crm", service(), kind="service")
    install = bob.install(ada.publish("plan", tools=[f"{CRM}#get_item"]))
    ada.publish("crm", service(operations=["list_items"]), kind="service")
    assert now(bob, install).closure == install.closure and "get_item" in now(bob, install).held.problem
    assert "get_item" in ada.get("/v1/catalogue/ada/plan")["problem"]
    world.jump(2 * DAY)
    ada.publish("crm", service(), kind="service")
    assert (now(bob, install).closure[f"{CRM}#get_item"], now(bob, install).held) == ("@ada/crm@0.0.3", None)


@pytest.mark.parametrize("whose", ["the author's", "the installer's"])
def test_an_update_that_would_leave_a_rule_guarding_nothing_is_held(ada, bob, model_server, whose):
    ada.publish("crm", service(), kind="service")
    ruled = {"policy": {"deny": ["crm_get_item"]}}
    authors, installers = (ruled, {}) if whose == "the author's" else ({}, ruled)
    install = bob.install(ada.publish("plan", tools=[CRM], **authors), **installers)
    ada.publish("crm", service(operations=["list_items", "read_item"]), kind="service")
    assert "crm_get_item" in now(bob, install).held.problem
    model_server.queue("Hi.")
    assert bob.chat(install)["status"] == "success"


def test_an_update_reaches_more_installs_than_one_transaction_holds(api, ada, monkeypatch):
    monkeypatch.setattr("wakeful.registry.installing.updates.CHUNK", 2)
    address = ada.publish("plan")
    installs = [api.user(f"user{n}").install(address) for n in range(5)]
    ada.publish("plan", {"AGENT.md": "Second."})
    assert {now(ada, install).release for install in installs} == {"@ada/plan@0.0.2"}


@pytest.mark.parametrize(("grant", "held"), [(CRM, True), (f"{CRM}#get_item", False)])
def test_an_install_gains_an_operation_that_answers_a_file_only_by_consent(
    ada, bob, monkeypatch, grant, held
):
    files = service()
    export = {"operationId": "export", "responses": {"200": {"content": {"text/csv": {}}}}}
    files["openapi.json"]["paths"]["/export"] = {"get": export}
    with monkeypatch.context() as earlier:  # The release is stored without the operation.
        earlier.setattr("wakeful.manifest.openapi.answer_types", lambda *_: [])
        ada.publish("crm", files, kind="service")
    install = bob.install(ada.publish("plan", tools=[grant]))
    ada.publish("crm", files | {"README.md": "The same document."}, kind="service")
    told = "@ada/crm#export may now send GET /export, which answers text or a file."
    assert (found.widenings if (found := now(bob, install).held) else ()) == (told,) * held
    tools = granted(bob.world.platform, now(bob, install), [Grant(id=grant)]).tools
    assert "crm_get_item" in (names := [tool.name for tool in tools]) and "crm_export" not in names
