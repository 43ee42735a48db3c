import json
import threading
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.observe.conftest import lines
from wakeful.errors import Invalid
from wakeful.observe import Record, Session
from wakeful.observe.saved import read_journal
from wakeful.ports.clock import iso
from wakeful.store import log
from wakeful.store.runs import Usage


@pytest.fixture
def mapped(built_in, tmp_path, clock):
    def read(provider, *records, encode=str.encode):
        path = tmp_path / "saved.jsonl"
        path.write_bytes(encode(lines(*records)))
        plugin = next(each for each in built_in if each.manifest.id == provider)
        events = [each.to_json() for each in read_journal(path, plugin, clock, threading.Event(), once=True)]
        assert "SECRET" not in json.dumps(events)
        shown = ("prompt", "tool", "reason", "outcome")
        briefs = [" ".join([e["type"], *(e[k] for k in shown if e.get(k))]) for e in events[1:-1]]
        return [brief for brief in briefs if brief != "agent.metadata"]

    return read


def test_claude_codes_turn_with_tools_a_question_and_a_subagent(mapped, claude):
    j = claude()
    thinking = j.record("assistant", [{"type": "thinking", "thinking": "SECRET"}], "end_turn")
    assert mapped(
        "claude-code",
        *(j.prompt("Fix it"), j.call("a", "Bash"), j.result("a", error=True)),
        *(j.call("b", "AskUserQuestion"), j.result("b")),
        *(j.call("c", "Agent"), j.prompt("SECRET", isSidechain=True), j.call("d", "Read", isSidechain=True)),
        *(thinking, j.result("c"), j.reply(), {"type": "system", "subtype": "turn_duration"}),
    ) == [
        "turn.started Fix it",
        "tool.started Bash",
        "tool.finished Bash failed",
        "tool.started AskUserQuestion",
        "wait.started AskUserQuestion question",
        "wait.finished question",
        "tool.finished AskUserQuestion success",
        "tool.started Agent",
        "subagent.started",
        "subagent.done success",
        "tool.finished Agent success",
        "agent.done success",
    ]


def test_a_reply_with_no_stop_reason_ends_its_turn_unless_more_follows(mapped, claude):
    j = claude()
    thinking = j.record("assistant", [{"type": "thinking", "thinking": "SECRET"}])
    assert mapped(
        "claude-code",
        *(j.prompt("One"), j.reply(None), j.call("a", "Bash"), j.result("a"), j.reply(None)),
        *(j.prompt("Two"), j.reply(None), {"type": "system", "subtype": "stop_hook_summary"}),
        *(j.prompt("Three"), j.reply(None), j.prompt("[Request interrupted by user]")),
        *(j.prompt("Four"), j.reply(None), thinking),
        *(j.prompt("Five"), j.reply("tool_use")),
        *(j.prompt("Six"), j.reply(None), {"type": "last-prompt"}),
    ) == [
        *("turn.started One", "tool.started Bash", "tool.finished Bash success", "agent.done success"),
        *("turn.started Two", "agent.done success", "turn.started Three", "agent.done interrupted"),
        *("turn.started Four", "turn.started Five", "turn.started Six", "agent.done success"),
    ]


def test_a_followed_journal_that_stays_quiet_after_such_a_reply_is_done_once(
    built_in, claude, clock, tmp_path
):
    j, path, start = claude(), tmp_path / "live.jsonl", clock.now()
    path.write_text(lines(j.prompt("Hi"), j.reply(None, timestamp=iso(start))))
    plugin = next(each for each in built_in if each.manifest.id == "claude-code")
    ticking = SimpleNamespace(wait=lambda _: clock.advance(10) or clock.now() > start + 90)
    events = read_journal(path, plugin, clock, ticking, once=False)
    [(live, waited)] = [(event, clock.now() - start) for event in events if event.type == "agent.done"]
    assert (waited, live.replayed) == (30, False)

    path.write_text(path.read_text() + lines(j.prompt("Again")))
    again = read_journal(path, plugin, clock, ticking, once=True)
    assert [event.id for event in again if event.type == "agent.done"] == [live.id]


def test_what_claude_code_files_under_the_users_name_is_no_prompt(mapped, claude):
    j = claude()
    assert mapped(
        "claude-code",
        j.prompt("SECRET", isMeta=True),
        j.prompt("SECRET", isCompactSummary=True),
        j.prompt("<bash-stdout>SECRET</bash-stdout>"),
        j.prompt("<command-name>/model</command-name>"),
        j.prompt(
            "<command-message>a</command-message><command-name>/a</command-name><command-args>b</command-args>"
        ),
        j.call("a", "Bash"),
        j.prompt([{"type": "text", "text": "[Request interrupted by user for tool use]"}]),
    ) == [
        "turn.started /a b",
        "tool.started Bash",
        "tool.finished Bash interrupted",
        "agent.done interrupted",
    ]


def test_a_background_subagent_outlives_its_turn(mapped, claude):
    j = claude()
    ended = "<task-notification><tool-use-id>a</tool-use-id><status>completed</status>SECRET"
    launched = j.result("a", toolUseResult={"status": "async_launched"})
    events = mapped("claude-code", j.prompt("Go"), j.call("a", "Agent"), launched, j.reply(), j.prompt(ended))
    assert events[-3:] == ["agent.done success", "subagent.done success", "turn.started"]


def test_a_prompt_is_cut_at_4000_characters(mapped, claude):
    assert mapped("claude-code", claude().prompt("語" * 5000)) == ["turn.started " + "語" * 4000]


@pytest.mark.parametrize("order", [1, -1])
def test_codex_has_one_turn_whichever_of_its_opening_records_comes_first(mapped, codex, order):
    j = codex()
    assert mapped(
        "codex",
        j.header(),
        *[j.event("task_started", turn_id="t"), j.prompt("List")][::order],
        j.item("message", role="user", content=[{"type": "input_text", "text": "SECRET"}]),
        j.item("function_call", call_id="a", name="request_user_input", arguments="SECRET"),
        j.item("function_call_output", call_id="a", output="SECRET"),
        j.event("sub_agent_activity", kind="started", agent_thread_id="s"),
        j.event("collab_waiting_end", agent_statuses=[{"thread_id": "s", "status": {"errored": "SECRET"}}]),
        j.event("task_complete", last_agent_message="SECRET"),
    ) == [
        "turn.started List",
        "tool.started request_user_input",
        "wait.started request_user_input question",
        "wait.finished question",
        "tool.finished request_user_input",
        "subagent.started",
        "subagent.done failed",
        "agent.done success",
    ]


def test_codexs_paginated_history_and_a_turn_with_no_prompt(mapped, codex):
    j, started = codex(), codex().event("task_started", turn_id="t")
    said = j.event(
        "item_completed", item={"type": "UserMessage", "content": [{"type": "text", "text": "Hi"}]}
    )
    failed = j.event("task_complete", error={"message": "SECRET"})
    assert mapped("codex", j.header(), started, said, j.event("turn_aborted"), started, failed) == [
        "turn.started Hi",
        "agent.done interrupted",
        "turn.started",
        "agent.done failed",
    ]


def test_wakefuls_journal_is_read_as_the_engine_writes_it(mapped):
    call, arguments = {"call_id": "a", "tool": "bash"}, {"script": "SECRET"}
    events = [
        log.RunStarted.model_construct(conversation_id="c", model="m", text="Tidy up"),
        log.ApprovalRequested(**call, approval_id="p", arguments=arguments, lapses_at=0),
        log.ApprovalDecided(**call, approval_id="p", approved=True, reason=None),
        log.ToolStarted(**call, arguments=arguments, effect="none"),
        log.ToolFinished(**call, result="SECRET", outcome="done"),
        log.RunFinished.model_construct(status="timeout", reply="SECRET", usage=Usage()),
    ]
    entries = [log.Entry.model_construct(run_id="r", seq=n, at=1e9, event=e) for n, e in enumerate(events)]
    assert mapped("wakeful", *(entry.public() for entry in entries)) == [
        "turn.started Tidy up",
        "wait.started bash approval",
        "wait.finished approval",
        "tool.started bash",
        "tool.finished bash success",
        "agent.done failed",
    ]


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.rstrip().encode(),
    ],
)
def test_a_copy_saved_by_another_program_reads_the_same(mapped, claude, encode):
    j = claude()
    assert mapped("claude-code", j.prompt("Hi"), j.reply(), encode=encode) == [
        "turn.started Hi",
        "agent.done success",
    ]


def test_another_clis_journal_is_refused(mapped, claude):
    with pytest.raises(Invalid, match="no record that Codex writes"):
        mapped("codex", claude().prompt("Hi"))


KEYS = st.sampled_from(["type", "message", "content", "payload", "item", "id", "name", "text", "timestamp"])
WORDS = st.sampled_from(
    ["user", "assistant", "tool_use", "event_msg", "response_item", "function_call", "0001"]
)
VALUES = st.recursive(
    WORDS | st.none() | st.integers(),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
@given(kind=WORDS, fields=st.dictionaries(KEYS, VALUES))
def test_fields_of_any_shape_give_only_text(built_in, kind, fields):
    published = []
    for plugin in built_in:
        plugin.provider.identify(record := Record({**fields, "type": kind}))
        plugin.provider.map_record(
            record, Session("1", lambda _, details: published.extend(details.values()))
        )
    assert all(value is None or isinstance(value, str) for value in published)
