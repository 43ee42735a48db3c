"""Mending a workspace: writing files, their earlier versions, and restoring."""

import io
import zipfile

import pytest

from tests.support.model_server import calls
from wakeful.store import versions
from wakeful.store.store import DAY
from wakeful.store.trees import Tree


class Workspace:
    def __init__(self, api, model_server):
        self.api, self.ada, self.world, self.model = api, api.owner, api.world, model_server
        self.install = self.ada.install(self.ada.publish("clerk"))
        self.base = f"/v1/installs/{self.install.id}"

    def put(self, path, data, **query):
        headers = {**self.ada.headers, "Content-Type": "application/json"}
        return self.api.http.put(
            f"{self.base}/files/-", content=data, params={"exact": path, **query}, headers=headers
        )

    def get(self, path, **query):
        return self.ada.request("GET", f"{self.base}/files/{path}", **query)

    def agent_writes(self, path, *contents):
        self.model.queue(*(calls("write_file", path=path, content=text) for text in contents), "Done.")
        return self.ada.chat(self.install)["id"]

    def history(self, path):
        return self.ada.items(f"{self.base}/file-versions", path=path)

    def contents(self, path):
        return [self.get(path, version=version["version"]).content for version in self.history(path)]

    def blobs(self):
        return [
            key for key in self.world.store.blobs.written_before(float("inf")) if key.startswith("files/")
        ]


@pytest.fixture
def space(api, model_server):
    return Workspace(api, model_server)


@pytest.mark.parametrize("data", [b"", b"\x00\xff", b"[" * 5000, rb'"\ud800"'], ids=range(4))
def test_put_takes_any_bytes(space, data):
    assert space.put("a/b.json", data).json()["size"] == len(data)
    assert space.get("a/b.json").content == data


def test_put_refuses_what_the_agent_could_not_write_and_stores_nothing(space):
    space.put("a", b"kept")
    for path, cause in {
        "../tmp/x": "outside",
        "/agent/x": "outside",
        ".": "folder",
        "a/b": "both a file",
    }.items():
        assert cause in (refused := space.put(path, b"x")).json()["detail"] and refused.status_code == 400
    assert len(space.blobs()) == 1


def test_a_change_to_a_version_that_is_no_longer_current_is_refused(space):
    seen = space.put("a", b"1", revision="none").json()["version"]
    space.agent_writes("a", "2")
    assert [space.put("a", b"3", revision=stale).status_code for stale in (seen, "none")] == [409, 409]
    space.ada.delete(f"{space.base}/files/a", revision=seen, status=409)
    space.ada.post(f"{space.base}/file-versions/{seen}/restore", revision=seen, status=409)
    assert space.contents("a") == [b"2", b"1"]


def test_each_version_names_its_writer_and_a_run_links_to_the_file_as_it_left_it(space):
    good, bad = space.agent_writes("notes", "draft", "good"), space.agent_writes("notes", "bad")
    space.ada.post(f"{space.base}/file-versions/{space.history('notes')[1]['version']}/restore")
    assert space.contents("notes") == [b"good", b"bad", b"good", b"draft"]
    assert [v["run_id"] or v["user"] for v in space.history("notes")] == [space.ada.user.id, bad, good, good]
    assert [space.get("notes", run=run).content for run in (good, bad)] == [b"good", b"bad"]
    assert space.get("notes", run=space.agent_writes("other", "x")).status_code == 404


def test_a_run_of_the_release_links_to_its_file_too(space, world):
    run = space.agent_writes("notes", "old")
    tree = world.store.get(Tree.at(space.install.id))
    unsigned = {path: file.model_copy(update={"run_id": None}) for path, file in tree.files.items()}
    world.store.transact(lambda tx: tx.put(tree.but(files=unsigned)))
    space.agent_writes("notes", "new")
    assert space.get("notes", run=run).content == b"old"


def test_a_dry_run_leaves_no_version_and_links_to_what_it_would_have_written(space):
    space.put("log", b"real\n")
    space.model.queue(calls("append_file", path="log", content="dry\n"), "Done.")
    run = space.ada.chat(space.install, dry_run=True)["id"]
    assert (space.contents("log"), space.get("log", run=run).content) == ([b"real\n"], b"real\ndry\n")


def test_a_deleted_file_is_listed_and_restored(space):
    space.agent_writes("notes", "first", "last")
    space.ada.delete(f"{space.base}/files/notes")
    (gone,) = space.ada.items(f"{space.base}/files", deleted=True)
    space.ada.post(f"{space.base}/file-versions/{gone['version']}/restore")
    assert (space.get("notes").content, space.ada.items(f"{space.base}/files", deleted=True)) == (b"last", [])


def test_versions_and_their_blobs_go_with_the_retention_period_and_the_file_stays(space, world):
    space.agent_writes("a", "1", "2")
    world.jump(10 * DAY)
    run = space.agent_writes("a", "3")
    world.jump(world.store.retention - 5 * DAY)
    assert (space.contents("a"), len(space.blobs())) == ([b"3", b"2"], 2)
    world.jump(6 * DAY)
    assert (space.contents("a"), len(space.blobs())) == ([b"3"], 1)
    assert space.get("a", run=run).content == b"3"
    assert len(world.store.table.query(Tree.at(space.install.id).pk)) == 1


def test_a_busy_file_keeps_its_recent_versions_and_the_last_of_each_day(space, world, monkeypatch):
    monkeypatch.setattr(versions, "RECENT", 2)
    world.clock.set((world.clock.now() // DAY + 1) * DAY)
    for day in "abc":
        for number in range(4):
            space.put("log", f"{day}{number}")
        world.clock.advance(DAY)
    assert (space.contents("log"), len(space.blobs())) == ([b"c3", b"c2", b"c1", b"b3", b"a3"], 5)


@pytest.mark.parametrize(("limit", "value"), [("MAX_VERSIONS", 3), ("MAX_BYTES", 6)])
def test_a_busy_file_does_not_push_out_the_versions_of_a_quiet_one(space, monkeypatch, limit, value):
    monkeypatch.setattr(versions, limit, value)
    for path, times in (("quiet", 2), ("busy", 6)):
        for number in range(times):
            space.put(path, f"v{number}")
    assert (space.contents("quiet"), space.contents("busy")) == ([b"v1", b"v0"], [b"v5", b"v4", b"v3"])
    assert len(space.blobs()) == 5


def test_versions_are_exported_and_go_with_the_install(space, api, world):
    space.agent_writes("a", "earlier", "current")
    space.ada.post("/v1/me/export")
    world.drain()
    archive = zipfile.ZipFile(io.BytesIO(api.http.get(space.ada.get("/v1/me/export")["parts"][0]).content))
    assert (
        archive.read(f"installs/{space.install.id}/versions/{space.history('a')[1]['version']}") == b"earlier"
    )
    space.ada.delete(space.base)
    world.advance(120)
    assert (space.blobs(), world.store.table.query(Tree.at(space.install.id).pk)) == ([], [])
