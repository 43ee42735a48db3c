import io
import json
import zipfile
from contextlib import suppress
from itertools import count

import pytest

from tests.registry.samples import DAILY, DAY, blobs, rows, skill
from tests.support.model_server import calls
from wakeful.errors import Unavailable

SECRET = "marzipan"
TRIGGERS = DAILY | {"hook": {"webhook": {}}}


@pytest.fixture
def lived_in(ada, bob, world, model_server):
    """Bob's install, with a workspace, an attachment, a long chat, a wake and a call that waits."""
    model_server.decide = lambda _: SECRET
    install = bob.install(ada.publish("plan", triggers=TRIGGERS, policy={"approvals": ["list_files"]}))
    model_server.queue(calls("write_file", path="diary", content=SECRET))
    bob.chat(install, SECRET * 6000, attachments=[{"name": "a.txt", "upload": bob.upload(SECRET.encode())}])
    hook = bob.post(f"/v1/installs/{install.id}/triggers/hook/url", {})["url"]
    bob.api.http.post(hook, json={"word": SECRET}).raise_for_status()
    world.advance(5)
    model_server.queue(calls("list_files"))
    assert bob.chat(install, SECRET)["status"] == "waiting"
    return install


def traces(tmp_path, *words):
    found = [row[:200] for row in rows(tmp_path) if any(word in row for word in words)]
    found = [row for row in found if "told#" not in row]  # These hold only ids, and expire.
    return found + [path for path, data in blobs(tmp_path).items() if SECRET.encode() in data]


def test_removing_an_install_cancels_its_runs_and_erases_its_data(
    bob, lived_in, world, tmp_path, model_server
):
    assert len(traces(tmp_path, SECRET)) > 10
    asked, spent = len(model_server.requests), bob.get("/v1/me")["credits"]["spent"]
    bob.delete(f"/v1/installs/{lived_in.id}")
    bob.get(f"/v1/installs/{lived_in.id}", status=404)
    world.advance(300)
    assert [row for row in traces(tmp_path, SECRET, lived_in.id) if "spend#" not in str(row)] == []
    assert bob.items("/v1/runs") == bob.items("/v1/approvals") == bob.items("/v1/notifications") == []
    assert bob.get("/v1/me")["credits"]["spent"] == spent > 0
    world.jump(2 * DAY)
    assert len(model_server.requests) == asked


def test_removing_a_user_erases_all_of_theirs_and_frees_the_handle(
    site, api, ada, bob, lived_in, world, tmp_path
):
    bob.push("unpublished", {"AGENT.md": SECRET})
    bob.install(bob.publish("own", {"AGENT.md": SECRET}))
    bob.install("@bob/own", draft=True)
    bob.post("/v1/channels", {"kind": "slack", "to": site.route("/marzipan", "ok")})
    bob.post("/v1/me/export")
    world.drain()
    ada.delete("/v1/users/bob")
    bob.get("/v1/me", status=401)
    world.advance(300)
    (tombstone,) = traces(tmp_path, SECRET, bob.user.id, lived_in.id)
    assert "creation#@bob/own" in tombstone and len(blobs(tmp_path)) == 2  # Ada's draft and release.
    namesake = api.user("bob")
    namesake.push("unpublished")
    namesake.push("own", status=409)


@pytest.mark.parametrize("every", [7, 11])
def test_erasing_carries_on_after_failed_writes(bob, lived_in, world, tmp_path, monkeypatch, every):
    monkeypatch.setattr("wakeful.registry.people.removal.STEPS", 3)
    bob.delete("/v1/me")
    write, calls_made = world.store.table.write, count(1)

    def failing(writes):
        if next(calls_made) % every == 0:
            raise Unavailable("The worker died.")
        write(writes)

    monkeypatch.setattr(world.store.table, "write", failing)
    for _ in range(200):
        with suppress(Unavailable):
            world.jump(600)
    assert traces(tmp_path, SECRET, bob.user.id, lived_in.id) == []


def test_what_a_departed_publisher_made_keeps_working_or_passes_to_a_maintainer(
    api, ada, bob, world, model_server
):
    eve = api.user("eve")
    bob.publish("style", skill())
    orphan = ada.install(bob.publish("orphan", tools=["skill:@bob/style"]))
    bob.patch(bob.creation(bob.publish("shared")), {"visitors": {"allowed": True}})
    bob.put(f"{bob.creation('shared')}/maintainers/eve")
    bob.delete("/v1/me")
    world.advance(300)
    model_server.queue("Still here.")
    assert ada.chat(orphan)["reply"] == "Still here."
    assert [entry["id"] for entry in ada.items("/v1/catalogue")] == ["@bob/shared"]
    (inherited,) = eve.items("/v1/creations")
    assert (inherited["publisher"], inherited["listing"]["visitors"]["allowed"]) == ("eve", False)


@pytest.mark.parametrize("part_bytes", [2**20, 1000])
def test_an_export_holds_a_users_data_and_no_secret(
    site, api, ada, bob, lived_in, world, monkeypatch, part_bytes
):
    monkeypatch.setattr("wakeful.registry.people.export.PART_BYTES", part_bytes)
    ada.chat(ada.install("@ada/plan"), "nougat")
    bob.publish("own")
    bob.post("/v1/channels", {"kind": "slack", "to": site.route("/channel-secret", "ok")})
    assert bob.post("/v1/me/export")["ready"] is False
    world.drain()
    parts = [zipfile.ZipFile(io.BytesIO(api.http.get(u).content)) for u in bob.get("/v1/me/export")["parts"]]
    named = [(name, part.read(name)) for part in parts for name in part.namelist()]
    files, folder = dict(named), f"installs/{lived_in.id}"
    assert len(files) == len(named) and (len(parts) > 1) == (part_bytes == 1000)
    assert json.loads(files["account.json"])["handle"] == "bob"
    assert files[f"{folder}/workspace/diary"] == SECRET.encode()
    assert sum(name.startswith(f"{folder}/runs/") for name in files) == 3
    assert any(name.endswith("/uploads/a.txt") for name in files)
    assert "creations/@bob/own/releases/0.0.1.zip" in files
    assert not any(w in data for data in files.values() for w in (b"nougat", b"digest", b"channel-secret"))
    ada.get("/v1/me/export", status=404)
