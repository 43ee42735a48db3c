"""What a wake is told of the wakes before it."""

import json
from datetime import datetime
from functools import reduce
from operator import or_
from zoneinfo import ZoneInfo

from wakeful.engine.answers import is_silent
from wakeful.engine.config import Situation
from wakeful.engine.fence import fence
from wakeful.engine.signals import open_questions
from wakeful.store.marks import UNMARKED, Marks
from wakeful.store.reader import Reader
from wakeful.store.runs import Approval, Run, RunMark, as_asked
from wakeful.store.store import Store
from wakeful.store.triggers import InstalledTrigger

RUNS_READ = 8
REPLIES = 3
REPLY_CHARACTERS = 1000
WAITING_CALLS = 30
WAITING = (
    "These calls already wait for the user's approval, and will run if approved. "
    "Do not make them again, in any wording.\n"
)
ASKED = "Earlier runs already wait for the user's answers to these questions. Do not ask them again.\n"


def briefing(store: Store, run: Run, zone: str) -> Situation:
    parts = [_earlier_wakes(store, run, zone), _waiting_calls(store, run), _waiting_questions(store, run)]
    marks = reduce(or_, (each for _, marked in parts for each in marked), UNMARKED)
    return Situation(zone, "\n\n".join(text for text, _ in parts if text), marks)


def _waiting_questions(store: Store, run: Run) -> tuple[str, list[Marks]]:
    asked = [each for each in open_questions(store, run.user) if each.install == run.install][-WAITING_CALLS:]
    if not asked:
        return "", []
    lines = "\n".join(_cut(each.question) for each in asked)
    return ASKED + fence("questions that wait", lines), [each.marks for each in asked]


def _waiting_calls(store: Store, run: Run) -> tuple[str, list[Marks]]:
    now, every = store.clock.now(), as_asked(store.all(Approval.of(run.user)))
    cards = [c for c in every if c.install == run.install and c.lapses_at > now]
    if not cards:
        return "", []
    lines = [_cut(f"{c.tool} {json.dumps(c.arguments, ensure_ascii=False)}") for c in cards[-WAITING_CALLS:]]
    if len(cards) > WAITING_CALLS:
        lines.append(f"and {len(cards) - WAITING_CALLS} older calls")
    return WAITING + fence("calls that wait", "\n".join(lines)), [card.marks for card in cards]


def _earlier_wakes(store: Store, run: Run, zone: str) -> tuple[str, list[Marks]]:
    """Reads the latest runs as well as the trigger's record, since they may not have settled yet."""

    def local(instant: float | None) -> str:
        return f"{datetime.fromtimestamp(instant or 0, ZoneInfo(zone)):%A %Y-%m-%d %H:%M}"

    runs = {other.id: other for other in recent_runs(store, run, RUNS_READ) if other.status == "success"}
    ends = [other.finished_at or 0 for other in runs.values()]
    if installed := store.get(InstalledTrigger.at(run.install, run.trigger or "")):
        ends += filter(None, [installed.succeeded_at])
        older = (store.get(Run.at(run_id)) for run_id in installed.replied if run_id not in runs)
        runs |= {other.id: other for other in older if other}
    if not ends:
        return "This trigger has not succeeded before.", []
    parts = [f"This trigger last succeeded on {local(max(ends))}."]
    spoken = (other for other in runs.values() if not is_silent(other.reply))
    if replies := sorted(spoken, key=lambda other: (other.finished_at, other.id))[-REPLIES:]:
        parts.append("Its last replies, oldest first, which the user has already been sent:")
    # A reply can quote a payload, so it is outside data too.
    parts += [fence(f"your reply of {local(r.finished_at)}", _cut(r.reply or "")) for r in replies]
    return "\n".join(parts), [reply.marks for reply in replies]


def remember(installed: InstalledTrigger, success: Run) -> InstalledTrigger:
    replied = installed.replied if is_silent(success.reply) else (*installed.replied, success.id)[-REPLIES:]
    succeeded_at = max(installed.succeeded_at or 0, success.finished_at or 0)
    return installed.but(succeeded_at=succeeded_at, replied=replied)


def recent_runs(store: Reader, run: Run, count: int) -> list[Run]:
    """The latest other runs of this run's trigger, leaving out dry runs."""
    scope = RunMark.trigger_scope(run.install, run.trigger or "")
    page = store.page(RunMark.of(scope), limit=count, reverse=True)
    marks = [mark for mark in page.items if not mark.dry_run]
    while len(marks) < count and page.next:
        page = store.page(RunMark.of(scope), page.next, limit=count, reverse=True)
        marks += [mark for mark in page.items if not mark.dry_run][: count - len(marks)]
    return list(filter(None, (store.get(Run.at(mark.run_id)) for mark in marks if mark.run_id != run.id)))


def _cut(reply: str) -> str:
    return reply if len(reply) <= REPLY_CHARACTERS else reply[:REPLY_CHARACTERS] + "…"
