"""Approving, cancelling and retrying a run. A signal raises the run's counter and makes the run due."""

import hashlib
from typing import Any

from wakeful.errors import NotFound, Refused
from wakeful.store import lanes
from wakeful.store.lanes import Ticket
from wakeful.store.runs import Answer, Approval, Run, Signals
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction


def signal_run(tx: Transaction, run_id: str, **news: Any) -> None:
    """Makes a run check again on whatever it waits for. A finished run ignores the signal."""
    ticket = tx.get(Ticket.at(run_id))
    if ticket is None or ticket.expires_at is not None:
        return
    signals = tx.get(Signals.at(run_id)) or Signals(run_id=run_id)
    tx.put(signals.but(count=signals.count + 1, **news))
    lanes.make_due(tx, ticket)


def cancel(tx: Transaction, run_id: str, reason: str = "The run was cancelled.") -> None:
    signal_run(tx, run_id, cancelled=reason)


def approval_id(run_id: str, seq: int, index: int) -> str:
    return f"{run_id}-{seq}-{index}"


def child_id(call_id: str) -> str:
    """The id of the run that a call hands its work to. In a history it sorts next to the parent's."""
    return f"{call_id[:18]}{hashlib.sha256(call_id.encode()).hexdigest()[:16]}"


def decide(store: Store, user: str, approval: str, answer: Answer) -> Run:
    """Answers a waiting call. Giving the same answer again changes nothing."""
    run = store.get(Run.at(approval.partition("-")[0]))
    if run is None or run.user != user:
        raise NotFound(f"There is no approval {approval!r}.")

    def change(tx: Transaction) -> None:
        answers = (tx.get(Signals.at(run.id)) or Signals(run_id=run.id)).answers
        if given := answers.get(approval):
            if given.approved != answer.approved:
                raise Refused(f"This call was already {'approved' if given.approved else 'refused'}.")
            return
        pending = tx.get(Approval.at(user, approval))
        if pending is None or pending.lapses_at <= tx.now:
            raise Refused("This call no longer waits for an answer: it lapsed, or its run has moved on.")
        tx.delete(pending.ref)
        signal_run(tx, run.id, answers={**answers, approval: answer})

    store.transact(change)
    return run


def retry(store: Store, run_id: str) -> Run:
    """Queues a run that did not succeed again. It carries on from its log, with fresh budgets."""

    def change(tx: Transaction) -> Run:
        run = tx.need(Run.at(run_id))
        if not run.finished or run.status == "success":
            raise Refused(f"This run's status is {run.status}. Only one that ended otherwise can be retried.")
        if run.parent:
            raise Refused(f"This run is part of {run.parent}. Retry that one.")
        return requeue(tx, run)

    return store.transact(change)


def requeue(tx: Transaction, run: Run) -> Run:
    """Queues a finished run again. It carries on from its log."""
    signals = tx.get(Signals.at(run.id)) or Signals(run_id=run.id)
    tx.put(signals.but(cancelled=None, expires_at=None))
    ended = dict.fromkeys(("reply", "output", "error", "capped", "finished_at", "expires_at"))
    tx.put(run := run.but(status="queued", **ended))
    ticket = lanes.enter(tx, tx.need(Ticket.at(run.id)).but(expires_at=None))
    if ticket.admitted:
        lanes.make_due(tx, ticket)
    return run
