"""One look at a watched page, and what follows from it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from wakeful.engine.fence import fence
from wakeful.errors import NotFound, Refused, WakefulError
from wakeful.manifest.triggers import Watch
from wakeful.net import Net
from wakeful.store.due import Claim
from wakeful.store.runs import Run
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.trees import save_file
from wakeful.store.triggers import InstalledTrigger, Occurrence, Outcome, Poll, Reading, WatchMemory
from wakeful.triggers import failures, planning
from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.wakes import PROMPT_CHARACTERS, Wake, record, start_wake
from wakeful.triggers.watch import verdicts
from wakeful.triggers.watch.diffs import difference
from wakeful.triggers.watch.pages import read_page

log = logging.getLogger(__name__)
Permit = Callable[[str], bool] | None
MAX_DEATHS = 2
MATCH_SHOWN = 200
DIFF, BEFORE, AFTER = "/deliveries/change.diff", "/deliveries/before.txt", "/deliveries/after.txt"


class Overtaken(Refused):
    """The watch changed, or was looked at by another, while its page was being read."""


@dataclass(frozen=True)
class _Look:
    outcome: Outcome
    detail: str
    reading: Reading | None = None
    memory: WatchMemory | None = None  # As it is to be from now on.
    wake: Wake | None = None


def take_poll(
    store: Store,
    net: Net,
    settings: TriggerSettings,
    claim: Claim[Poll],
    permit_for: Callable[[InstalledTrigger], Permit],
) -> None:
    job = claim.job

    def again(tx: Transaction) -> None:
        tx.finish(claim)
        tx.plan(job)

    def begin(tx: Transaction) -> InstalledTrigger | None:
        installed = planning.current(tx, job.install, job.name, job.trigger_id)
        if installed and installed.live:
            return installed
        tx.finish(claim)
        return None

    if installed := store.transact(begin):
        try:
            look(store, net, settings, installed, permit_for(installed), claim)
        except Overtaken:
            store.transact(again)


def look(
    store: Store,
    net: Net,
    settings: TriggerSettings,
    installed: InstalledTrigger,
    permit: Permit,
    claim: Claim[Poll] | None = None,
) -> Occurrence:
    """Without a claim it is a look by hand, which counts like any other and moves no later one."""
    watch, memory = installed.trigger.watch, store.get(WatchMemory.at(installed.id))
    assert watch
    if claim and claim.lapses >= MAX_DEATHS:
        seen = _Look("failed", "Reading the page took more time or memory than a worker has.")
    else:
        seen = _see(store, net, installed, watch, memory, permit)
    if seen.wake and claim is None:
        seen = replace(seen, wake=replace(seen.wake, cause={**seen.wake.cause, "by": "hand"}))

    def change(tx: Transaction) -> Occurrence:
        now = planning.current(tx, installed.install, installed.name, installed.id)
        if now is None and claim is None:
            raise NotFound(f"The trigger {installed.name} has just been removed.")
        if now is None or now.trigger.watch != watch or tx.get(WatchMemory.at(now.id)) != memory:
            raise Overtaken("This watch was changed or read while the page was loading. Try again.")
        if claim:
            tx.finish(claim)
            tx.plan(claim.job, tx.now + watch.interval_minutes * 60)
        if seen.memory and seen.memory != memory:
            tx.put(seen.memory)
        return _act(tx, settings, now, watch, seen)

    occurrence = store.transact(change)
    about = {"install": installed.install, "trigger": installed.name, "outcome": occurrence.outcome}
    log.info("A watch looked.", extra=about | ({"run_id": occurrence.run_id} if occurrence.run_id else {}))
    return occurrence


def _see(
    store: Store,
    net: Net,
    installed: InstalledTrigger,
    watch: Watch,
    memory: WatchMemory | None,
    permit: Permit,
) -> _Look:
    try:
        read = read_page(net, watch, memory.validators if memory else {}, permit)
    except WakefulError as error:
        return _Look("failed", str(error))
    except Exception as error:  # Trying again at once would only hammer the site, and tell nobody.
        log.exception("A page broke its reader.", extra={"install": installed.install})
        return _Look("failed", f"Wakeful broke with {type(error).__name__} while reading the page.")
    if memory is None:
        assert read
        first = WatchMemory(trigger_id=installed.id, baseline=read[0], validators=read[1])
        return _Look("recorded", "This is the first look, which only records what it saw.", read[0], first)
    reading, validators = read or (memory.latest or memory.baseline, memory.validators)

    # The run is asked itself, since its settling may be late.
    run = store.get(Run.at(memory.run_id)) if memory.run_id else None
    memory = verdicts.after_run(memory, run) if run else memory
    news, why = verdicts.judge(watch.condition, memory.baseline, reading)
    wake: Wake | None = None
    outcome: Outcome = "quiet"
    if run and not run.finished and _waits_for(run, watch, memory, reading):
        outcome, why = "skipped", "The wake for the last change has not finished. The next look decides."
    elif news:
        wake, outcome = _wake(store, watch, memory.baseline, reading, why), "woke"
        memory = memory.but(reported=reading, run_id=wake.run_id)
    elif verdicts.follows(watch.condition, reading):
        memory = memory.but(baseline=reading, reported=None, run_id=None)
    memory = memory.but(latest=None if reading == memory.baseline else reading, validators=validators)
    return _Look(outcome, why, reading, memory, wake)


def _waits_for(run: Run, watch: Watch, memory: WatchMemory, reading: Reading) -> bool:
    """A wake that waits for a person must not blind the watch to a further change."""
    return not (
        run.blocked and memory.reported and verdicts.judge(watch.condition, memory.reported, reading)[0]
    )


def _wake(store: Store, watch: Watch, baseline: Reading, reading: Reading, why: str) -> Wake:
    contents = {BEFORE: baseline.text, AFTER: reading.text}
    cause = {"url": _without_login(watch.url)}
    if baseline.number is not None and reading.number is not None:
        cause |= {"number": verdicts.figure(reading.number), "previous": verdicts.figure(baseline.number)}
    # A capture may be the same cut out of two different numbers.
    whole = watch.condition and baseline.text == reading.text
    diff = difference(cause["previous"], cause["number"]) if whole else difference(*contents.values())
    label = f"In this difference, - marks what went and + what came. {BEFORE} and {AFTER} hold both sides."
    if len(diff) > PROMPT_CHARACTERS:
        contents[DIFF], diff = diff, diff[:PROMPT_CHARACTERS]
        label += f" It is cut short here: read it whole in {DIFF}."
    return Wake(
        run_id=store.new_id("run"),
        why=f"It watches {cause['url']} for you. {why}",
        cause=cause,
        data=f"{label}\n{fence('watched page', diff)}",
        files={
            path: save_file(store, path, text.encode(errors="replace")) for path, text in contents.items()
        },
    )


def _act(
    tx: Transaction, settings: TriggerSettings, installed: InstalledTrigger, watch: Watch, seen: _Look
) -> Occurrence:
    if (reading := seen.reading) is None:
        failures.poll_failed(tx, installed, seen.detail)
        return record(tx, installed.id, "failed", seen.detail)
    planning.save(tx, installed.but(failed_polls=0))
    detail = seen.detail
    if seen.outcome == "recorded" and watch.condition and verdicts.holds(watch.condition, reading):
        already = f"{verdicts.figure(reading.number or 0)}, which {watch.condition.describe()}"
        failures.tell(
            tx, installed, "watch", f'The number that "{installed.name}" watches is already {already}.'
        )
        detail += f" The number is already {already}."
    if seen.wake:
        start_wake(tx, settings, installed, seen.wake)
    return record(
        tx,
        installed.id,
        seen.outcome,
        detail,
        run_id=seen.wake.run_id if seen.wake else None,
        match=reading.text[:MATCH_SHOWN] if watch.pattern else None,
        number=reading.number,
    )


def _without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
