import pytest

from tests.registry.samples import DAILY, DAY, rows
from tests.support.model_server import Reply
from wakeful.errors import Invalid, Unauthenticated
from wakeful.registry.people.accounts import bootstrap, ensure_owner
from wakeful.registry.people.tokens import authenticate, issue, open_session, redeem, sign_out
from wakeful.store.users import Bearer


def code_of(link):
    return link["url"].partition("/sign-in#")[2]


def test_the_owners_token_is_given_only_when_it_is_made(world):
    token = ensure_owner(world.store, "you", None, "UTC")
    assert ensure_owner(world.store, "other", None, "UTC") is None
    owner = authenticate(world.store, token)
    assert (owner.handle, owner.owner, owner.allowance, owner.timezone) == ("you", True, None, "UTC")


def test_a_given_token_always_works_and_replaces_the_one_given_before(world):
    for token in ("t", "t", "second"):
        assert ensure_owner(world.store, "you", token, "UTC") is None
        assert authenticate(world.store, token).owner
    with pytest.raises(Unauthenticated):
        authenticate(world.store, "t")


@pytest.mark.parametrize(("handle", "token"), [("Ada L", None), ("terminus", None), ("ada", "töken")])
def test_a_bad_owner_is_refused_and_nothing_is_made(world, handle, token):
    with pytest.raises(Invalid):
        ensure_owner(world.store, handle, token, "UTC")
    assert ensure_owner(world.store, "ada", None, "UTC")


def test_bootstrap_replaces_a_lost_token_of_the_owner_or_of_a_user(api, bob, world):
    (_, lost), (_, new) = bootstrap(world.store, None, "UTC"), bootstrap(world.store, None, "UTC")
    api.bearer(lost).get("/v1/me", status=401)
    assert api.bearer(new).get("/v1/me")["handle"] == "ada"
    assert api.bearer(bootstrap(world.store, "bob", "UTC")[1]).get("/v1/me")["handle"] == "bob"


def test_a_token_is_named_stored_as_a_digest_and_revocable(api, ada, tmp_path):
    made = ada.post("/v1/tokens", {"name": "Laptop"})
    assert not any(made["token"] in row for row in rows(tmp_path))
    assert [token["name"] for token in api.bearer(made["token"]).items("/v1/tokens")] == ["Tests", "Laptop"]
    ada.delete(f"/v1/tokens/{made['id']}")
    api.bearer(made["token"]).get("/v1/me", status=401)


def test_a_token_can_be_made_to_expire(api, ada, clock):
    short = api.bearer(ada.post("/v1/tokens", {"name": "CI", "days": 2})["token"])
    clock.advance(DAY)
    short.get("/v1/me")
    clock.advance(DAY + 1)
    short.get("/v1/me", status=401)


def test_a_link_signs_in_once_and_is_no_token(api, ada, clock):
    code = code_of(ada.post("/v1/me/sign-in-link"))
    api.bearer(code).get("/v1/me", status=401)
    api.nobody.post("/v1/sign-in", {"code": ada.token}, status=401)
    session = api.bearer(api.nobody.post("/v1/sign-in", {"code": code})["token"])
    api.nobody.post("/v1/sign-in", {"code": code}, status=401)
    assert session.get("/v1/me")["handle"] == "ada"
    clock.advance(31 * DAY)
    session.get("/v1/me", status=401)


def test_a_link_expires_and_a_session_ends_with_signing_out(api, ada, world):
    late, prompt = (code_of(ada.post("/v1/me/sign-in-link")) for _ in range(2))
    session = api.nobody.post("/v1/sign-in", {"code": prompt})["token"]
    sign_out(world.store, session)
    api.bearer(session).get("/v1/me", status=401)
    world.clock.advance(16 * 60)
    api.nobody.post("/v1/sign-in", {"code": late}, status=401)


def test_an_invited_user_gets_the_default_allowance_and_the_zone_of_their_first_sign_in(api, ada):
    link = ada.post("/v1/users", {"handle": "bob"})
    for zone in ("Asia/Tokyo", "Europe/Madrid"):
        bob = api.bearer(api.nobody.post("/v1/sign-in", {"code": code_of(link), "timezone": zone})["token"])
        link = bob.post("/v1/me/sign-in-link")
    me = bob.get("/v1/me")
    assert (me["timezone"], me["allowance"], me["owner"], me["invited"]) == ("Asia/Tokyo", 2000, False, False)


def test_an_invitation_can_be_replaced_only_until_it_is_used(api, ada):
    first, second = (code_of(ada.post("/v1/users", {"handle": "bob"})) for _ in range(2))
    api.nobody.post("/v1/sign-in", {"code": first}, status=401)
    api.nobody.post("/v1/sign-in", {"code": second})
    ada.post("/v1/users", {"handle": "bob"}, status=409)


def test_only_the_owner_manages_users_and_allowances(ada, bob):
    bob.get("/v1/users", status=403)
    bob.post("/v1/users", {"handle": "eve"}, status=403)
    bob.delete("/v1/users/ada", status=403)
    bob.patch("/v1/users/bob", {"allowance": None}, status=403)
    bob.patch("/v1/me", {"allowance": None}, status=403)
    ada.patch("/v1/users/bob", {"allowance": 5})
    assert {user["handle"]: user["allowance"] for user in ada.items("/v1/users")} == {"ada": None, "bob": 5}
    ada.delete("/v1/me", status=409)


def test_runs_spend_the_allowance_until_the_new_month(ada, bob, model_server, clock):
    install = bob.install(ada.publish("helper"))
    ada.patch("/v1/users/bob", {"allowance": 1})
    model_server.decide = lambda _: Reply("Done.", tokens=(100_000, 100_000))
    first = bob.chat(install)
    assert bob.chat(install)["status"] == "spend_exceeded"
    assert bob.get("/v1/me")["credits"]["left"] == 0
    (spend,) = bob.items("/v1/me/spend")
    assert (spend["agent"], spend["usd"]) == ("@ada/helper", pytest.approx(first["usage"]["usd"]))
    assert ada.items("/v1/me/spend") == []
    clock.advance(32 * DAY)
    assert bob.chat(install)["status"] == "success"


def test_schedules_follow_a_new_time_zone_at_once(ada):
    triggers = f"/v1/installs/{ada.install(ada.publish('plan', triggers=DAILY)).id}/triggers"
    assert ada.items(triggers)[0]["next"].endswith("T09:00:00Z")
    assert ada.patch("/v1/me", {"timezone": "asia/tokyo"})["timezone"] == "Asia/Tokyo"
    assert ada.items(triggers)[0]["next"].endswith("T00:00:00Z")
    assert "Asia/Tokyo" in ada.patch("/v1/me", {"timezone": "Tokyo"}, status=400)["detail"]


def test_a_session_ends_when_its_token_is_replaced_or_expires(api, ada, world):
    def session_of(token):
        return api.bearer(open_session(world.store, token, timezone=None, device="Browser").secret)

    replaced = session_of(bootstrap(world.store, None, "UTC")[1])
    short = session_of(ada.post("/v1/tokens", {"name": "CI", "days": 1})["token"])
    replaced.get("/v1/me")
    bootstrap(world.store, None, "UTC")
    replaced.get("/v1/me", status=401)
    assert [token["current"] for token in short.items("/v1/tokens") if token["kind"] == "session"] == [True]
    world.clock.advance(DAY + 1)
    short.get("/v1/me", status=401)


def test_revoking_a_token_ends_the_first_releases_sessions_that_it_may_have_opened(api, ada, world):
    def unrecorded_session():
        issued = issue(world.store, ada.user, "Browser", "session", seconds=DAY)
        ref = Bearer.at(issued.token.digest)
        world.store.transact(lambda tx: tx.put(tx.need(ref).but(from_link=False)))
        return api.bearer(issued.secret)

    older = unrecorded_session()
    world.clock.advance(1)
    leaked = ada.post("/v1/tokens", {"name": "Leaked"})
    younger, caller = unrecorded_session(), unrecorded_session()
    code = ada.post("/v1/me/sign-in-link")["url"].partition("#")[2]
    by_link = api.bearer(redeem(world.store, code).secret)
    by_other_token = api.bearer(open_session(world.store, ada.token, timezone=None, device="Browser").secret)

    caller.delete(f"/v1/tokens/{leaked['id']}")
    younger.get("/v1/me", status=401)
    for kept in (older, caller, by_link, by_other_token):
        kept.get("/v1/me")
