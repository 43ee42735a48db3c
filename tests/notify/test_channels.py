import json
import logging
from base64 import b64encode

import httpx2
import pytest
from typer.testing import CliRunner

from tests.support.site import Page
from wakeful.cli import session
from wakeful.cli.app import app
from wakeful.net import Net
from wakeful.notify.manage import export, forget
from wakeful.sdk.client import Client
from wakeful.store.users import User


@pytest.fixture
def wakeful(desk, monkeypatch):
    client = Client("http://testserver", "unused")
    client._http, client._signed = desk.api, {}
    monkeypatch.setattr(session, "client", lambda: client)
    return lambda *words, **more: CliRunner().invoke(app, ["notify", *words], catch_exceptions=False, **more)


def test_secrets_are_in_no_answer_log_export_or_file(desk, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    desk.site.route("*", lambda r: Page(dict.fromkeys(["message", "description", "error"], r.path), 404))
    desk.add("discord", desk.site.url("/api/webhooks/1/hush-discord"))
    desk.add("telegram", "42", secret="1:hush-telegram")
    desk.add("ntfy", desk.site.url("/hush-topic"), secret="tk_hush")
    made = desk.add("webhook", desk.site.url("/hush-path?key=hush"))["secret"]
    desk.tell()
    channels = desk.api.get("/v1/channels").json()["items"]
    assert all("answered 404" in channel["error"] for channel in channels)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "world").rglob("*") if path.is_file())
    seen = json.dumps([channels, desk.inbox(), export(desk.world.store, desk.user.id), caplog.text])
    for secret in ("hush", made.removeprefix("whsec_")):
        assert secret not in seen
        assert secret.encode() not in stored


def test_a_signing_secret_of_ones_own_is_not_shown_back(desk):
    secret = "whsec_" + b64encode(b"k" * 32).decode()
    assert desk.add("webhook", desk.site.url("/hook"), secret=secret)["secret"] is None


@pytest.mark.parametrize(
    ("body", "remedy"),
    [
        ({"kind": "email", "to": "nobody"}, "not an e-mail address"),
        ({"kind": "email", "to": "a@example.com\r\nBcc: b@example.com"}, "line break"),
        ({"kind": "email", "to": "a@example.com"}, "WAKEFUL_SMTP_URL"),
        ({"kind": "slack", "to": "hooks.example/x"}, "not a web address"),
        ({"kind": "slack", "to": "http://hooks.example/x"}, "WAKEFUL_ALLOW_HOSTS"),
        ({"kind": "slack", "to": "https://hooks.example/x", "secret": "s"}, "takes no secret"),
        ({"kind": "webhook", "to": "https://a.example", "secret": "short"}, "24 to 64 bytes"),
        ({"kind": "telegram", "to": "42"}, "bot's token"),
        ({"kind": "telegram", "to": "42", "secret": "1:a/../b"}, "bot's token"),
        ({"kind": "telegram", "to": "my chat", "secret": "1:a"}, "is a number"),
        ({"kind": "ntfy", "to": "https://ntfy.example/"}, "whole URL"),
        ({"kind": "ntfy", "to": "my-topic"}, "whole URL"),
        ({"kind": "pigeon", "to": "x"}, '"email", "webhook"'),
    ],
)
def test_a_channel_that_cannot_work_is_refused_with_its_remedy(desk, body, remedy):
    answer = desk.api.post("/v1/channels", json=body)
    assert answer.status_code in (400, 422)
    assert remedy in answer.json()["detail"]
    assert desk.api.get("/v1/channels").json()["items"] == []


def test_a_name_that_resolves_to_a_private_address_gets_nothing(desk):
    sent = []
    desk.world.change(net=Net((), lambda *_: ["10.0.0.7"], httpx2.MockTransport(sent.append)))
    desk.add("webhook", "https://inside.example/hook")
    desk.tell()
    assert sent == []
    assert "WAKEFUL_ALLOW_HOSTS" in desk.channel("webhook")["error"]


def test_another_users_channels_inbox_and_installs_are_out_of_reach(desk):
    channel = desk.add("slack", desk.site.route("/hook", "ok"))
    desk.tell()
    desk.user = User(id="user_bob", handle="bob")
    assert desk.inbox() == desk.api.get("/v1/channels").json()["items"] == []
    route = f"/v1/channels/{channel['id']}"
    body = {"kind": "slack", "to": desk.site.url("/"), "install": desk.install.id}
    answers = [
        desk.api.get(route),
        desk.api.post(f"{route}/test"),
        desk.api.delete(route),
        desk.api.post("/v1/channels", json=body),
    ]
    assert [answer.status_code for answer in answers] == [404] * 4


def test_forgetting_a_user_leaves_no_channel(desk):
    desk.add("slack", desk.site.url("/hook"))
    assert len(export(desk.world.store, desk.user.id)) == 1
    forget(desk.world.store, desk.user.id)
    assert export(desk.world.store, desk.user.id) == []


def test_the_commands_add_list_test_and_remove(desk, wakeful, worker):
    desk.site.route("*", {"ok": True})
    hook = desk.site.route("/hook", Page(status=500))
    assert "whsec_" in wakeful("add", "webhook", input=f"{hook}\r\n").stdout
    added = wakeful("add", "telegram", "-100123", "--name", "phone", "--whole-reply", input="1:token\n")
    assert added.exit_code == 0
    assert wakeful("test", "phone").exit_code == 0
    assert "This is a test" in desk.site.received("/bot1:token/sendMessage")[0].json()["text"]

    tested = wakeful("test", "--json")
    assert tested.exit_code == 1
    assert [(r["name"], r["ok"]) for r in json.loads(tested.stdout)["items"]] == [
        ("webhook", False),
        ("phone", True),
    ]
    assert "failing: 127.0.0.1 answered 500." in wakeful("list").stdout
    wakeful("remove", "webhook")
    [left] = json.loads(wakeful("list", "--json").stdout)["items"]
    assert (left["label"], left["whole_reply"]) == ("-100123", True)
    assert wakeful("inbox", "--json").stdout == '{"items": []}\n'


def test_a_test_that_succeeds_opens_a_closed_channel(desk, wakeful, request):
    desk.add("webhook", desk.site.route("/hook", Page(status=410), {}))
    desk.tell()
    assert "closed" in wakeful("list").stdout
    request.getfixturevalue("worker")
    assert wakeful("test", "webhook").exit_code == 0
    assert "last sent" in wakeful("list").stdout
