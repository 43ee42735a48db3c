"""The routes and commands, from installing to the history."""

import gzip
import hmac
import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import pytest

from tests.support.api import api, package  # noqa: F401
from tests.support.model_server import Fault
from tests.support.programs import wakeful
from tests.support.served import api_of, eventually
from wakeful.api import triggers as routes
from wakeful.triggers.polling import MAX_REQUESTS

TRIGGERS = {
    "daily": {"schedule": {"every": "day", "at": "18:00", "timezone": "Europe/Madrid"}, "prompt": "Report."},
    "deploys": {"webhook": {"coalesce_seconds": 3600}},
}


@pytest.fixture
def ada(api, model_server):  # noqa: F811
    model_server.decide = lambda _: "Done."
    return api.owner


@pytest.fixture
def route(ada, site):
    watch = {"url": site.route("/p", "$25", "$18"), "pattern": r"\$(\d+)", "condition": {"below": 20}}
    install = ada.install(ada.publish("agent", triggers={**TRIGGERS, "price": {"watch": watch}}))
    return f"/v1/installs/{install.id}/triggers"


@pytest.fixture
def dev(tmp_path, model_server, site):
    model_server.decide = lambda _: "Done."
    watch = {"url": site.route("/p", "$25", "$18"), "pattern": r"\$(\d+)", "condition": {"below": 20}}
    for name, data in package(triggers={**TRIGGERS, "price": {"watch": watch}}).files.items():
        (tmp_path / name).write_bytes(data)
    environ = {**model_server.environ, "WAKEFUL_ALLOW_HOSTS": site.host}
    return lambda *arguments, **options: wakeful(
        "dev", tmp_path, "--trigger", *arguments, env=environ, **options
    )


def check_now(ada, route, **options):
    """Asks on another thread, while this one is the worker."""
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(ada.post, f"{route}/price/run", **options)
        eventually(lambda: ada.world.drain() or asked.done())
        return asked.result()


def test_the_list_says_what_each_trigger_will_do_and_when(ada, route):
    daily, deploys, price = ada.items(route)
    expected = {"name": "daily", "kind": "schedule", "enabled": True, "paused": False, "failures": 0}
    assert daily.items() >= {**expected, "next": "2027-01-04T17:00:00Z", "prompt": "Report."}.items()
    assert daily["description"] == "every day at 18:00 (Europe/Madrid)"
    assert daily["upcoming"][4] == "2027-01-08T17:00:00Z"
    assert (deploys["next"], deploys["endpoint"]) == (None, None)
    assert (price["next"], price["last"]["number"]) == ("2027-01-04T10:00:00Z", 25)
    assert price["definition"]["watch"]["condition"] == {"below": 20}


def test_the_list_gives_a_client_the_words_and_choices_of_each_kind(ada, route):
    daily, deploys, price = ada.items(route)
    assert (daily["words"]["fire"], daily["takes"], daily["schemes"]) == ("Run now", None, {})
    assert price["words"] == {"icon": "watch", "fire": "Check now", "turn": "look"}
    assert (deploys["takes"], deploys["schemes"]["github"]) == ("deliveries", "GitHub")
    for scheme in deploys["schemes"]:
        ada.post(f"{route}/deploys/url", {"verify": scheme, "secret": "c2VjcmV0"})
        assert ada.get(f"{route}/deploys")["endpoint"]["verify"] == scheme
    ada.post(f"{route}/deploys/url", {"verify": "pigeon", "secret": "c2VjcmV0"}, status=422)


def test_switching_off_clears_the_next_time_and_switching_on_ends_a_pause(world, ada, route, model_server):
    assert ada.patch(f"{route}/daily", {"enabled": False})["next"] is None
    model_server.decide = lambda _: Fault(400, "Refused.")
    for _ in range(10):
        ada.post(f"{route}/daily/run")
        world.drain()
    paused = ada.get(f"{route}/daily")
    assert (paused["paused"], paused["failures"]) == (True, 10) and "Refused." in paused["paused_because"]
    resumed = ada.patch(f"{route}/daily", {"enabled": True})
    assert (resumed["paused"], resumed["failures"], resumed["next"]) == (False, 0, "2027-01-04T17:00:00Z")


def test_a_delivery_waits_for_its_window_and_then_stands_in_the_history(world, ada, route):
    url = ada.post(f"{route}/deploys/url")["url"]
    headers = {"Content-Encoding": "gzip", "X-GitHub-Event": "push"}
    delivery = ada.api.http.post(url, content=gzip.compress(b"{}"), headers=headers).json()["id"]
    assert ada.api.http.post(url, content=iter([b"x" * 2**20] * 5)).status_code == 413
    assert [item["id"] for item in ada.items(f"{route}/deploys/waiting")] == [delivery]
    world.jump(3600)
    [line] = ada.items(f"{route}/deploys/history")
    assert (line["id"], line["detail"]) == (delivery, "2 bytes of application/json (push).")
    assert ada.get(f"/v1/runs/{line['run_id']}")["trigger"] == "deploys"
    assert url.rpartition("/")[2] not in json.dumps(ada.get(route))


def test_firing_takes_a_payload_for_a_webhook_and_reads_the_page_of_a_watch(world, ada, route, model_server):
    ada.post(f"{route}/deploys/run", {"payload": {"build": "grün"}})
    world.drain()
    assert '{"build": "grün"}' in model_server.requests[0].prompt
    first, second = check_now(ada, route), check_now(ada, route)
    assert (first["outcome"], first["number"], second["run_id"]) == ("woke", 18, None)


def test_requests_to_check_a_watch_fetch_nothing_themselves_share_one_poll_and_are_bounded(
    world, ada, route, site
):
    hook, fetched = ada.post(f"{route}/deploys/url")["url"], len(site.requests)
    with ThreadPoolExecutor(40) as pool:
        asked = as_completed([pool.submit(ada.request, "POST", f"{route}/price/run") for _ in range(40)])
        assert {refused.result().status_code for refused in islice(asked, 40 - MAX_REQUESTS)} == {429}
        assert ada.api.http.post(hook, content=b"a").status_code == 202
        assert len(site.requests) == fetched
        world.drain()
        [outcome] = {(a.result().json()["id"], a.result().json()["outcome"]) for a in asked}
    assert (outcome[1], len(site.requests)) == ("woke", fetched + 1)
    assert check_now(ada, route)["id"] != outcome[0]


def test_a_check_works_while_the_watch_is_off_and_does_not_move_its_next_poll(world, ada, route):
    planned = ada.get(f"{route}/price")["next"]
    world.jump(60)
    run_id = check_now(ada, route)["run_id"]
    assert (world.run(run_id).cause["by"], ada.get(f"{route}/price")["next"]) == ("hand", planned)
    ada.patch(f"{route}/price", {"enabled": False})
    assert (check_now(ada, route)["outcome"], ada.get(f"{route}/price")["next"]) == ("quiet", None)


def test_a_check_that_outlasts_its_request_ends_up_in_the_history(world, ada, route, monkeypatch):
    monkeypatch.setattr(routes, "POLL_WAIT", 0)
    assert "history" in ada.post(f"{route}/price/run", status=503)["detail"]
    world.drain()
    assert ada.get(f"{route}/price")["last"]["outcome"] == "woke"


def test_what_cannot_be_done_is_refused_and_another_users_triggers_do_not_exist(ada, route):
    assert "daily, deploys, price" in ada.post(f"{route}/nope/run", status=404)["detail"]
    ada.post(f"{route}/daily/run", {"payload": 1}, status=400)
    ada.post(f"{route}/daily/url", status=409)
    ada.delete(f"{route}/daily", status=409)
    ada.patch(f"{route}/daily", {"enabled": "no"}, status=422)
    bob = ada.api.user("bob")
    for method, tail in [
        ("GET", ""),
        ("POST", "/daily/run"),
        ("POST", "/deploys/url"),
        ("GET", "/daily/history"),
    ]:
        bob.call(method, route + tail, status=404)


def test_dev_prints_a_watchs_match_number_and_verdict(dev):
    assert dev("price").stdout.startswith('match: "25"\nnumber: 25\nverdict: no wake.')
    woke, quiet = (
        [json.loads(line) for line in dev("price", "--json").stdout.splitlines()] for _ in range(2)
    )
    assert (woke[0]["number"], woke[0]["verdict"], woke[-1]["type"]) == (18, "woke", "notification")
    assert [(event["type"], event["number"]) for event in quiet] == [("trigger.skipped", 18)]


def test_dev_delivers_a_payload_as_windows_saves_it_without_waiting_out_the_window(
    dev, tmp_path, model_server
):
    (payload := tmp_path / ".payload.json").write_text('{"build": "grün"}', encoding="utf-16")
    dev("deploys", "--payload", payload)
    assert '{"build": "grün"}' in model_server.requests[0].prompt


def test_the_webhook_command_makes_a_url_that_wakes_the_agent_under_serve(served, tmp_path):
    served.model.decide = lambda _: "Deployed."
    (folder := tmp_path / "agent").mkdir()
    for name, data in package(triggers={"deploys": {"webhook": {}}}).files.items():
        (folder / name).write_bytes(data)
    served.wakeful("push", folder)
    served.wakeful("publish", folder, "--note", "First.")
    with api_of(served) as http:
        install = http.post("/v1/installs", json={"agent": "@you/agent"}).json()["id"]
        eventually(lambda: http.get(f"/v1/installs/{install}/triggers").json()["items"])
        command = ("webhook", "@you/agent", "deploys", "--verify", "github", "--secret", "-", "--json")
        signed = json.loads(served.wakeful(*command, stdin="\ufeffas-notepad-saves-it\r\n").stdout)["url"]
        assert http.post(signed, json={}).status_code == 401
        signature = "sha256=" + hmac.new(b"as-notepad-saves-it", b"{}", "sha256").hexdigest()
        assert http.post(signed, content=b"{}", headers={"X-Hub-Signature-256": signature}).status_code == 202
        assert (
            http.post(served.wakeful("webhook", install, "deploys").stdout.strip(), json={}).status_code
            == 202
        )
        assert eventually(lambda: http.get("/v1/notifications").json()["items"])[0]["text"] == "Deployed."
