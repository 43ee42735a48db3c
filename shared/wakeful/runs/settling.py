"""What follows from a run that has finished or parked: notifications, failure counts and baselines.

A `Settle` may come late, out of order, or after its run was retried. So the run as it now stands decides.
A finished run comes here only if `needs_settling.py` says so, so each new effect needs a case there.
"""

import logging
from functools import partial
from typing import Any, get_args

from wakeful.engine.reply_notice import reply_notice
from wakeful.engine.signals import first_of_chain
from wakeful.notify.inbox import WAITS, notify
from wakeful.runs.delays import tell_if_held_up, tell_of_expiry
from wakeful.runs.runaways import tell_if_runaway
from wakeful.store.due import Claim
from wakeful.store.installs import Install
from wakeful.store.notifications import Topic
from wakeful.store.runs import REMINDER, Approval, Ending, OpenQuestion, Run, SendTrace, Settle
from wakeful.store.spend import month_of
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.triggers import InstalledTrigger, OpenWake
from wakeful.triggers import expectations, failures, planning
from wakeful.triggers.briefing import recent_runs, remember
from wakeful.triggers.kind import kind_of

log = logging.getLogger(__name__)


def settle(store: Store, claim: Claim[Settle], traced: bool = False) -> None:
    job = claim.job
    run = store.get(Run.at(job.run_id))
    if run is None or store.get(Install.at(run.install)) is None:
        store.transact(lambda tx: tx.finish(claim))
        return
    # One transaction each, since a turn may ask for more approvals than one could tell of.
    for approval_id in job.approvals:
        store.transact(partial(_ask, run, approval_id))
    for question_id in job.questions if run.unattended else ():  # A chat page shows it.
        store.transact(partial(_tell_of_question, run, question_id))
    if (waiting := job.approvals + job.questions) and "bot" in (first := first_of_chain(store, run)).cause:
        from wakeful.bots.posting import ask_in_thread  # Spares the cold start of a chat turn.

        for waiting_id in waiting:
            store.transact(partial(ask_in_thread, first, waiting_id))
    ended = run.finished and run.status == job.status
    if ended:
        tell_if_runaway(store, run)

    def change(tx: Transaction) -> None:
        tx.finish(claim)
        if traced and job.status in get_args(Ending):
            tx.plan(SendTrace(run_id=run.id, seq=job.seq))
        installed = _trigger_of(tx, run)
        if ended:
            _tell_of_end(tx, run)
        elif job.status == "queued":
            tell_if_held_up(tx, run)
        if installed and ended:
            installed = _count(tx, installed, run)
        if installed:  # After the count, so that the kind sees a pause that this run has caused.
            kind_of(installed).settled(tx, installed, run)

    store.transact(change)
    log.info("A run is settled.", extra={"run_id": run.id, "status": job.status})


def _trigger_of(tx: Transaction, run: Run) -> InstalledTrigger | None:
    if run.trigger is None or run.parent:
        return None
    found = tx.get(InstalledTrigger.at(run.install, run.trigger))
    return found if found and run.cause.get("trigger_id", found.id) == found.id else None


def _ask(run: Run, approval_id: str, tx: Transaction) -> None:
    approval = tx.store.get(Approval.at(run.user, approval_id))
    if approval and approval.lapses_at > tx.now:
        text = f"A call to {approval.tool} {WAITS} {approval.summary}\n{approval.why or ''}".strip()
        _tell(tx, run, "approval", text, once=approval_id, approval=approval_id)


def _tell_of_question(run: Run, question_id: str, tx: Transaction) -> None:
    asked = tx.store.get(OpenQuestion.at(run.user, question_id))
    if asked and asked.lapses_at > tx.now:
        text = asked.question + "".join(f"\n- {option}" for option in asked.options)
        _tell(tx, run, "question", text, once=question_id, question=question_id)


def _tell_of_end(tx: Transaction, run: Run) -> None:
    if "bot" in run.cause:
        from wakeful.bots.posting import answer_in_thread  # Spares the cold start of a chat turn.

        answer_in_thread(tx, run)
    if run.capped:
        month = month_of(run.finished_at or tx.now)
        text = run.error or "A monthly cap is used up."
        # The text names the amount, so a cap that is raised and reached again is reported again.
        _tell(tx, run, "budget", text, once=f"cap:{run.capped}:{month}:{text}")
    elif run.status == "expired":
        tell_of_expiry(tx, run)
    elif line := reply_notice(run):
        _tell(tx, run, "reply", line)
    elif run.trigger == REMINDER and failures.is_failure(run):  # No later wake makes up for it.
        _tell(tx, run, "failure", f"A reminder failed. {failures.error_line(run)}")


def _count(tx: Transaction, installed: InstalledTrigger, run: Run) -> InstalledTrigger:
    tx.delete(OpenWake.at(installed.id, run.id))
    installed = expectations.after_run(tx.store, installed, run)
    if run.status == "success":
        return failures.run_succeeded(tx, remember(installed, run), run)
    if failures.is_failure(run):
        return failures.run_failed(tx, installed, run, recent_runs(tx.store, run, 2 * failures.PAUSE_AT))
    return planning.save(tx, installed)


def _tell(tx: Transaction, run: Run, topic: Topic, text: str, **more: Any) -> None:
    notify(tx, run.user, run.agent, topic, text, install=run.install, run_id=run.id, **more)
