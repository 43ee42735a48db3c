import hmac
import io
import zipfile

import pytest

from tests.registry.samples import DAILY, rows

ORDERS = {"orders": {"webhook": {}}}
RENAMED = {"sales": {"webhook": {}}}
SHOP = "/v1/creations/ada/shop"


class Hooked:
    """Bob's install, with a signed webhook that has woken it once."""

    def __init__(self, ada, bob):
        self.bob, self.own = bob, f"/v1/installs/{bob.install(ada.publish('shop', triggers=ORDERS)).id}"
        self.url = bob.post(f"{self.own}/triggers/orders/url", {"verify": "github", "secret": "s"})["url"]
        assert self.deliver() == 202

    def deliver(self, secret=b"s"):
        signature = {"X-Hub-Signature-256": "sha256=" + hmac.new(secret, b"{}", "sha256").hexdigest()}
        status = self.bob.api.http.post(self.url, content=b"{}", headers=signature).status_code
        self.bob.world.advance(120)
        return status

    def history(self):
        return [line["outcome"] for line in self.bob.items(f"{self.own}/triggers/orders/history")]


@pytest.fixture
def hooked(ada, bob, model_server):
    model_server.decide = lambda _: "NO_REPLY"
    return Hooked(ada, bob)


@pytest.mark.parametrize("triggers", [{}, RENAMED, {"orders": DAILY["daily"]}])
def test_the_url_and_the_history_come_back_with_the_webhook(ada, bob, hooked, triggers):
    assert any("webhook orders" in warning for warning in ada.push("shop", triggers=triggers)["warnings"])
    ada.publish("shop", triggers=triggers)
    (told,) = bob.items("/v1/notifications")
    assert "removed the webhook orders" in told["text"]
    assert (hooked.deliver(), bob.get(hooked.own)["removed_webhooks"][0]["name"]) == (404, "orders")
    ada.put(f"{SHOP}/current", {"version": "0.0.1"})
    ada.world.drain()
    assert (hooked.deliver(b"forged"), hooked.deliver()) == (401, 202)
    assert (hooked.history(), bob.get(hooked.own)["removed_webhooks"]) == (["woke", "woke"], [])


def test_a_webhook_that_comes_back_at_once_is_not_swept(ada, bob, hooked):
    bob.patch(hooked.own, {"pinned": "0.0.1"})
    ada.publish("shop")
    bob.patch(hooked.own, {"pinned": None})
    bob.patch(hooked.own, {"pinned": "0.0.1"})
    assert (hooked.deliver(), hooked.history()) == (202, ["woke", "woke"])


def test_the_url_is_kept_only_for_the_retention_period(ada, bob, hooked, world):
    ada.publish("shop")
    assert hooked.history() == ["woke"]
    world.jump(world.store.retention + 1)
    assert bob.get(hooked.own)["removed_webhooks"] == []
    ada.publish("shop", triggers=ORDERS)
    assert (hooked.deliver(), hooked.history()) == (404, [])


def test_what_is_kept_is_exported_without_its_secrets_and_erased_with_the_install(ada, bob, hooked, tmp_path):
    ada.publish("shop")
    bob.post("/v1/me/export")
    bob.world.drain()
    (part,) = bob.get("/v1/me/export")["parts"]
    archive = zipfile.ZipFile(io.BytesIO(bob.api.http.get(part).content))
    kept = b"".join(archive.read(name) for name in archive.namelist() if "/removed-webhooks/orders" in name)
    assert b'"woke"' in kept and b"sealed" not in kept and b"digest" not in kept
    bob.delete(hooked.own)
    bob.world.advance(300)
    assert [row for row in rows(tmp_path) if "removed#" in row or "occurrence#" in row] == []


def test_the_publisher_is_warned_before_going_back_to_a_release_without_it(wakeful, ada):
    ada.publish("shop")
    ada.publish("shop", triggers=ORDERS)
    assert "webhook orders of 0.0.2" in wakeful("listing", "use", "@ada/shop", "0.0.1").err
