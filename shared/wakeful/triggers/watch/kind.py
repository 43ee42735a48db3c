"""Running a watch: comparing each reading of its page with the baseline, and waking the agent for news."""

import logging
from dataclasses import replace
from urllib.parse import urlsplit

from wakeful.engine.fence import fence
from wakeful.errors import WakefulError
from wakeful.net import Net
from wakeful.store.runs import Run
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.trees import save_file
from wakeful.store.triggers import InstalledTrigger, Reading, WatchMemory
from wakeful.triggers import failures
from wakeful.triggers.polling import Look, Overtaken, PolledKind, UrlCheck
from wakeful.triggers.wakes import PROMPT_CHARACTERS, Wake
from wakeful.triggers.watch import verdicts
from wakeful.triggers.watch.definition import Watch
from wakeful.triggers.watch.diffs import difference
from wakeful.triggers.watch.edit import WatchChange

log = logging.getLogger(__name__)
MATCH_SHOWN = 200
DIFF, BEFORE, AFTER = "/deliveries/change.diff", "/deliveries/before.txt", "/deliveries/after.txt"


class WatchKind(PolledKind[Watch]):
    edit = WatchChange

    def update(
        self, tx: Transaction, old: InstalledTrigger | None, new: InstalledTrigger
    ) -> InstalledTrigger:
        """A watch that now compares something else starts again with a first look."""
        if old is None or _subject(self.definition(old)) == _subject(self.definition(new)):
            return new
        self.forget(tx, new)
        return new.but(failed_polls=0)

    def forget(self, tx: Transaction, installed: InstalledTrigger) -> None:
        if memory := tx.get(WatchMemory.at(installed.id)):
            tx.delete(memory.ref)

    def settled(self, tx: Transaction, installed: InstalledTrigger, run: Run) -> None:
        memory = tx.get(WatchMemory.at(installed.id)) if run.finished else None
        if memory and (moved := verdicts.after_run(memory, run)) != memory:
            tx.put(moved)

    def interval(self, installed: InstalledTrigger) -> float:
        return self.definition(installed).interval_minutes * 60

    def look(self, store: Store, net: Net, installed: InstalledTrigger, allows_url: UrlCheck) -> Look:
        from wakeful.triggers.watch.pages import READER, read_page  # Only polls need the HTML parser.

        watch, old = self.definition(installed), store.get(WatchMemory.at(installed.id))
        try:
            read = read_page(net, watch, old, allows_url)
        except WakefulError as error:
            return Look("failed", str(error))
        except Exception as error:  # Trying again at once would only hammer the site, and tell nobody.
            log.exception("A page broke its reader.", extra={"install": installed.install})
            return Look("failed", f"Wakeful broke with {type(error).__name__} while reading the page.")
        already = None
        if old:
            reading, validators = read or (old.latest or old.baseline, old.validators)
            look, new = _compare(store, watch, old.but(validators=validators), reading)
        else:
            assert read, "Without validators, a site cannot answer that nothing has changed."
            reading = read[0]
            new = WatchMemory(trigger_id=installed.id, baseline=reading, validators=read[1], reader=READER)
            detail = "This is the first look, which only records what it saw."
            if watch.condition and verdicts.past_threshold(watch.condition, reading):
                number = verdicts.format_number(reading.number or 0)
                already = f"is already {number}, which {watch.condition.describe()}."
            look = Look("recorded", f"{detail} The number {already}" if already else detail)

        def save(tx: Transaction) -> None:
            if tx.get(new.ref) != old:
                raise Overtaken
            if new != old:
                tx.put(new)
            if already:
                failures.notify_installer(
                    tx, installed, "watch", f'The number that "{installed.name}" watches {already}'
                )

        match = reading.text[:MATCH_SHOWN] if watch.pattern else None
        return replace(look, match=match, number=reading.number, save=save)


KIND = WatchKind()


def _subject(watch: Watch) -> object:
    return watch.url, watch.pattern, watch.condition


def _compare(store: Store, watch: Watch, memory: WatchMemory, reading: Reading) -> tuple[Look, WatchMemory]:
    # The last wake's run is read here, since it may have ended and not yet been settled.
    run = store.get(Run.at(memory.run_id)) if memory.run_id else None
    memory = verdicts.after_run(memory, run) if run else memory
    news, why = verdicts.judge(watch.condition, memory.baseline, reading)
    look = Look("quiet", why)
    if run and not run.finished and _waits_for(run, watch, memory, reading):
        look = Look("skipped", "The wake for the last change has not finished. The next look decides.")
    elif news:
        wake = _wake(store, watch, memory.baseline, reading, why)
        look, memory = Look("woke", why, wake), memory.but(reported=reading, run_id=wake.run_id)
    elif verdicts.becomes_baseline(watch.condition, reading):
        memory = memory.but(baseline=reading, reported=None, run_id=None)
    return look, memory.but(latest=None if reading == memory.baseline else reading)


def _waits_for(run: Run, watch: Watch, memory: WatchMemory, reading: Reading) -> bool:
    """Whether to wait for the unfinished wake. Not if that waits for a person and the page changed again."""
    return not (
        run.blocked and memory.reported and verdicts.judge(watch.condition, memory.reported, reading)[0]
    )


def _wake(store: Store, watch: Watch, baseline: Reading, reading: Reading, why: str) -> Wake:
    contents = {BEFORE: baseline.text, AFTER: reading.text}
    cause = {"url": _without_login(watch.url)}
    if baseline.number is not None and reading.number is not None:
        cause |= {
            "number": verdicts.format_number(reading.number),
            "previous": verdicts.format_number(baseline.number),
        }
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


def _without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
