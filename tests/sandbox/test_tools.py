"""The three tools as an agent meets them, through the engine."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.model_server import calls
from tests.support.sandbox import run
from wakeful.runs.chat import say
from wakeful.store.trees import Tree
from wakeful.tools.code import GRANTS, LIMITS, code_tool


@pytest.fixture
def agent(world, model_server, sandbox):
    world.tools += [code_tool(grant, sandbox, replace(LIMITS, files=5)) for grant in GRANTS]
    install = world.install(files={"data/n.txt": "41"})

    def turn(*replies, to=install, **options):
        model_server.queue(*replies, "Done.")
        agent.run = world.chat(to, **options)
        assert agent.run.status == "success", agent.run.error
        return model_server.requests[-1].results

    agent = SimpleNamespace(world=world, install=install, turn=turn, files=lambda: world.workspace(install))
    return agent


def test_a_granted_agent_writes_with_bash_and_reads_with_python_in_its_next_run(world, model_server):
    install = world.install(tools=[{"id": "service:@terminus/bash"}, {"id": "service:@terminus/python"}])
    model_server.queue(calls("bash", script="echo hello > a"), "Done.")
    model_server.queue(calls("python", code="print(open('a').read().upper())"), "Done.")
    world.chat(install)
    world.chat(install)
    asked = model_server.requests[-1]
    assert "HELLO" in asked.results[0] and "javascript" not in asked.tools
    world.platform.sandbox.close()


def test_all_tools_share_the_workspace_tmp_and_the_package(agent):
    results = agent.turn(
        calls("write_file", path="a", content="1"),
        calls("bash", script="cat a /agent/data/n.txt > /tmp/b; rm a"),
        calls("javascript", code="fs.writeFileSync('c', `${+fs.readFileSync('/tmp/b', 'utf8') + 1}`)"),
        calls("python", code="out = open('d', 'w'); out.write(open('c').read() + '!')"),
        calls("read_file", path="d"),
    )
    assert "142!" in results[-1]
    assert agent.files() == {"c": b"142", "d": b"142!"}


def test_another_install_sees_none_of_it(agent, world):
    agent.turn(calls("bash", script="echo mine | tee secret /tmp/secret"))
    (result,) = agent.turn(calls("bash", script="find /workspace /tmp -type f | wc -l"), to=world.install())
    assert "\n0\n" in result


def test_empty_folders_and_runnable_scripts_last_between_calls(agent):
    agent.turn(calls("bash", script="mkdir -p out/a gone; printf '#!/usr/bin/env python3\\nprint(6*7)' > go"))
    (result,) = agent.turn(calls("bash", script="ls -A out/a gone; ./go > out/a/n && rmdir gone"))
    assert "empty-folder" not in result
    assert agent.files() == {"go": b"#!/usr/bin/env python3\nprint(6*7)", "out/a/n": b"42\n"}


def test_a_file_and_a_folder_can_swap_places(agent):
    agent.turn(calls("bash", script="echo 1 > a; mkdir b; echo 2 > b/c"))
    agent.turn(calls("bash", script="mv a x; mv b a; mv x b"))
    assert agent.files() == {"a/c": b"2\n", "b": b"1\n"}


def test_a_link_inside_the_workspace_is_kept_as_a_copy(agent):
    agent.turn(calls("bash", script="echo 1 > a; ln -s a b; ln -s nothing c"))
    assert agent.files() == {"a": b"1\n", "b": b"1\n"}


def test_files_keep_the_time_of_their_last_change(agent, clock):
    written_at = int(clock.now())
    agent.turn(calls("bash", script="echo 1 > a"))
    clock.advance(3600)
    agent.turn(calls("bash", script="cat a"))
    assert str(written_at) in agent.turn(calls("bash", script="stat -c %Y a"))[0]


def test_only_what_changed_is_stored_again(sandbox):
    outcome = run(sandbox, "bash", "touch a; echo -n 2 > b; echo -n 9 > c; rm d", dict.fromkeys("abcd", "2"))
    assert (outcome.written, outcome.deleted) == ({"/workspace/c": b"9"}, ["/workspace/d"])


def test_two_runs_that_write_different_files_keep_both(agent, world, model_server, sandbox):
    agent.turn(calls("bash", script="mkdir out"))

    def overtaken(code_request, stopped):
        if code_request.code == "echo 1 > out/first":
            agent.turn(calls("bash", script="echo 2 > out/second"))
            model_server.queue("Done.")
        return sandbox.run(code_request, stopped)

    world.tools[:] = [code_tool("service:@terminus/bash", SimpleNamespace(run=overtaken))]
    model_server.queue(calls("bash", script="echo 1 > out/first"))
    say(world.store, agent.install, "Write.")
    world.drain()
    assert agent.files() == {"out/first": b"1\n", "out/second": b"2\n"}


def test_a_call_fetches_no_blob_of_a_file_that_it_leaves_alone(agent, world, monkeypatch):
    agent.turn(calls("bash", script="echo 1 > a; echo 2 > b"))
    files, fetched, get = world.store.get(Tree.at(agent.install.id)).files, [], world.store.blobs.get
    monkeypatch.setattr(world.store.blobs, "get", lambda key, *cap: fetched.append(key) or get(key, *cap))
    assert "2" in agent.turn(calls("bash", script="ls -l . /agent; cat b"))[0]
    assert [key for key in fetched if key.startswith(("files/", "packages/"))] == [files["/workspace/b"].blob]


@pytest.mark.parametrize(
    ("script", "room", "told"),
    [
        ("cat a", 100, "old"),
        ("cat a > b", 1, "Run the program again"),
        ("rm a", 100, "Another run changed /workspace/a"),
    ],
)
def test_a_file_that_another_run_replaces_during_the_call_is_not_lost(
    agent, world, model_server, sandbox, monkeypatch, script, room, told
):
    monkeypatch.setattr("wakeful.store.versions.MAX_BYTES", room)
    agent.turn(calls("write_file", path="a", content="old"))

    def overtaken(request, stopped):
        agent.turn(calls("write_file", path="a", content="new"))
        model_server.queue("Done.")
        return sandbox.run(request, stopped)

    world.tools[:] = [code_tool("service:@terminus/bash", SimpleNamespace(run=overtaken))]
    model_server.queue(calls("bash", script=script))
    world.chat(agent.install)
    assert told in model_server.requests[-1].results[0] and agent.files() == {"a": b"new"}


def test_a_write_is_refused_if_another_run_changed_the_file_since_a_program_read_it(agent, model_server):
    def after_another_run(_):
        agent.turn(calls("write_file", path="a", content="new"))
        model_server.queue("Done.")
        return calls("write_file", path="a", content="stale")

    agent.turn(calls("write_file", path="a", content="old"))
    model_server.queue(calls("bash", script="cat a"), after_another_run)
    agent.world.chat(agent.install)
    assert "Another run changed" in model_server.requests[-1].results[-1] and agent.files() == {"a": b"new"}


def test_a_failed_program_keeps_what_it_wrote_and_says_how_it_ended(agent):
    (result,) = agent.turn(calls("bash", script="echo 1 | tee a; echo oops >&2; exit 3"))
    assert "[exit status 3]\n1\n[stderr]\noops" in result
    assert agent.files() == {"a": b"1\n"}


@pytest.mark.parametrize(
    ("script", "told"),
    [
        ("touch 1 2 3 4 5 6", "may each hold 5 files"),
        ("python3 -c 'bytearray(10**9)'", "memory limit of 256 MB"),
        ("seq 9999999", "output limit of 1 MB"),
        ("f() { f; }; f", "function depth"),
        (r"""touch ok; python3 -c 'open("bad\tname", "w")'""", "control character"),
    ],
)
def test_a_broken_limit_is_explained_and_leaves_the_workspace_whole(agent, script, told):
    agent.turn(calls("write_file", path="old", content="kept"))
    (result,) = agent.turn(calls("bash", script=f"rm old; {script}"))
    assert told in result and "No file was changed" in result
    assert agent.files() == {"old": b"kept"}


def test_a_deny_rule_sees_each_command_of_a_script(agent, world):
    world.tools.clear()
    guarded = world.install(tools=[{"id": "service:@terminus/bash"}], policy={"deny": ['bash("rm *")']})
    agent.turn(calls("bash", script="touch a"), calls("bash", script="true && rm a"), to=guarded)
    assert len(world.events(agent.run, "tool.denied")) == 1
    assert world.workspace(guarded) == {"a": b""}
    world.platform.sandbox.close()


def test_code_in_a_dry_run_sees_its_own_changes_and_the_workspace_keeps_none(agent):
    agent.turn(calls("bash", script="echo one > log; echo old > gone"))
    change, look = calls("bash", script="echo two >> log; rm gone"), calls("bash", script="ls; cat log")
    assert "\nlog\none\ntwo\n" in agent.turn(change, look, dry_run=True)[-1]
    assert agent.files() == {"log": b"one\n", "gone": b"old\n"}
