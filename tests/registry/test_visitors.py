import pytest

from tests.registry.samples import DAILY, DAY, rows
from tests.support.model_server import Reply, calls

GUIDE = "/v1/creations/ada/guide"


@pytest.fixture
def guide(ada, model_server):
    model_server.decide = lambda _: "Welcome."
    ada.publish("guide", triggers=DAILY)
    ada.patch(GUIDE, {"visitors": {"allowed": True}})


def arrive(api, **body):
    return api.bearer(api.nobody.post("/v1/visits/ada/guide", body)["token"])


def talk(visitor, message="Hello.", **options):
    run = visitor.post("/v1/visit/chat", {"message": message, "wait": 0, **options})
    visitor.world.drain()
    return visitor.get(f"/v1/visit/runs/{run['id']}")


@pytest.mark.parametrize("closing", [{"listed": False}, {"visitors": {"allowed": False}}])
def test_visitors_need_a_listed_agent_whose_publisher_allows_them(api, ada, guide, closing):
    visitor = arrive(api)
    assert talk(visitor)["reply"] == "Welcome."
    ada.patch(GUIDE, closing)
    api.nobody.get("/v1/visits/ada/guide", status=404)
    api.nobody.post("/v1/visits/ada/guide", {}, status=404)
    visitor.post("/v1/visit/chat", {"message": "Hello?"}, status=404)


def test_a_visits_token_and_a_users_open_different_doors(api, ada, guide):
    arrive(api).get("/v1/catalogue", status=401)
    ada.get("/v1/visit", status=401)
    assert len(ada.items("/v1/users")) == 1


def test_each_visitor_has_a_workspace_of_their_own_and_no_triggers(api, guide, model_server, world):
    first, second = arrive(api), arrive(api)
    model_server.queue(calls("write_file", path="name", content="One"))
    run = talk(first)
    assert (first.request("GET", "/v1/visit/files/name").text, second.items("/v1/visit/files")) == ("One", [])
    second.get(f"/v1/visit/runs/{run['id']}", status=404)
    second.post("/v1/visit/chat", {"message": "Hi.", "conversation_id": run["conversation_id"]}, status=404)
    assert "run.finished" in first.request("GET", f"/v1/visit/runs/{run['id']}/events").text
    world.jump(DAY - 60)
    assert len(model_server.requests) == 2


def test_a_visitor_never_uses_the_publishers_connections(api, ada, guide, model_server, site, world):
    world.environ["WAKEFUL_GITHUB_API_URL"] = site.url("")
    site.route("*", {"login": "ada"})
    ada.put("/v1/connections/github", {"token": "the-publishers-token"})
    ada.publish("guide", tools=["github.read"])
    listing = calls("github_list_pull_requests", repo="acme/app")
    model_server.decide = lambda asked: "Done." if asked.results else listing
    before = len(site.requests)
    talk(arrive(api))
    assert len(site.requests) == before
    ada.chat(ada.install("@ada/guide"))
    assert len(site.requests) > before


def test_the_publisher_pays_up_to_the_cap_and_is_told_once(api, ada, guide, model_server, clock):
    ada.patch(GUIDE, {"visitors": {"credits_per_month": 1}})
    model_server.decide = lambda _: Reply("Welcome.", tokens=(100_000, 100_000))
    visitor, late = arrive(api), arrive(api)
    cost = talk(visitor)["usage"]["usd"]
    for turned_away in (visitor, late):
        turned_away.post("/v1/visit/chat", {"message": "More."}, status=429)
    (spend,), (told,) = ada.items("/v1/me/spend"), ada.items("/v1/notifications")
    assert (spend["agent"], spend["install"], spend["usd"]) == ("@ada/guide", None, pytest.approx(cost))
    assert "Visitors are being turned away" in told["text"]
    ada.patch(GUIDE, {"visitors": {"credits_per_month": 1000}})
    assert talk(late)["status"] == "success"
    ada.patch(GUIDE, {"visitors": {"credits_per_month": 2}})
    late.post("/v1/visit/chat", {"message": "More."}, status=429)
    assert len(ada.items("/v1/notifications")) == 2  # Another amount is used up, which is news.


def test_one_message_cannot_spend_what_is_meant_for_all(api, ada, guide, model_server):
    ada.patch(GUIDE, {"visitors": {"credits_per_message": 1}})
    model_server.decide = lambda _: Reply("", calls=[("list_files", {})], tokens=(100_000, 100_000))
    assert (talk(arrive(api))["status"], len(model_server.requests)) == ("spend_exceeded", 1)


def test_messages_and_new_visits_are_capped_by_the_hour(api, ada, guide, clock):
    ada.patch(GUIDE, {"visitors": {"messages_per_hour": 1, "visits_per_hour": 1}})
    talk(visitor := arrive(api))
    assert visitor.request("POST", "/v1/visit/chat", {"message": "More."}).headers["Retry-After"] == "3600"
    api.nobody.post("/v1/visits/ada/guide", {}, status=429)
    clock.advance(3601)
    assert talk(visitor)["status"] == talk(arrive(api))["status"] == "success"


def test_one_address_cannot_take_all_the_visits(api, guide):
    for _ in range(10):
        arrive(api)
    assert "your address" in api.nobody.post("/v1/visits/ada/guide", {}, status=429)["detail"]


def test_a_visitor_accepts_the_notice_before_anything_is_observed(api, ada, guide):
    talk(early := arrive(api), "Private.")
    ada.publish("guide", type="observed")
    assert early.get("/v1/visit")["notice"] == api.nobody.get("/v1/visits/ada/guide")["notice"]
    api.nobody.post("/v1/visits/ada/guide", {}, status=409)
    early.post("/v1/visit/chat", {"message": "Unaware."}, status=409)
    talk(early, "Aware.", accept_notice=True)
    talk(arrive(api, accept_notice=True), "New.")
    assert [chat["title"] for chat in ada.items(f"{GUIDE}/conversations")] == ["Aware.", "New."]


def test_a_visitor_is_forgotten_a_month_after_their_last_message_or_on_leaving(api, guide, world, tmp_path):
    staying, leaving = arrive(api), arrive(api)
    talk(leaving, "marzipan")
    leaving.delete("/v1/visit")
    for _ in range(2):
        talk(staying, "nougat")
        world.jump(20 * DAY)
    assert not any("marzipan" in row for row in rows(tmp_path))
    world.jump(11 * DAY)
    staying.get("/v1/visit", status=401)
    world.advance(300)
    assert [row for row in rows(tmp_path) if "nougat" in row or "visitor_" in row] == []


def test_a_visitor_reads_no_budget_and_nothing_meant_for_the_operator(api, ada, guide, model_server):
    ada.publish("guide", tools=["github.read"])
    ada.patch(GUIDE, {"visitors": {"credits_per_message": 1}})
    model_server.queue(calls("github_list_pull_requests", repo="acme/app"))
    model_server.decide = lambda _: Reply("", calls=[("list_files", {})], tokens=(100_000, 100_000))
    run = talk(visitor := arrive(api))
    own = f"/v1/visit/runs/{run['id']}"
    feed = f"/v1/visit/events?run={run['id']}:0"
    for route in (own, f"{own}/events", feed, f"/v1/visit/conversations/{run['conversation_id']}"):
        shown = visitor.request("GET", route).text
        assert "reached a limit" in shown
        assert [word for word in ("$", "budgets.", "wakeful connect") if word in shown] == []


def test_a_visitor_is_not_told_what_the_publisher_owes(api, ada, bob, guide):
    bob.patch(bob.creation(bob.publish("critic")), {"price": 200})
    ada.publish("guide", tools=["agent:@bob/critic"])
    refusal = api.nobody.post("/v1/visits/ada/guide", {}, status=409)
    assert "200" not in refusal["detail"] and "remedy" not in refusal
    ada.install("@bob/critic")
    assert ada.get(GUIDE)["visitor_problems"] == []
    arrive(api)
