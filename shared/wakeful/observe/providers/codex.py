"""Codex. It holds its journal open, beside those of its subagents."""

import re

from wakeful.observe import (
    Folder,
    Identity,
    Manifest,
    MappingVersion,
    Outcome,
    Plugin,
    Process,
    Record,
    Session,
    Terminal,
)

JOURNALS = Folder(path="~/.codex/sessions", extension=".jsonl", moved_by="CODEX_HOME")

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_RESULTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_HOSTED_CALLS = ("web_search_call", "image_generation_call")  # One record, once the call is over.


class Codex:
    def matches_foreground(self, process: Process) -> bool:
        return process.arguments[:1] not in (("login",), ("mcp",), ("mcp-server",), ("app-server",))

    def observe(self, terminal: Terminal) -> Outcome:
        files, process = terminal.files, terminal.process
        proof = terminal.held_open(JOURNALS)
        if not proof and "resume" in process.arguments:
            for session_id in filter(_UUID.fullmatch, process.arguments):
                proof = terminal.named_in_arguments(files.find(JOURNALS, f"*/*/*/*{session_id}.jsonl"))
        # No proof by timing: a Codex with no open journal has none yet, and would get another CLI's.
        return terminal.bind(proof)

    def identify(self, record: Record) -> Identity | None:
        meta = record.child("payload")
        if record.text("type") != "session_meta" or not meta.text("id"):
            return None
        return Identity(
            meta.text("id"),
            meta.text("cli_version") or None,
            meta.text("cwd"),
            meta.instant("timestamp") or record.instant("timestamp"),
            subagent="subagent" in meta.child("source").fields,
        )

    def map_record(self, record: Record, session: Session) -> None:
        payload = record.child("payload")
        match record.text("type"):
            case "session_meta":
                session.metadata(branch=payload.child("git").text("branch"))
            case "turn_context":
                session.metadata(model=payload.text("model"))
            case "response_item":
                _response_item(payload, session)
            case "event_msg":
                _event(payload, session)


def _event(event: Record, session: Session) -> None:
    item = event.child("item")
    match event.text("type"):
        # The prompt comes in a record of its own, before or after this one, or not at all.
        case "task_started" | "turn_started" if not session.in_turn:
            session.notes["unannounced turn"] = event.text("turn_id")
        case "user_message":
            session.turn_started(session.notes.pop("unannounced turn", ""), event.text("message"))
        case "item_completed" if item.text("type") == "UserMessage":
            session.notes.pop("unannounced turn", None)
            prompt = "\n".join(filter(None, (part.text("text") for part in item.children("content"))))
            session.turn_started(event.text("turn_id"), prompt)
        case "task_complete" | "turn_complete":
            _announce_turn(session)
            session.agent_done("failed" if event.fields.get("error") else "success")
        case "turn_aborted":
            _announce_turn(session)
            session.agent_done("interrupted")
        case "sub_agent_activity":
            _subagent_activity(event, session)
        case "item_completed" if item.text("type") == "SubAgentActivity":
            _subagent_activity(item, session)
        case "collab_agent_spawn_end":
            session.subagent_started(event.text("new_thread_id"))
        case "collab_close_end":
            session.subagent_done(event.text("receiver_thread_id"))
        case "collab_waiting_end":
            for agent in event.children("agent_statuses"):
                status = agent.child("status").fields
                if "completed" in status or "errored" in status:
                    session.subagent_done(
                        agent.text("thread_id"), "failed" if "errored" in status else "success"
                    )


def _response_item(item: Record, session: Session) -> None:
    kind, call_id = item.text("type"), item.text("call_id") or item.text("id")
    if kind == "reasoning":
        _announce_turn(session)
    elif kind in _CALLS or kind in _HOSTED_CALLS:
        _announce_turn(session)
        tool = item.text("name") or kind.removesuffix("_call")
        session.tool_started(call_id or kind, tool)
        if kind in _HOSTED_CALLS:
            session.tool_finished(call_id or kind)
        elif tool == "request_user_input":
            session.wait_started(call_id, "question", tool)
        elif tool == "request_permissions":
            session.wait_started(call_id, "approval", tool)
    elif kind in _RESULTS:
        session.wait_finished(call_id)
        session.tool_finished(call_id)


def _announce_turn(session: Session) -> None:
    if "unannounced turn" in session.notes:
        session.turn_started(session.notes.pop("unannounced turn"))


def _subagent_activity(activity: Record, session: Session) -> None:
    subagent = activity.text("agent_thread_id")
    match activity.text("kind"):
        case "started":
            session.subagent_started(subagent)
        case "completed":
            session.subagent_done(subagent)
        case "interrupted":
            session.subagent_done(subagent, "interrupted")


plugin = Plugin(
    Manifest(
        id="codex",
        display_name="Codex",
        api=">=1,<2",
        permissions=("agent-observation",),
        executables=("codex",),
        required_capabilities=("process-observation", "filesystem-observation", "agent-journal"),
        folders=(JOURNALS,),
        mappings=(MappingVersion(version="1", provider_versions="<2"),),
    ),
    Codex(),
)
