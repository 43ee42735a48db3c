"""A real run as a test: what woke it, what it found, what its tools answered, and what it did."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from wakeful.documents.feeds import FeedEntry, as_json_feed
from wakeful.engine.answers import is_silent
from wakeful.engine.files import WORKSPACE, absolute, is_under
from wakeful.errors import NotFound, Refused
from wakeful.manifest.tools.grants import ASK_USER, SKILL_FUNCTIONS, WORKSPACE_FUNCTIONS
from wakeful.manifest.trigger_kinds import DEFINITIONS
from wakeful.ports.blobs import BlobMissing
from wakeful.ports.clock import iso
from wakeful.store import log
from wakeful.store.installs import Install
from wakeful.store.programs import PROGRAMS
from wakeful.store.routines import SavedRoutine
from wakeful.store.runs import REMINDER, Run, RunMark
from wakeful.store.store import Store
from wakeful.store.trees import StoredFile, Tree
from wakeful.store.triggers import InstalledTrigger
from wakeful.store.users import User
from wakeful.triggers.briefing import REPLIES
from wakeful.triggers.deliveries.bundles import Bundle, Delivered, bundle_of, deliveries_of
from wakeful.triggers.edits import Edit
from wakeful.triggers.kind import KINDS
from wakeful.triggers.watch.changes import AFTER, BEFORE
from wakeful.triggers.watch.numbers import number_at

FILE_BUDGET = 500_000  # Bytes of the workspace, and of each attachment.
RUNS_SEARCHED = 500  # For the last replies, since most wakes are silent.
# No two runs of a model word these alike, so a canned result does not depend on them.
_PROSE = re.compile("query|q|text|body|content|message|comment|prompt|task|title|subject|description|reason")
# A program in a sandbox reads the real clock, so a date or a time in an argument may differ in each replay.
_TIME_BOUND = re.compile("since|until|oldest|latest|before|after")
_DATE = re.compile(r"(?<!\d)(19|20)\d\d([-/])\d\d\2\d\d(T\d\d[\d:.]*(Z|[+-]\d\d:?\d\d)?)?(?!\d)")
_NUMBERED = re.compile(r"(.*_)?(id|number|page|offset)")
_READ_ON = re.compile(r"\n\[[\d,]+ of (at least )?[\d,]+ characters\. Read on with offset \d+\.\]\Z")

Pair = tuple[log.ToolStarted, log.ToolFinished]


def as_test(store: Store, run: Run) -> dict[str, Any]:
    events = [entry.event for entry in store.all(log.Entry.of(run.id))]
    routine = store.get(SavedRoutine.of(run.user).at(run.agent))
    if run.install.startswith(PROGRAMS) or (routine and routine.install == run.install):
        raise Refused(
            f"A test runs in an agent's folder, and {run.agent} is a program or a routine, which has none. "
            "You can still export the run's record and log."
        )
    if run.parent:
        raise Refused(f"This run is part of {run.parent}. Export that one.")
    if not run.finished:
        raise Refused("This run has not ended yet. Export it once it has.")
    if not events or not isinstance(events[0], log.RunStarted):
        raise NotFound("The log of this run is no longer kept.")
    user, calls = store.get(User.at(run.user)), list(_calls(events))
    files, lost = _workspace(store, run, calls)
    # A program that made calls runs for real, so that the test sees those calls.
    programs = {event.tool for event in events if isinstance(event, log.ToolCalling)}
    about = f"From {run.id} of {run.agent}, which ended as {run.status} on {run.model}."
    if lost:
        about += f" Left out, as changed since, large or not text: {', '.join(lost[:20])}."
    try:
        cause = (
            _wake(store, run, events[0].text)
            if run.trigger not in (None, REMINDER)
            else {"prompt": events[0].text}
        )
    except BlobMissing:
        raise NotFound("What woke this run is no longer kept.") from None
    case = {
        "about": about,
        "now": iso(run.started_at or run.created_at),
        "timezone": user.timezone if user else None,
        "settings": install.settings if (install := store.get(Install.at(run.install))) else None,
        **cause,
        "files": files,
        "results": [
            _canned(*call) for call in calls if _is_canned(*call, lost) and call[0].tool not in programs
        ],
        "refuse": list(_refusals(events)),
        "answers": _answers(events),
        "earlier_reply": None if is_silent(run.reply) else run.reply,
        "expect": _expect(run, calls),
    }
    return {key: value for key, value in case.items() if value}


def _wake(store: Store, run: Run, opening: str) -> dict[str, Any]:
    wake: dict[str, Any] = {"trigger": run.trigger, "history": _history(store, run)}
    installed = store.get(InstalledTrigger.at(run.install, run.trigger or ""))
    kind = run.cause.get("kind", "")
    if installed and installed.own:
        wake["own_triggers"] = {installed.name: installed.trigger.written()}
    elif not installed and kind in KINDS and (edit := KINDS[kind].edit):
        wake["own_triggers"] = {run.trigger: _removed_trigger(edit, run, opening)}
    if kind in DEFINITIONS and DEFINITIONS[kind].takes == "pages":
        is_feed = "deliveries" in run.cause
        return wake | ({"pages": _feed_pages(store, run)} if is_feed else {"readings": _readings(store, run)})
    if (deliveries := deliveries_of(store, run)) and (held := bundle_of(store, run)):
        bodies = [_delivery(line, data) | _attachments(store, held, line) for line, data in deliveries]
        return wake | {"now": deliveries[0][0].received_at, "deliveries": bodies}
    return wake | ({"now": run.cause["slot"]} if "slot" in run.cause else {})


def _removed_trigger(edit: type[Edit], run: Run, opening: str) -> dict[str, Any]:
    """A stand-in that wakes the agent with the same prompt. A reminder, say, is removed by its own wake."""
    prompt = opening.partition("\n\n")[2].partition("In this difference, ")[0].strip()
    return {run.cause["kind"]: edit.stand_in(run.cause)} | ({"prompt": prompt} if prompt else {})


def _delivery(line: Delivered, data: bytes) -> dict[str, Any]:
    """The body stays text, since reading and writing JSON again could change its numbers."""
    text = _text(data)
    content = {"base64": b64encode(data).decode()} if text is None else {"body": text}
    kind = line.media_type if text is None else f"{line.media_type}; charset=utf-8"
    return {"headers": {"content-type": kind, **line.headers}, **content} | (
        {"query": line.query} if line.query else {}
    )


def _attachments(store: Store, held: Bundle, line: Delivered) -> dict[str, Any]:
    """A large file is only named, for the author to save in tests/."""

    def content(name: str, file: StoredFile) -> dict[str, str]:
        if file.size > FILE_BUDGET:
            return {"file": name}
        return {"base64": b64encode(store.blobs.get(file.blob)).decode()}

    named = {path.rpartition("/")[2]: held.files[path] for path in line.attachments}
    return {"attachments": {name: content(name, file) for name, file in named.items()}} if named else {}


def _feed_pages(store: Store, run: Run) -> list[dict[str, Any]]:
    """The feed without the wake's entries, and then with them."""
    entries = [FeedEntry(**json.loads(data)) for _, data in deliveries_of(store, run)]
    return [{"body": as_json_feed([])}, {"body": as_json_feed(entries[::-1])}]


def _readings(store: Store, run: Run) -> list[str]:
    tree = store.get(Tree.at(run.conversation_id))
    if tree is None or not {BEFORE, AFTER} <= tree.files.keys():
        raise NotFound("What this watch saw is no longer kept.")
    readings = []
    for path, key in ((BEFORE, "previous"), (AFTER, "number")):
        text = store.blobs.get(tree.files[path].blob).decode()
        # Without its page around it, a match may read as another number than it did.
        if key in run.cause and number_at(text, 0, len(text), "", False) != float(run.cause[key]):
            text = f"{float(run.cause[key]):.6f}"
        readings.append(text)
    return readings


def _history(store: Store, run: Run) -> list[dict[str, str]]:
    """The history that the wake was given: its trigger's last success, and its last replies."""
    span = RunMark.of(RunMark.trigger_scope(run.install, run.trigger or ""))
    earlier = (store.get(Run.at(mark.run_id)) for mark in store.page(span, run.id, RUNS_SEARCHED, True).items)
    began = run.started_at or run.created_at
    done = (
        r for r in earlier if r and r.status == "success" and not r.dry_run and (r.finished_at or 0) <= began
    )
    last = list(islice(done, 1))
    spoken = (r for r in chain(last, done) if not is_silent(r.reply))
    recalled = {r.id: r for r in (*last, *islice(spoken, REPLIES))}
    return [{"at": iso(r.finished_at or 0), "reply": r.reply or ""} for r in reversed(recalled.values())]


def _calls(events: Sequence[log.Event]) -> Iterator[Pair]:
    """In the order in which they began, which is the order in which canned results are given."""
    started: dict[str, tuple[int, log.ToolStarted]] = {}
    pairs: dict[int, Pair] = {}
    for index, event in enumerate(events):
        if isinstance(event, log.ToolStarted):
            started[event.call_id] = index, event
        elif isinstance(event, log.ToolFinished) and event.call_id in started:
            position, start = started.pop(event.call_id)
            pairs[position] = start, event
    return (pairs[position] for position in sorted(pairs))


def _workspace(store: Store, run: Run, calls: Sequence[Pair]) -> tuple[dict[str, str], list[str]]:
    """The files as the run found them, and the names of those that cannot be had any more.

    A file that has not changed since is taken from the workspace. Any other is known only if the run read it.
    """
    tree = store.get(Tree.at(run.workspace))
    current, began = tree.files if tree else {}, run.started_at or run.created_at
    found: dict[str, str | None] = {}
    met: set[str] = set()
    room = FILE_BUDGET

    def unchanged(file: StoredFile) -> str | None:
        nonlocal room
        if file.size <= room:
            room -= file.size
            with suppress(BlobMissing):
                return _text(store.blobs.get(file.blob))
        return None

    for start, end in calls:
        if start.tool == "append_file":
            found |= dict.fromkeys(set(end.files) - met)
            met.update(end.files)
        for path in end.seen.keys() - met:
            version = end.seen[path]
            if path in end.files:
                if start.tool == "edit_file":
                    found[path] = None
            elif path in current and current[path].version == version:
                found[path] = unchanged(current[path])
            elif version is not None:
                found[path] = end.result if _is_whole_file(start, end) else None
        met |= end.seen.keys()
    for path in sorted(current.keys() - met, key=lambda path: current[path].size):
        if current[path].modified_at < began:
            found[path] = unchanged(current[path])
    named = {path.removeprefix(f"{WORKSPACE}/"): found[path] for path in sorted(found)}
    return {p: text for p, text in named.items() if text is not None}, [p for p in named if named[p] is None]


def _is_whole_file(start: log.ToolStarted, end: log.ToolFinished) -> bool:
    from_the_top = start.tool == "read_file" and not start.arguments.get("offset")
    return from_the_top and end.outcome == "done" and not end.images and not _READ_ON.search(end.result)


def _is_canned(start: log.ToolStarted, end: log.ToolFinished, lost: Sequence[str]) -> bool:
    """A call that a test can make for real gets no canned result, so edits of the package take effect."""
    if start.tool == ASK_USER:
        return False
    if start.tool in WORKSPACE_FUNCTIONS:
        path = absolute(start.arguments["path"])
        gone = path.removeprefix(f"{WORKSPACE}/") in lost and start.tool not in ("write_file", "append_file")
        return gone or is_under(path, "/results")
    wrote_files = start.effect == "workspace" and end.files
    return not (wrote_files or end.reveals or start.tool in SKILL_FUNCTIONS or end.outcome == "skipped")


def _canned(start: log.ToolStarted, end: log.ToolFinished) -> dict[str, Any]:
    # A program's result is good only for that very program. Any other runs in the sandbox.
    exact = start.tool in ("bash", "python", "javascript", "read_file")
    answer = {"result" if end.outcome == "done" else "error": end.result}
    return _call(start.tool, start.arguments if exact else _identifying(start.arguments)) | answer


def _identifying(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that say what a call is about, such as a URL, a repo or an issue's number."""

    def identifies(key: str, value: Any) -> bool:
        if isinstance(value, str):
            return bool(re.fullmatch(r"\S+", value)) and not (
                _PROSE.fullmatch(key) or _TIME_BOUND.fullmatch(key)
            )
        return isinstance(value, int) and bool(_NUMBERED.fullmatch(key))

    kept = {key: value for key, value in arguments.items() if identifies(key, value)}
    return {key: _DATE.sub("*", value) if isinstance(value, str) else value for key, value in kept.items()}


def _call(tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {"tool": tool} | ({"arguments": dict(arguments)} if arguments else {})


def _answers(events: Sequence[log.Event]) -> list[str | None]:
    """In the order of the questions, whichever was answered first."""
    given = {event.question_id: event.answer for event in events if isinstance(event, log.QuestionAnswered)}
    return [
        given.get(event.question_id)
        for event in events
        if isinstance(event, log.QuestionAsked) and event.tool == ASK_USER
    ]


def _refusals(events: Sequence[log.Event]) -> Iterator[dict[str, Any]]:
    asked = {event.approval_id: event for event in events if isinstance(event, log.ApprovalRequested)}
    decided = [
        (event, _call(event.tool, _identifying(asked[event.approval_id].arguments)))
        for event in events
        if isinstance(event, log.ApprovalDecided)
    ]
    approved = [call for event, call in decided if event.approved]
    for event, call in decided:
        if not event.approved:
            # A person who refuses a draft often approves the next, which differs only in its wording.
            once = {"times": 1} if call in approved else {}
            yield call | once | ({"reason": event.reason} if event.reason else {})


def _expect(run: Run, calls: Sequence[Pair]) -> dict[str, Any]:
    """Expects the same outside calls, and a reply if there was one. For a failed run, only success."""
    if run.status != "success":
        return {"status": "success"}
    made = [_call(s.tool, _identifying(s.arguments)) for s, _ in calls if s.effect == "outside"]
    distinct = list({json.dumps(call, sort_keys=True): call for call in made}.values())
    spoke = {"notification" if run.trigger else "reply": not is_silent(run.reply)}
    return ({"calls": distinct} if distinct else {}) | spoke


def _text(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None
