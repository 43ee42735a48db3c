import socket
from contextlib import closing

import pytest

from tests.support.model_server import Fault, calls
from wakeful.routines import remote_notice
from wakeful.sdk.client import Client
from wakeful.store.installs import Install
from wakeful.store.releases import Release

STANDUP = {"name": "Standup", "prompt": "Sum up.", "cron": "30 9 * * 1-5", "timezone": "UTC"}


def test_a_routine_fires_in_the_deployment_and_has_no_shell(api, model_server):
    made = api.owner.post("/v1/routines", {"routine": STANDUP}, status=201)
    assert made["next_run"] == "2027-01-04T09:30:00Z"
    model_server.queue(calls("write_file", path="seen.txt", content="1"), "All quiet.")
    api.world.advance(31 * 60)

    assert model_server.requests[0].tools == ["read_file", "write_file", "edit_file", "list_files"]
    assert api.owner.get("/v1/routines/standup")["last_run"]["reply"] == "All quiet."
    assert [note["text"] for note in api.owner.items("/v1/notifications")] == ["All quiet."]

    assert api.owner.patch("/v1/routines/standup", {"enabled": False})["status"] == "inactive"
    api.world.jump(86400)
    assert len(model_server.requests) == 2


def test_file_tools_that_were_not_named_are_neither_shown_nor_usable(api, model_server):
    api.owner.post("/v1/routines", {"routine": STANDUP | {"tools": ["web"]}})
    model_server.queue(calls("write_file", path="a", content=""), "Done.")
    api.owner.post("/v1/routines/standup/run", status=202)
    api.world.drain()
    asked = model_server.requests[-1]
    assert asked.tools == ["web_search", "web_fetch"] and "no such tool" in asked.results[0]
    assert "/workspace" not in asked.text and "/agent" not in asked.text


def test_a_model_failure_quits(api, model_server):
    api.owner.post("/v1/routines", {"routine": STANDUP})
    model_server.decide = Fault(503, "The model is down.", retry_after=60)
    api.owner.post("/v1/routines/standup/run")
    api.world.drain()
    status = api.owner.get("/v1/routines/standup")
    assert (status["status"], status["last_run"]["status"]) == ("error", "failed")


def test_deny_rules_outlast_a_policy_that_is_set_on_the_install(api, model_server):
    made = api.owner.post("/v1/routines", {"routine": STANDUP | {"deny": ["write_file"]}})
    api.owner.patch(f"/v1/installs/{made['install']}", {"policy": {"budgets": {"max_turns": 9}}})
    model_server.queue(calls("write_file", path="a", content=""), "Done.")
    api.owner.post("/v1/routines/standup/run")
    api.world.drain()
    assert "forbids it" in model_server.requests[-1].results[0]


def test_a_servers_address_goes_with_its_routine_and_no_other(api):
    def save(method, route, name):
        routine = {"name": name, "prompt": "Go.", "tools": ["mcp:notes"]}
        servers = {"notes": {"url": "http://127.0.0.1:9/a-secret"}}
        made = api.owner.request(method, route, {"routine": routine, "servers": servers}).json()
        [release] = store.get(Install.at(made["install"])).closure.values()
        return release

    def kept():
        api.world.jump(601)
        return [store.get(Release.at(release)) is not None for release in (first, edited, other)]

    store = api.world.store
    first, edited = save("POST", "/v1/routines", "a"), save("PUT", "/v1/routines/a", "a")
    other = save("POST", "/v1/routines", "b")
    assert kept() == [False, True, True]
    api.owner.delete("/v1/routines/a")
    assert kept() == [False, False, True]


def test_a_servers_address_goes_with_its_user(api):
    bob, store = api.user("bob"), api.world.store
    routine = {"name": "a", "prompt": "Go.", "tools": ["mcp:notes"]}
    servers = {"notes": {"url": "http://127.0.0.1:9/a-secret"}}
    made = bob.post("/v1/routines", {"routine": routine, "servers": servers})
    [release] = store.get(Install.at(made["install"])).closure.values()
    api.owner.delete("/v1/users/bob")
    api.world.advance(900)
    assert store.get(Release.at(release)) is None


@pytest.mark.parametrize(
    ("change", "servers"),
    [
        ({"workdir": "/srv"}, {}),
        ({"tools": ["shell"]}, {}),
        ({"deny": ["shell"]}, {}),
        ({"cron": "soon"}, {}),
        ({"model": "nobody:x"}, {}),
        ({"tools": ["mcp:notes"]}, {}),
        ({"tools": ["mcp:notes"]}, {"notes": {"url": "ftp://127.0.0.1/mcp"}}),
        ({"tools": ["mcp:notes"]}, {"notes": {"command": "notes"}}),
    ],
)
def test_the_deployment_refuses_what_it_cannot_run(api, change, servers):
    response = api.owner.request("POST", "/v1/routines", {"routine": STANDUP | change, "servers": servers})
    assert response.status_code in (400, 422)
    assert api.owner.items("/v1/routines") == []


def test_each_user_has_routines_of_their_own(api):
    bob = api.user("bob")
    api.owner.post("/v1/routines", {"routine": STANDUP})
    api.owner.post("/v1/routines", {"routine": STANDUP}, status=409)
    bob.post("/v1/routines/standup/run", status=404)
    bob.post("/v1/routines", {"routine": STANDUP | {"model": "script:a.json"}}, status=400)
    bob.post("/v1/routines", {"routine": STANDUP}, status=201)
    bob.delete("/v1/routines/standup")
    assert [routine["id"] for routine in api.owner.items("/v1/routines")] == ["standup"]


def test_every_command_works_with_remote(cli, create, served, model_server, config, monkeypatch):
    monkeypatch.setenv("WAKEFUL_URL", served.url)
    monkeypatch.setenv("WAKEFUL_TOKEN", served.token)
    (config / "config.toml").write_text(
        '[routines]\nmax_turns = 5\n[routines.mcp.notes]\ncommand = "notes"\n'
    )
    for flags, complaint in [
        (["--workdir", "."], "workdir"),
        (["--tools", "shell"], "no shell"),
        (["--tools", "mcp:notes"], "a program on this machine"),
    ]:
        assert complaint in create("job", "--remote", *flags, status=1).err

    def remote(*arguments, status=0):
        return cli("routine", *arguments, "--remote", status=status)

    create("job", "--remote", "--cron", "@yearly")
    assert cli("routine", "list", "--json").json == {"items": []}
    edited = remote("edit", "jo", "--timeout", "5m", "--json").json
    assert (edited["limits"]["timeout"], edited["limits"]["max_turns"], edited["cron"]) == (300, 5, "@yearly")
    model_server.queue("Done far away.")
    assert remote("run", "job").out == "Done far away.\n"
    assert "success" in remote("logs", "job").out and "Done far away." in remote("logs", "job", "--last").out
    remote("disable", "job")
    assert "inactive" in remote("list").out and "inactive" in remote("show", "job").out
    assert "--purge" in remote("delete", "job", status=1).err
    remote("delete", "job", "--purge")
    assert remote("list", "--json").json == {"items": []}


def test_the_notice_counts_each_remote_run_once(cli, create, served, model_server, at_terminal, monkeypatch):
    monkeypatch.setenv("WAKEFUL_URL", served.url)
    monkeypatch.setenv("WAKEFUL_TOKEN", served.token)
    monkeypatch.setattr(remote_notice, "WAIT_SECONDS", 60)
    monkeypatch.setattr(remote_notice, "PAUSE_SECONDS", 0)
    create("job", "--remote")
    model_server.queue("One.", Fault(400, "No such model."), "Two.", "Watched.")
    with closing(Client(served.url, served.token)) as client:
        for _ in range(3):
            list(client.events(client.call("POST", "/v1/routines/job/run")["id"]))
    at_terminal()
    assert cli("users", "me").err == (
        "Routine runs since last time: 1 failed (job --remote: failed); 2 succeeded (job --remote ×2). "
        "See `wakeful routine logs job --remote --last`.\n"
    )
    cli("routine", "run", "job", "--remote")
    assert cli("users", "me").err == ""


def test_a_deployment_that_does_not_answer_holds_up_one_command_and_fails_none(cli, at_terminal, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("WAKEFUL_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("WAKEFUL_TOKEN", "unused")
        monkeypatch.setattr(remote_notice, "WAIT_SECONDS", 0.01)
        at_terminal()
        assert "Routine runs" not in cli("routine", "list").err + cli("routine", "list").err
        silent.accept()[0].close()
        silent.settimeout(0.2)
        with pytest.raises(TimeoutError):
            silent.accept()
