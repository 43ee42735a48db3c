import json

from tests.registry.samples import DAILY, WEB, skill


def test_a_pinned_install_takes_no_update_until_it_is_unpinned(wakeful, ada, world):
    tools = [f"skill:{ada.publish('style', skill())}"]
    own = f"/v1/installs/{ada.install(ada.publish('notes', tools=tools)).id}"

    def versions():
        (agent,) = ada.get(own)["terms"]["agents"]
        return agent["version"], agent["tools"][0]["version"], len(ada.items(f"{own}/triggers"))

    assert "pinned to 0.0.1" in wakeful("installs", "set", "@ada/notes", "--pin", "0.0.1").out
    ada.publish("style", skill("Write briefly."))
    ada.publish("notes", tools=tools, triggers=DAILY)
    wakeful("install", "@ada/notes", "--yes")
    assert "The current release is 0.0.2" in wakeful("installs", "update", "@ada/notes").out
    assert "pinned" in wakeful("installs", "list").out
    world.drain()
    assert versions() == ("0.0.1", "0.0.1", 0)
    wakeful("installs", "set", "@ada/notes", "--unpin")
    assert versions() == ("0.0.2", "0.0.2", 1)
    wakeful("installs", "set", "@ada/notes", "--pin", "0.0.1")
    assert versions() == ("0.0.1", "0.0.2", 0)


def test_a_pin_to_a_release_that_allows_more_waits_for_consent(wakeful, ada):
    ada.publish("notes", tools=[WEB])
    ada.install(ada.publish("notes"))
    waiting = json.loads(wakeful("installs", "set", "@ada/notes", "--pin", "0.0.1", "--json").out)
    assert (waiting["version"], waiting["pinned"], waiting["held"]["version"]) == ("0.0.2", "0.0.1", "0.0.1")
    updated = json.loads(wakeful("installs", "update", "@ada/notes", "--yes", "--json").out)
    assert (updated["version"], updated["pinned"], updated["held"]) == ("0.0.1", "0.0.1", None)


def test_a_pin_ends_an_update_that_waits(ada):
    own = f"/v1/installs/{ada.install(ada.publish('notes')).id}"
    ada.publish("notes", tools=[WEB])
    terms = ada.get(f"{own}/update")["terms"]["digest"]
    assert ada.patch(own, {"pinned": "0.0.1"})["held"] is None
    ada.post(f"{own}/update", {"terms": terms}, status=409)
    assert ada.patch(own, {"pinned": None})["held"]["version"] == "0.0.2"


def test_a_pin_that_cannot_hold_is_refused(wakeful, ada):
    ada.publish("notes", tools=[f"skill:{ada.publish('style', skill())}"])
    own = f"/v1/installs/{ada.install(ada.publish('notes')).id}"
    ada.delete(ada.creation("style"))
    for version, complaint in (("0.0.1", "withdrawn"), ("0.0.9", "no release"), ("latest", "version")):
        assert complaint in wakeful("installs", "set", "@ada/notes", "--pin", version, status=1).err
    wakeful("installs", "set", "@ada/notes", "--pin", "0.0.2", "--unpin", status=2)
    ada.patch(f"/v1/installs/{ada.install('@ada/notes', draft=True).id}", {"pinned": "0.0.2"}, status=409)
    assert ada.get(own)["pinned"] is None
