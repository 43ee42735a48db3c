"""Notices a trigger that has not done its job in time. `planning.save` keeps its one due row in step."""

from wakeful.remedies import Remedy
from wakeful.store.due import Claim
from wakeful.store.log import Entry, ToolFinished
from wakeful.store.reader import Reader
from wakeful.store.runs import Run
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.triggers import Deadline, InstalledTrigger
from wakeful.triggers import planning
from wakeful.triggers.failures import notify_installer


def after_run(store: Reader, installed: InstalledTrigger, run: Run) -> InstalledTrigger:
    """Starts the count again if this finished run has met the expectation."""
    expect, ended = installed.trigger.expect, run.finished_at or 0
    if expect is None or ended <= installed.met_at:
        return installed
    met = _has_called(store, run, expect.call) if expect.call else run.status == "success"
    return installed.but(met_at=ended, overdue=False) if met else installed


def take_deadline(store: Store, claim: Claim[Deadline]) -> None:
    """A deadline that has moved has replaced this row and its lease, so the commit then fails."""

    def change(tx: Transaction) -> None:
        tx.finish(claim)
        if (installed := planning.current(tx, claim.job)) and installed.deadline:
            remedy = Remedy("trigger_history", f"{installed.install} {installed.name}")
            notify_installer(tx, installed, "overdue", overdue_text(installed), remedy=remedy)
            planning.save(tx, installed.but(overdue=True))

    store.transact(change)


def overdue_text(installed: InstalledTrigger) -> str:
    expect = installed.trigger.expect
    assert expect
    return f'The trigger "{installed.name}" is overdue: it should {expect.describe()}, and has not.'


def _has_called(store: Reader, run: Run, function: str) -> bool:
    events = (entry.event for entry in store.all(Entry.of(run.id)))
    return any(isinstance(e, ToolFinished) and e.tool == function and e.outcome == "done" for e in events)
