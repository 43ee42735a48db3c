"""Tells the user of a run that has waited too long: for its model's provider, or for an approval."""

from wakeful.engine.transitions import HELD_UP_AFTER
from wakeful.notify.inbox import notify
from wakeful.store.log import Entry, RunDelayed, Said
from wakeful.store.reader import Reader
from wakeful.store.runs import Run
from wakeful.store.store import DAY
from wakeful.store.transaction import Transaction

QUIET_AFTER_OUTAGE = 6 * 3600
ENTRIES_READ = 20  # Enough for all the tries of an outage.


def held_up_by(store: Reader, run: Run, now: float) -> str | None:
    """The provider's error, if the run has had no answer from its model for `HELD_UP_AFTER`."""
    if run.status not in ("queued", "running"):
        return None
    delays = []
    for entry in store.page(Entry.of(run.id), limit=ENTRIES_READ, reverse=True).items:
        if isinstance(entry.event, Said) or entry.event.type == "run.resumed":
            break
        if isinstance(entry.event, RunDelayed) and entry.event.why == "fault":
            delays.append((entry.at, entry.event.reason))
    # The second of slack is for the moment between the log's entry and the plan made with it.
    return delays[0][1] if delays and now - delays[-1][0] >= HELD_UP_AFTER - 1 else None


def held_up_text(run: Run, reason: str) -> str:
    what = f'A wake of "{run.trigger}"' if run.trigger else "Work that was handed to it"
    return (
        f"{what} has waited for its model for over {HELD_UP_AFTER // 60} minutes, and keeps trying. {reason}"
    )


def tell_if_held_up(tx: Transaction, run: Run) -> None:
    """An outage holds up many wakes at once, so only the first is reported."""
    if reason := held_up_by(tx.store, run, tx.now):
        _tell(
            tx,
            run,
            held_up_text(run, reason),
            f"outage:{(run.model or '').partition(':')[0]}",
            QUIET_AFTER_OUTAGE,
        )


def tell_of_expiry(tx: Transaction, run: Run) -> None:
    """A person who is away lets many approvals lapse, and is told once a day for each install."""
    _tell(tx, run, f"A run has expired with its work undone. {run.error}", f"expired:{run.install}", DAY)


def _tell(tx: Transaction, run: Run, text: str, once: str, once_for: float) -> None:
    notify(
        tx,
        run.user,
        run.agent,
        "overdue",
        text,
        install=run.install,
        run_id=run.id,
        once=once,
        once_for=once_for,
    )
