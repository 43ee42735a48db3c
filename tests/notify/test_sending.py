import threading
from dataclasses import replace
from email.utils import formatdate

import pytest

from tests.support.site import Page, redirect
from wakeful.manifest.triggers import Trigger
from wakeful.notify.channels import slack
from wakeful.notify.manage import forget
from wakeful.runs.jobs import answer
from wakeful.store.channels import CHANNELS
from wakeful.store.store import DAY
from wakeful.triggers.sync import sync_triggers


def test_the_inbox_needs_no_channel_and_lists_the_newest_first(desk):
    runs = [desk.tell(text) for text in ("One.", "Two.")]
    assert [(note["agent"], note["text"], note["link"]) for note in desk.inbox()] == [
        ("@ada/agent", run.reply, f"https://wakeful.example/runs/{run.id}") for run in reversed(runs)
    ]


def test_a_failed_send_is_retried_with_the_same_id_and_a_fresh_timestamp(desk):
    desk.add("webhook", desk.site.route("/hook", Page(status=500), Page(status=404), {}))
    desk.tell()
    assert desk.channel("webhook")["error"] == "127.0.0.1 answered 500."
    desk.world.advance(600)
    assert [r.headers["webhook-id"] for r in desk.site.requests] == [desk.inbox()[0]["id"]] * 3
    first, second, third = (int(r.headers["webhook-timestamp"]) for r in desk.site.requests)
    assert 5 <= second - first < third - second
    assert desk.channel("webhook")["error"] is None


def test_each_try_is_logged_with_its_run_and_without_its_address(desk, caplog):
    caplog.set_level("INFO", "wakeful.notify")
    desk.add("slack", desk.site.route("/secret-path", Page(status=500), "ok"))
    run = desk.tell()
    desk.world.advance(10)
    assert [(line.run_id, line.getMessage()) for line in caplog.records] == [
        (run.id, "A notification is in the inbox."),
        (run.id, "A notification was not sent: 127.0.0.1 answered 500."),
        (run.id, "A notification was sent."),
    ]


@pytest.mark.parametrize("way", ["seconds", "date", "discord", "telegram"])
def test_retry_after_holds_back_every_send_of_the_channel(desk, way):
    date = formatdate(desk.world.clock.now() + 500, usegmt=True)
    busy = {
        "seconds": Page(status=429, headers={"Retry-After": "500"}),
        "date": Page(status=503, headers={"Retry-After": date}),
        "discord": Page({"message": "You are being rate limited.", "retry_after": 499.5}, 429),
        "telegram": Page({"ok": False, "parameters": {"retry_after": 500}}, 429),
    }[way]
    url = desk.site.route("*", busy, {})
    desk.add("telegram", "1", secret="1:token") if way == "telegram" else desk.add("discord", url)
    desk.tell("One.")
    desk.tell("Two.")
    desk.world.advance(499)
    assert len(desk.site.requests) == 1
    desk.world.advance(30)
    assert len(desk.site.requests) == 3


@pytest.mark.parametrize("nonsense", ["soon", "nan", "-5", "", "Mon, 99 Foo 99999999999"])
def test_a_retry_after_that_makes_no_sense_is_passed_over(desk, nonsense):
    desk.add("slack", desk.site.route("/hook", Page(status=429, headers={"Retry-After": nonsense}), "ok"))
    desk.tell()
    desk.world.advance(10)
    assert len(desk.site.requests) == 2


def test_a_dead_channel_is_given_up_after_a_day_and_the_others_say_so_once(desk):
    desk.add("webhook", desk.site.route("/dead", Page(status=503)), name="dead")
    desk.add("slack", desk.site.route("/alive", "ok"))
    desk.tell("One.")
    desk.tell("Two.")
    assert len(desk.site.received("/alive")) == 2
    for _ in range(23):
        desk.world.jump(3600)
    assert desk.channel("dead")["given_up"] == 0
    for _ in range(12):
        desk.world.jump(3600)
    assert desk.channel("dead")["given_up"] == 2
    [notice] = [note for note in desk.inbox() if note["topic"] == "channel"]
    assert notice["remedy"] == {"action": "test_channel", "subject": "dead", "local": False}
    assert "answered 503" in desk.site.received("/alive")[2].text
    tries = len(desk.site.requests)
    desk.world.jump(DAY)
    assert len(desk.site.requests) == tries


def test_a_machine_that_slept_for_days_does_not_give_up_at_its_first_try(desk):
    desk.add("slack", desk.site.route("/hook", Page(status=503), "ok"))
    desk.tell(drain=False)
    desk.world.jump(3 * DAY)
    desk.world.advance(10)
    assert (len(desk.site.requests), desk.channel("slack")["error"]) == (2, None)


def test_a_channel_that_hangs_holds_one_worker_however_much_waits_for_it(desk):
    entered, release = threading.Event(), threading.Event()

    def hang(_):
        entered.set()
        release.wait(30)
        return Page(status=503)

    world = desk.world
    desk.add("webhook", desk.site.route("/hook", Page(status=503), hang))
    for _ in range(5):
        desk.tell()
    world.clock.advance(10)
    first = threading.Thread(target=world.step)
    first.start()
    assert entered.wait(30)
    world.drain()
    assert len(desk.site.requests) == 2
    release.set()
    first.join()


def test_a_lasting_refusal_is_not_retried_and_gives_the_services_reason(desk):
    desk.add("slack", desk.site.route("/hook", Page("channel_is_archived", 410)))
    desk.tell()
    desk.world.advance(600)
    assert len(desk.site.requests) == 1
    assert "answered 410: channel_is_archived" in desk.inbox()[0]["text"]


def test_a_webhook_that_is_gone_gets_no_more(desk):
    desk.add("webhook", desk.site.route("/hook", Page(status=410)))
    desk.tell()
    desk.tell()
    assert (len(desk.site.requests), desk.channel("webhook")["closed"]) == (1, True)


def test_a_redirect_is_no_delivery(desk):
    desk.add("slack", desk.site.route("/hook", redirect(desk.site.route("/login", "ok"))))
    desk.tell()
    assert (desk.site.received("/login"), desk.channel("slack")["given_up"]) == ([], 1)


def test_a_worker_that_dies_after_sending_causes_a_repeat_with_the_same_id(desk, monkeypatch):
    world = desk.world

    def die(*_):
        raise SystemExit

    def take(_):
        monkeypatch.setattr(world.store.table, "write", die)
        return {}

    desk.add("webhook", desk.site.route("/hook", take, {}))
    with pytest.raises(SystemExit):
        desk.tell()
    monkeypatch.undo()
    world.advance(300)
    assert [r.headers["webhook-id"] for r in desk.site.requests] == [desk.inbox()[0]["id"]] * 2


def test_a_doubled_ring_sends_once(desk):
    desk.add("webhook", desk.site.route("/hook", {}))
    desk.tell(drain=False)
    while ring := desk.world.queue.take("dispatch"):
        answer(desk.world.platform, ring.key)
        answer(desk.world.platform, ring.key)
    assert len(desk.site.requests) == 1


def test_a_channel_can_serve_one_install_and_goes_with_it(desk):
    other = desk.world.install()
    desk.add("slack", desk.site.route("/all", "ok"))
    desk.add("slack", desk.site.route("/one", "ok"), install=other.id)
    desk.tell()
    desk.tell(install=other)
    assert (len(desk.site.received("/all")), len(desk.site.received("/one"))) == (2, 1)
    forget(desk.world.store, desk.user.id, other.id)
    assert [channel["name"] for channel in desk.api.get("/v1/channels").json()["items"]] == ["slack"]


def test_removing_a_channel_ends_its_retries(desk):
    desk.add("webhook", desk.site.route("/hook", Page(status=500)))
    desk.tell()
    assert desk.api.delete("/v1/channels/webhook").status_code == 204
    desk.world.advance(600)
    assert (len(desk.site.requests), desk.world.queue.next_at()) == (1, None)


def test_a_wakes_reply_reaches_a_channel_and_a_silent_one_does_not(desk, model_server):
    triggers = {"often": {"schedule": {"every": "15m"}}}
    install = desk.world.install(triggers=triggers)
    sync_triggers(desk.world.store, install, {"often": Trigger(**triggers["often"])})
    desk.add("webhook", desk.site.route("/hook", {}), whole_reply=True)
    model_server.queue("NO_REPLY", "The kettle is cheap.\n\nIt costs $18.50.")
    desk.world.advance(31 * 60)
    [data] = [request.json()["data"] for request in desk.site.requests]
    assert (data["text"], data["reply"]) == (
        "The kettle is cheap.",
        "The kettle is cheap.\n\nIt costs $18.50.",
    )


def test_an_exception_in_a_channels_code_is_logged_without_the_address_and_retried(desk, monkeypatch, caplog):
    def crash(attempt):
        raise KeyError(attempt.address.to)

    desk.add("slack", desk.site.route("/secret-path", "ok"))
    with monkeypatch.context() as patch:
        patch.setattr(slack, "CRASHING", replace(slack.CHANNEL, send=crash), raising=False)
        patch.setitem(CHANNELS.built_in, "slack", f"{slack.__name__}:CRASHING")
        desk.tell()
    assert desk.channel("slack")["error"] == "The code of the slack channel failed with KeyError."
    assert "in crash" in caplog.text and "secret-path" not in caplog.text
    desk.world.advance(10)
    assert desk.channel("slack")["sent_at"]
