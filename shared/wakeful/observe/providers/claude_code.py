"""Claude Code. It closes its journal after each write, but names the session in a file for its pid."""

import re
from itertools import pairwise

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
from wakeful.observe.session import Ending, WaitReason

JOURNALS = Folder(path="~/.claude/projects", extension=".jsonl", moved_by="CLAUDE_CONFIG_DIR")
PID_FILES = Folder(path="~/.claude/sessions", extension=".json", moved_by="CLAUDE_CONFIG_DIR")

_SESSION_ID = re.compile(r"[\w-]{1,100}")
_WAITS: dict[str, WaitReason] = {"AskUserQuestion": "question", "ExitPlanMode": "approval"}
_BUSY = {"busy": True, "waiting": True, "idle": False}  # By the status in the pid file.
_AFTER_A_TURN = ("turn_duration", "stop_hook_summary")
_SUBAGENT_TOOLS = ("Agent", "Task")
# The CLI records these as user messages, but they hold a command's output and start no turn.
_NOT_A_PROMPT = ("<command-name>", "<local-command-", "<bash-", "<system-reminder>", "<user-memory-input>")


class ClaudeCode:
    def matches_foreground(self, process: Process) -> bool:
        return process.arguments[:1] not in (("mcp",), ("update",), ("doctor",))

    def observe(self, terminal: Terminal) -> Outcome:
        files, process = terminal.files, terminal.process
        proof, waiting, busy = terminal.held_open(JOURNALS), None, None
        pid_files = list(filter(terminal.written_since_start, files.find(PID_FILES, f"{process.pid}.json")))
        if pid_files and (status := files.read_json(pid_files[0])):
            waiting, busy = _waiting(status), _BUSY.get(status.text("status"))
            if _SESSION_ID.fullmatch(session_id := status.text("sessionId")):
                journals = files.find(JOURNALS, f"*/{session_id}.jsonl")
                proof = proof or terminal.named_in_pid_file(pid_files[0], journals)
        # Arguments and timing show only the first session, which a later /clear replaces.
        if not proof and not pid_files:
            if named := _session_argument(process):
                proof = terminal.named_in_arguments(files.find(JOURNALS, f"*/{named}.jsonl"))
            else:
                project = re.sub(r"[^A-Za-z0-9]", "-", process.cwd or "")[:200]
                proof = terminal.begun_at_start(files.find(JOURNALS, f"{project}*/*.jsonl"))
        return terminal.bind(proof, waiting=waiting, busy=busy)

    def identify(self, record: Record) -> Identity | None:
        if not (record.text("sessionId") and record.text("cwd")):
            return None
        return Identity(
            record.text("sessionId"),
            record.text("version") or None,
            record.text("cwd"),
            record.instant("timestamp"),
            subagent=bool(record.text("agentId")),
        )

    def map_record(self, record: Record, session: Session) -> None:
        if record.flag("isSidechain") and record.child("origin").text("kind") != "human":
            return  # A message inside a subagent's conversation.
        match record.text("type"):
            case "user":
                _user(record, session)
            case "assistant":
                _assistant(record, session)
            case "system" if record.text("subtype") in _AFTER_A_TURN and session.in_turn:
                session.agent_done()
            case "attachment":
                _background_task_ended(record.child("attachment").text("prompt"), session)
            case "custom-title":
                session.notes["titled"] = "by the user"
                session.metadata(title=record.text("customTitle"))
            case "ai-title" if "titled" not in session.notes:
                session.metadata(title=record.text("aiTitle"))


def _session_argument(process: Process) -> str | None:
    words = [part for word in process.arguments for part in word.split("=", 1)]
    # A fork reads the session that it names, and writes another.
    options = ["--session-id"] if "--fork-session" in words else ["--session-id", "--resume", "-r"]
    values = dict(pairwise(words))
    named = (values.get(option, "") for option in options)
    return next((value for value in named if _SESSION_ID.fullmatch(value) and value[0] != "-"), None)


def _waiting(status: Record) -> WaitReason | None:
    if status.text("status") != "waiting":
        return None
    return "approval" if "permission" in status.text("waitingFor") else "question"


def _user(record: Record, session: Session) -> None:
    message = record.child("message")
    blocks = message.children("content")
    results = [block for block in blocks if block.text("type") == "tool_result"]
    for result in results:
        call_id = result.text("tool_use_id")
        outcome: Ending = "failed" if result.flag("is_error") else "success"
        session.wait_finished(call_id)
        if record.child("toolUseResult").text("status") != "async_launched":
            session.subagent_done(call_id, outcome)
        session.tool_finished(call_id, outcome)

    parts = [message.text("content"), *(each.text("text") for each in blocks if each.text("type") == "text")]
    text = "\n".join(part for part in parts if part and not part.lstrip().startswith(_NOT_A_PROMPT))
    turn_id = record.text("promptId") or record.text("uuid")
    if text.startswith("[Request interrupted by user"):
        session.agent_done("interrupted")
    elif _background_task_ended(text, session):
        session.turn_started(turn_id)
    elif results or record.flag("isMeta") or record.flag("isCompactSummary"):
        return
    elif text.startswith("<command-message>"):
        session.turn_started(turn_id, f"{_tag('command-name', text)} {_tag('command-args', text)}".strip())
    elif text or any(block.text("type") == "image" for block in blocks):
        session.turn_started(turn_id, text)


def _assistant(record: Record, session: Session) -> None:
    message = record.child("message")
    if message.text("model") != "<synthetic>":
        session.metadata(model=message.text("model"), branch=record.text("gitBranch"))
    kinds = set()
    for block in message.children("content"):
        kinds.add(block.text("type"))
        if block.text("type") == "tool_use":
            call_id, tool = block.text("id"), block.text("name")
            session.tool_started(call_id, tool)
            if tool in _WAITS:
                session.wait_started(call_id, _WAITS[tool], tool)
            elif tool in _SUBAGENT_TOOLS:
                session.subagent_started(call_id)
    reason, is_text = message.text("stop_reason"), kinds - {"thinking"} == {"text"}
    if record.flag("isApiErrorMessage") or reason == "refusal":
        session.agent_done("failed")
    # Each block of a reply is a separate record, and the thinking block also carries the stop reason.
    elif reason in ("end_turn", "stop_sequence") and is_text:
        session.agent_done()
    else:  # Many versions write each block before the stop reason is known, and leave it null.
        session.agent_replied(may_be_done=is_text and reason not in ("tool_use", "pause_turn"))


def _background_task_ended(text: str, session: Session) -> bool:
    if not text.lstrip().startswith("<task-notification>"):
        return False
    outcomes: dict[str, Ending] = {"completed": "success", "failed": "failed"}
    session.subagent_done(_tag("tool-use-id", text), outcomes.get(_tag("status", text), "interrupted"))
    return True


def _tag(name: str, text: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()


plugin = Plugin(
    Manifest(
        id="claude-code",
        display_name="Claude Code",
        api=">=1,<2",
        permissions=("agent-observation",),
        executables=("claude",),
        required_capabilities=("filesystem-observation", "agent-journal"),
        folders=(JOURNALS, PID_FILES),
        mappings=(MappingVersion(version="1", provider_versions=">=1,<3"),),
    ),
    ClaudeCode(),
)
