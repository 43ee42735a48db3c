"""Publishing from a fresh checkout."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.registry.samples import WEB, skill
from tests.support.programs import require
from wakeful.errors import Invalid
from wakeful.sdk.client import Client
from wakeful.store.releases import Release

NOTES = "/v1/creations/ada/notes"


def checkout(name, text="One.", **manifest):
    shutil.rmtree(name, ignore_errors=True)
    Path(name).mkdir()
    Path(name, "AGENT.md").write_text(text)
    Path(name, "terminus.json").write_text(json.dumps({"kind": "agent", **manifest}))
    return name


def git(*arguments):
    identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.test", "-c", "commit.gpgsign=false"]
    subprocess.run([require("git"), *identity, *arguments], check=True, capture_output=True)


@pytest.fixture
def publish(wakeful):
    return lambda folder: json.loads(wakeful("publish", folder, "--note", "From CI.", "--json").out)


@pytest.mark.parametrize("versions", [({}, {}), ({"version": "1.0.0"}, {"version": "1.1.0"})])
def test_a_fresh_checkout_publishes_over_a_draft_that_was_only_pushed(wakeful, publish, ada, versions):
    publish(checkout("build", id="@ada/notes", **versions[0]))
    wakeful("push", checkout("build", "Never released.", id="@ada/notes", **versions[0]))
    assert publish(checkout("build", "Two.", id="@ada/notes", **versions[1]))["changed"]
    assert len(ada.items(f"{NOTES}/releases")) == 2


def test_a_release_from_the_console_is_no_edit(publish, ada):
    ada.push("notes")
    ada.post(f"{NOTES}/releases", {"note": "First.", "version": "0.1.0"})
    assert publish(checkout("notes"))["version"] == "0.1.1"


def test_an_unchanged_folder_touches_neither_the_draft_nor_a_rollback(wakeful, publish, ada):
    publish(checkout("notes"))
    made = publish(checkout("notes", "Bad."))
    ada.put(f"{NOTES}/current", {"version": "0.0.1"})
    draft = ada.patch(f"{NOTES}/draft", {"base": ada.get(NOTES)["draft_revision"], "files": {"a.md": "A"}})
    again = publish(checkout("notes", "Bad."))
    assert (again.keys(), again["version"], again["changed"]) == (made.keys(), "0.0.2", False)
    assert "not the current one" in wakeful("publish", "notes", "--note", "Again.").err
    assert (ada.get(f"{NOTES}/draft"), ada.get(NOTES)["version"]) == (draft, "0.0.1")
    assert "--force" in wakeful("publish", checkout("notes", "Three."), "--note", "New.", status=1).err


def test_publish_names_your_installs_that_now_wait(wakeful, publish, ada, bob):
    publish(checkout("notes"))
    bob.install("@ada/notes")
    own, outer = ada.install("@ada/notes"), ada.install(ada.publish("outer", tools=["agent:@ada/notes"]))
    ada.install(ada.publish("other", tools=[f"skill:{ada.publish('style', skill())}"]))
    assert publish(checkout("notes", "Two."))["waiting"] == []
    printed = wakeful("publish", checkout("notes", tools=[WEB]), "--note", "Searches.", "--json")
    assert [install["id"] for install in json.loads(printed.out)["waiting"]] == [own.id, outer.id]
    assert f"wakeful installs update {own.id}" in printed.err


def test_a_copy_under_another_name_is_no_second_agent_until_it_is_changed(publish, ada):
    publish(checkout("notes"))
    assert publish(checkout("build-7"))["id"] == "@ada/notes"
    Path("build-7/AGENT.md").write_text("Something else.")
    assert publish("build-7")["id"] == "@ada/build-7"


@pytest.mark.parametrize("first", ["notes", "clone/notes"])
def test_a_checkout_under_another_name_publishes_the_same_agent(wakeful, publish, ada, first):
    git("init", checkout("notes"))
    git("-C", "notes", "add", ".")
    git("-C", "notes", "commit", "-m", "One")
    git("clone", "notes", "clone/notes")
    publish(first)
    Path("notes/AGENT.md").write_text("Two.")
    git("-C", "notes", "commit", "-m", "Two", "AGENT.md")
    git("clone", "notes", "build-7")
    assert publish("build-7")["version"] == "0.0.2"
    git("clone", "notes", "template")
    Path("template/AGENT.md").write_text("Another agent.")
    assert "remote add" in wakeful("publish", "template", "--note", "First.", status=1).err
    assert [creation["id"] for creation in ada.items("/v1/creations")] == ["@ada/notes"]


def test_a_deployment_of_the_first_release_can_still_be_published_to(publish, ada, monkeypatch):
    def call(client, method, route, body=None, **options):
        if "unless_released" in (body or {}):
            raise Invalid("unless_released: Extra inputs are not permitted")
        answer = real(client, method, route, body, **options)
        for view in (answer, *answer.get("items", ())):
            for key in ("released", "waiting", "draft_revision", "repositories"):
                view.pop(key, None)
        return answer

    real = Client.call
    monkeypatch.setattr(Client, "call", call)
    assert [publish(checkout(name, name))["id"] for name in ("one", "two")] == ["@ada/one", "@ada/two"]


def test_a_folder_is_unchanged_since_a_release_that_was_stored_without_shebangs(publish, ada, world):
    publish(checkout("notes"))
    release = world.store.get(Release.at("@ada/notes@0.0.1"))
    files = {path: file.model_copy(update={"shebang": None}) for path, file in release.files.items()}
    world.store.transact(lambda tx: tx.put(release.but(files=files)))
    assert not publish(checkout("notes"))["changed"]
