"""Approving, answering, cancelling and retrying. A signal raises the run's counter and makes the run due."""

import hashlib
from typing import Any

from wakeful.engine.schemas import conform
from wakeful.errors import Invalid, NotFound, Refused, TooLarge
from wakeful.store import lanes
from wakeful.store.allowances import allow
from wakeful.store.audit import audit_as
from wakeful.store.installs import Install
from wakeful.store.lanes import Ticket
from wakeful.store.marks import UNMARKED, Marks
from wakeful.store.reader import Reader
from wakeful.store.runs import Answer, Approval, CallGroup, OpenQuestion, Run, Signals, as_asked
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction

MAX_ANSWER_CHARACTERS = 10_000
CANCELLED = "The run was cancelled."


def signal_run(tx: Transaction, run_id: str, **news: Any) -> None:
    """Makes a run check again on whatever it waits for. A finished run ignores the signal."""
    ticket = tx.get(Ticket.at(run_id))
    if ticket is None or ticket.expires_at is not None:
        return
    signals = tx.get(Signals.at(run_id)) or Signals(run_id=run_id)
    tx.put(signals.but(count=signals.count + 1, **news))
    lanes.make_due(tx, ticket)


def cancel(tx: Transaction, run_id: str, reason: str = CANCELLED) -> None:
    signal_run(tx, run_id, cancelled=reason)


def approval_id(run_id: str, seq: int, index: int) -> str:
    return f"{run_id}-{seq}-{index}"


def run_of(call_id: str) -> str:
    return call_id.partition("-")[0]


def first_of_chain(store: Reader, run: Run) -> Run:
    """The run that began the hand-offs which led to this run."""
    while run.handed_on_by and (parent := store.get(Run.at(run.handed_on_by))):
        run = parent
    return run


def child_id(call_id: str) -> str:
    """The id of the run that a call hands its work to. In a history it sorts next to the parent's."""
    return f"{call_id[:18]}{hashlib.sha256(call_id.encode()).hexdigest()[:16]}"


def decide(store: Store, user: str, approval: str, answer: Answer, always: bool = False) -> str:
    """Answers a card, and gives the id of its run. Giving the same answer again changes nothing.

    With `always`, the guard no longer asks about this function and these places.
    """
    if answer.arguments is not None and not answer.approved:
        raise Invalid("Edited arguments go with an approval, and not with a refusal.")
    if always and (answer.arguments is not None or not answer.approved):
        raise Invalid("Only a call that is approved as it stands can always be allowed.")

    def change(tx: Transaction) -> str:
        card, opener = tx.get(Approval.at(user, approval)), store.get(Run.at(run_of(approval)))
        if card and card.lapses_at > tx.now:
            if always:
                allow(tx, card)
                audit_as(tx, answer.by, "call.always_allowed", card.id, f"{card.agent}, {card.tool}")
            answer_card(tx, card, answer)
            return card.run_id
        if opener is None or opener.user != user:
            raise NotFound(f"There is no approval {approval!r}.")
        signals = tx.get(Signals.at(opener.id)) or Signals(run_id=opener.id)
        given = signals.cards.get(approval) or signals.answers.get(approval)  # Release 0.1 kept no `cards`.
        if given is None:
            raise Refused("This call no longer waits for an answer: it lapsed, or its run has moved on.")
        if given.approved != answer.approved:
            raise Refused(f"This call was already {'approved' if given.approved else 'refused'}.")
        if given.arguments != answer.arguments:
            raise Refused("This call was already approved, with other arguments.")
        return opener.id

    return store.transact(change)


def withdraw(tx: Transaction, waiting: Approval | OpenQuestion | None) -> None:
    """Ends an approval's or a question's wait, also in the threads where bots have posted it."""
    from wakeful.store.bots import CloseCards  # Spares the cold start of a chat turn.

    if waiting:
        tx.delete(waiting.ref)
        if posted := tx.get(CloseCards.at(waiting.id)):
            tx.plan(posted)


def send_answer(tx: Transaction, call_id: str, answer: Answer) -> None:
    signals = tx.get(Signals.at(run_of(call_id)))
    signal_run(tx, run_of(call_id), answers={**(signals.answers if signals else {}), call_id: answer})


def answer_card(tx: Transaction, card: Approval, answer: Answer) -> None:
    """For a card that `tx` has read, and that has not lapsed."""
    if answer.arguments is not None and card.parameters:
        try:
            conform(answer.arguments, card.parameters)
        except Invalid as error:
            raise Invalid(
                f"{card.tool} does not take these arguments, so the call still waits. {error}"
            ) from None
    withdraw(tx, card)
    verdict = "refused" if not answer.approved else "approved" if answer.arguments is None else "edited"
    audit_as(tx, answer.by, f"call.{verdict}", card.id, f"{card.agent}, {card.tool}")
    # The run that opened the card remembers the answer, even if it has since stopped waiting.
    if opener := tx.store.get(Run.at(run_of(card.id))):
        signals = tx.get(Signals.at(opener.id)) or Signals(run_id=opener.id, expires_at=opener.expires_at)
        tx.put(signals.but(cards={**signals.cards, card.id: answer}))
    group = tx.get(CallGroup.at(card.user, card.fingerprint))
    if group is None or group.approval != card.id:  # Release 0.1 opened the card.
        send_answer(tx, card.id, answer)
        return
    # A call may have lapsed before its run has noticed.
    calls = {call_id: lapses_at for call_id, lapses_at in group.calls.items() if lapses_at > tx.now}
    if answer.approved and not group.reads:
        tx.put(group.but(calls=calls, answer=answer))
        send_answer(tx, next(iter(calls)), answer)
    else:
        tx.delete(group.ref)
        for call_id in calls:
            send_answer(tx, call_id, answer)


def answer_question(
    tx: Transaction, user: str, question_id: str, answer: str, by: str | None = None, marks: Marks = UNMARKED
) -> str:
    """Gives the id of the run that asked. Giving the same answer again changes nothing."""
    if not (answer := answer.strip()):
        raise Invalid("The answer is empty.")
    if len(answer) > MAX_ANSWER_CHARACTERS:
        raise TooLarge(f"An answer may have {MAX_ANSWER_CHARACTERS:,} characters.")
    run = tx.store.get(Run.at(run_of(question_id)))
    if run is None or run.user != user:
        raise NotFound(f"There is no question {question_id!r}.")
    question = tx.get(OpenQuestion.at(user, question_id))
    signals = tx.get(Signals.at(run.id)) or Signals(run_id=run.id)
    if question and question.lapses_at > tx.now:
        withdraw(tx, question)
        audit_as(tx, by, "question.answered", question_id, question.agent)
        signal_run(
            tx,
            run.id,
            replies={**signals.replies, question_id: answer},
            repliers={**signals.repliers, question_id: by},
            marks=signals.marks | marks,
        )
    elif question_id not in signals.replies:
        raise Refused("This question no longer waits for an answer: it lapsed, or its run has moved on.")
    elif signals.replies[question_id] != answer:
        raise Refused("This question already has another answer.")
    return run.id


def open_questions(store: Reader, user: str) -> list[OpenQuestion]:
    now = store.clock.now()
    return as_asked(question for question in store.all(OpenQuestion.of(user)) if question.lapses_at > now)


def retry(store: Store, run_id: str, by: str | None = None) -> Run:
    """Queues a run that did not succeed again. It carries on from its log, with fresh budgets."""

    def change(tx: Transaction) -> Run:
        run = tx.need(Run.at(run_id))
        if reason := why_not_retryable(run):
            raise Refused(reason)
        if (install := store.get(Install.at(run.install))) and install.user != run.user:
            raise Refused("This run is from before its install was handed over. Start a new one.")
        audit_as(tx, by, "run.retried", run.id, run.agent)
        return requeue(tx, run)

    return store.transact(change)


def why_not_retryable(run: Run) -> str | None:
    if not run.finished or run.status == "success":
        return f"This run's status is {run.status}. Only one that ended otherwise can be retried."
    return f"This run is part of {run.parent}. Retry that one." if run.parent else None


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
