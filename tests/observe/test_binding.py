import os
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.programs import require
from wakeful.observe import NotBound, Unavailable


def prompts(events):
    return {event["pid"]: event["prompt"] for event in events if event["type"] == "turn.started"}


def test_an_open_handle_tells_two_clis_in_one_folder_apart(cli, codex, look):
    first, second, a, b = cli("codex"), cli("codex"), codex(), codex()
    second.write(b.path, b.header(), b.prompt("second"), hold=True)
    first.write(a.path, a.header(), a.prompt("first"), hold=True)
    events, _ = look(first, second)
    assert prompts(events) == {first.pid: "first", second.pid: "second"}
    assert events[0]["proof"] == "open-handle"
    assert events[0]["terminal"].startswith("/dev/")


def test_a_subagents_journal_and_one_that_is_only_read_are_not_the_terminals(cli, codex, look):
    running, own, child, other = cli("codex"), codex(), codex(), codex()
    running.write(own.path, own.header(), own.prompt("own"), hold=True)
    running.write(child.path, child.header(source={"subagent": "review"}), child.prompt("child"), hold=True)
    running.write(other.path, other.header(), other.prompt("other"))
    running.write(other.path, hold=True, mode="r")
    assert prompts(look(running)[0]) == {running.pid: "own"}


def test_arguments_bind_a_resumed_session(cli, claude, codex, look):
    a, b, c = claude(), claude(), codex()
    clis = [
        cli("claude", "--resume", a.id),
        cli("claude", f"--session-id={b.id}"),
        cli("codex", "resume", c.id),
    ]
    clis[0].write(a.path, a.prompt("a"))
    clis[1].write(b.path, b.prompt("b"))
    clis[2].write(c.path, c.header(), c.prompt("c"))
    assert prompts(look(*clis)[0]) == {each.pid: text for each, text in zip(clis, "abc", strict=True)}


def test_a_fork_is_not_bound_to_the_session_that_it_was_forked_from(cli, claude, look):
    old, new = claude(), claude()
    earlier = old.prompt("old", timestamp="2020-01-01T00:00:00Z")
    running = cli("claude", "--resume", old.id, "--fork-session")
    running.write(old.path, earlier)
    running.write(new.path, new.prompt("new"))
    assert prompts(look(running)[0]) == {running.pid: "new"}


def test_folder_and_start_time_bind_clis_that_began_one_after_the_other(cli, claude, look):
    first, a, b = cli("claude"), claude(), claude()
    first.write(a.path, a.prompt("first"))
    cli("sibling")  # Start times are in hundredths of a second, so let one go by.
    second = cli("claude")
    second.write(b.path, b.prompt("second"))
    assert prompts(look(first, second)[0]) == {first.pid: "first", second.pid: "second"}


@pytest.mark.parametrize("journals", [1, 2])
def test_a_journal_that_either_of_two_clis_could_have_begun_is_bound_to_neither(cli, claude, look, journals):
    clis = [cli("claude"), cli("claude")]
    for running in clis[:journals]:
        journal = claude()
        running.write(journal.path, journal.prompt("whose?"))
    assert look(*clis) == ([], [NotBound(), NotBound()])


def test_an_idle_cli_is_not_given_the_journal_of_one_that_was_not_named(cli, claude, look):
    unnamed, named, journal = cli("claude"), cli("claude"), claude()
    unnamed.write(journal.path, journal.prompt("not yours"))
    assert look(named) == ([], [NotBound()])


@pytest.mark.parametrize("named_starts_first", [True, False])
def test_a_busy_cli_is_not_given_the_journal_of_an_unnamed_one_that_started_with_it(
    cli, claude, look, tmp_path, named_starts_first
):
    clis, journal = [cli("claude"), cli("claude")], claude()
    named, unnamed = clis if named_starts_first else reversed(clis)
    named.write(tmp_path / "log", "x" * 10_000)
    unnamed.write(journal.path, journal.prompt("not yours"))
    assert look(named) == ([], [NotBound()])


def test_a_busy_cli_is_not_given_a_journal_that_an_unnamed_one_began_later(cli, claude, look, tmp_path):
    unnamed, named, journal = cli("claude"), cli("claude"), claude()
    named.write(tmp_path / "log", "x" * 10_000)
    later = (datetime.now(UTC) + timedelta(seconds=15)).isoformat()
    unnamed.write(journal.path, journal.prompt("not yours", timestamp=later))
    assert look(named) == ([], [NotBound()])


def test_a_codex_with_no_journal_yet_is_not_given_anothers(cli, codex, look, tmp_path):
    unnamed, named, journal = cli("codex"), cli("codex"), codex()
    named.write(tmp_path / "log", "x" * 10_000)
    unnamed.write(journal.path, journal.header(), journal.prompt("not yours"), hold=True)
    assert look(named) == ([], [NotBound()])


def test_a_cli_in_the_background_is_a_rival_too(in_pty, program, claude, look, tmp_path):
    shell, journal = in_pty(require("bash"), "--norc", "-i"), claude()
    command = f"{sys.executable} -S {program('claude')}"
    shell.type(f"{command}\n")
    shell.expect("ready")
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.type(f"{command}\n")
    shell.expect("ready")
    shell.write(journal.path, journal.prompt("whose?"))
    assert look(shell) == ([], [NotBound()])


@pytest.mark.parametrize("change", [{"timestamp": "2020-01-01T00:00:00Z"}, {"cwd": "/elsewhere"}])
def test_a_journal_from_another_time_or_folder_is_not_bound(cli, claude, look, change):
    running, journal = cli("claude"), claude()
    running.write(journal.path, journal.prompt("hello", **change))
    assert look(running) == ([], [NotBound()])


def test_the_pid_file_follows_a_change_of_session_and_shows_a_permission_prompt(cli, claude, watch, home):
    running, a, b = cli("claude"), claude(), claude()
    status = home / f".claude/sessions/{running.pid}.json"
    running.write(status, {"sessionId": a.id}, mode="w")
    running.write(a.path, a.prompt("one"), a.call("c1", "Bash"))
    watching = watch(running)
    assert watching.until("session.started")["proof"] == "pid-file"

    running.write(
        status, {"sessionId": a.id, "status": "waiting", "waitingFor": "permission prompt"}, mode="w"
    )
    watching.until("wait.started", reason="approval", tool="Bash", replayed=False)
    running.write(status, {"sessionId": a.id, "status": "busy"}, mode="w")
    watching.until("wait.finished")

    running.write(b.path, b.prompt("two"))
    running.write(status, {"sessionId": b.id}, mode="w")
    watching.until("session.stopped", session_id=a.id, reason="replaced")
    watching.until("turn.started", session_id=b.id, prompt="two")


@pytest.mark.parametrize(
    ("status", "age", "is_done"), [("idle", 3, True), ("busy", 600, False), ("", 3, False), ("", 31, True)]
)
def test_the_clis_status_says_whether_a_reply_with_no_stop_reason_was_its_last(
    cli, claude, look, home, status, age, is_done
):
    running, journal = cli("claude"), claude()
    running.write(home / f".claude/sessions/{running.pid}.json", {"sessionId": journal.id, "status": status})
    replied = (datetime.now(UTC) - timedelta(seconds=age)).isoformat()
    running.write(journal.path, journal.prompt("hello"), journal.reply(None, timestamp=replied))
    assert ("agent.done" in [event["type"] for event in look(running)[0]]) == is_done


def test_a_pid_file_left_by_an_earlier_process_proves_nothing(cli, claude, look, home):
    running, journal = cli("claude"), claude()
    status = home / f".claude/sessions/{running.pid}.json"
    running.write(journal.path, journal.prompt("old", timestamp="2020-01-01T00:00:00Z"))
    running.write(status, {"sessionId": journal.id})
    os.utime(status, (0, 0))
    assert look(running) == ([], [NotBound()])


def test_a_turn_that_an_earlier_process_abandoned_is_not_shown_as_work(cli, claude, look):
    journal = claude()
    running = cli("claude", "-r", journal.id)
    running.write(journal.path, journal.prompt("old"))
    os.utime(journal.path, (0, 0))
    done = look(running)[0][-2]
    assert (done["type"], done["outcome"], done["replayed"]) == ("agent.done", "interrupted", True)


def test_the_clis_own_variable_moves_its_folder(cli, codex, look, tmp_path):
    running, journal = cli("codex", env={"CODEX_HOME": str(tmp_path / "moved")}), codex()
    running.write(tmp_path / "moved/sessions/a.jsonl", journal.header(), journal.prompt("moved"), hold=True)
    assert prompts(look(running)[0]) == {running.pid: "moved"}


def test_only_the_foreground_of_a_terminal_is_observed(in_pty, program, codex, look):
    shell, journal = in_pty(require("bash"), "--norc", "-i"), codex()
    shell.type(f"{sys.executable} -S {program('codex')}\n")
    shell.expect("ready")
    shell.write(journal.path, journal.header(), journal.prompt("hello"), hold=True)
    assert list(prompts(look(shell)[0]).values()) == ["hello"]

    shell.type("\x1a")
    shell.expect("Stopped")
    assert look(shell) == ([], [])
    shell.type("kill -9 %1; echo ki''lled\n")
    shell.expect("killed")


def test_a_launcher_is_not_taken_for_a_second_cli(in_pty, program, codex, look, tmp_path):
    launcher, journal = tmp_path / "bin/codex", codex()
    launcher.parent.mkdir()
    launcher.write_text(f"{sys.executable} -S {program('codex')}; exit")
    running = in_pty(require("sh"), launcher)
    running.expect("ready")
    running.write(journal.path, journal.header(), journal.prompt("hello"), hold=True)
    events, outcomes = look(running)
    assert (list(prompts(events).values()), outcomes) == (["hello"], [])


def test_a_cli_that_starts_itself_as_a_tool_is_still_observed(in_pty, program, claude, look, tmp_path):
    parent, journal = tmp_path / "bin/claude", claude()
    parent.parent.mkdir()
    parent.write_text(f"{sys.executable} -S {program('claude')} mcp serve; exit")
    running = in_pty(require("sh"), parent, "--session-id", journal.id)
    running.expect("ready")
    running.write(journal.path, journal.prompt("hello"))
    assert prompts(look(running)[0]) == {running.pid: "hello"}


def test_wakefuls_own_journal_is_found_in_any_agents_folder(cli, look, tmp_path):
    dev, serve = cli("wakeful", "dev", "../mail"), cli("wakeful", "serve")
    started = {"type": "run.started", "run_id": "r1", "conversation_id": "c1", "text": "hello"}
    dev.write(tmp_path / "mail/.terminus/dev/agent/journal.jsonl", started, hold=True)
    events, outcomes = look(dev, serve)
    assert (prompts(events), outcomes) == ({dev.pid: "hello"}, [])


def test_an_unknown_version_and_a_garbled_journal_are_unavailable_with_a_reason(cli, codex, look):
    future, garbled, a, b = cli("codex"), cli("codex"), codex(), codex()
    future.write(a.path, a.header(cli_version="7.0.0-alpha.1"), hold=True)
    garbled.write(b.path, "not json\n", hold=True)
    assert look(future)[1] == [Unavailable("unsupported-provider-version", "version 7.0.0-alpha.1")]
    assert look(garbled)[1] == [Unavailable("malformed-observation")]
