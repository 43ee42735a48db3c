"""A message that comes during a turn can reach that turn's model at its next step.

The message is queued as a run like any other. The turn takes it in one transaction, which logs the message
and ends the queued run as joined. A message that the turn never takes simply runs next, so none is lost.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from wakeful.engine.signals import MAX_ANSWER_CHARACTERS, answer_question, cancel, open_questions, signal_run
from wakeful.ports.model import UserMessage
from wakeful.store import lanes, log
from wakeful.store.conversations import Turn
from wakeful.store.lanes import Lane, Ticket
from wakeful.store.runs import Opening, OpenQuestion, Run, RunJob, Signals, Usage
from wakeful.store.transaction import Transaction

if TYPE_CHECKING:
    from wakeful.engine.journal import Journal

MAX_STEERING = 10  # "stop" cancels them all in one transaction. Further messages wait for their own turns.
MID_TURN = "[The user sent this while you were working. Take it into account, and cover it in your reply.]"


def steer(tx: Transaction, run: Run, questions: Sequence[str] | None = None) -> bool:
    """Brings a queued run's message to the turn ahead. True if it stopped that turn or gave it an answer."""
    opening, ahead = tx.need(Opening.at(run.id)), tx.need(Lane.at(run.conversation_id)).holders[0]
    answer = _words(opening)
    if opening.text.strip(" \n/.!").lower() == "stop":
        for run_id in (ahead, *_signals(tx, ahead).steering):
            cancel(tx, run_id, "The user said to stop.")
    elif (question := _question(tx, run, questions)) and len(answer) <= MAX_ANSWER_CHARACTERS:
        answer_question(tx, run.user, question.id, answer, run.sender, run.marks)
    else:
        offer(tx, run.conversation_id, [run.id])
        return False
    _join(tx, run, ahead)
    return True


def offer(tx: Transaction, conversation_id: str, queued: Sequence[str]) -> None:
    """Tells the conversation's current turn of runs whose messages it may take."""
    if queued and (lane := tx.get(Lane.at(conversation_id))):
        ahead = lane.holders[0]
        offered = [run_id for run_id in (*_signals(tx, ahead).steering, *queued) if run_id != ahead]
        signal_run(tx, ahead, steering=tuple(offered[:MAX_STEERING]))


def take(journal: "Journal", offered: Sequence[str]) -> None:
    for run_id in offered:
        journal.write_result_of(partial(_take, journal.run, run_id))


def _take(turn: Run, run_id: str, tx: Transaction) -> log.Steered | None:
    signals = _signals(tx, turn.id)
    tx.put(signals.but(steering=tuple(other for other in signals.steering if other != run_id)))
    run, opening = tx.get(Run.at(run_id)), tx.get(Opening.at(run_id))
    if run is None or opening is None or tx.due(RunJob.at(run_id)):  # It was cancelled while it queued.
        return None
    # A wake's reply is only a notification, and a message must not escape the policies that it came with.
    if turn.unattended or run.policies != turn.policies:
        return None
    if run.cause.get("bot") != turn.cause.get("bot"):  # The turn's reply would not go where the message was.
        return None
    _join(tx, run, turn.id)
    sent = UserMessage(text=f"{MID_TURN}\n\n{_words(opening)}", images=opening.images)
    return log.Steered(
        from_run=run.id, text=opening.text, attachments=opening.attachments, sent=sent, marks=run.marks
    )


def _join(tx: Transaction, run: Run, turn_id: str) -> None:
    """Ends a queued run whose message another turn has taken. It gets a log, for whoever follows it."""
    opening, expires_at = tx.need(Opening.at(run.id)), tx.now + tx.store.retention
    tx.delete(opening.ref)
    ended = {"status": "success", "joined_to": turn_id}
    tx.put(run.but(**ended, started_at=tx.now, finished_at=tx.now, expires_at=expires_at))
    tx.put(tx.need(Turn.of(run.conversation_id).at(run.id)).but(**ended))
    lanes.leave(tx, tx.need(Ticket.at(run.id)).but(expires_at=expires_at))
    about = run.model_dump(
        include={"conversation_id", "trigger", "release", "model", "grants", "dry_run", "marks"}
    )
    started = log.RunStarted(**about, text=opening.text, sent=UserMessage(text=""))
    finished = log.RunFinished(
        status="success", reply=None, output=None, error=None, usage=Usage(), effects=(), joined_to=turn_id
    )
    for seq, event in ((1, started), (2, finished)):
        tx.put(log.Entry(run_id=run.id, seq=seq, at=tx.now, seconds=0, event=event, expires_at=expires_at))


def _question(tx: Transaction, run: Run, among: Sequence[str] | None) -> OpenQuestion | None:
    """The first of `among` that waits in the run's conversation. Without `among`, the oldest that does."""
    here = [q.id for q in open_questions(tx.store, run.user) if q.conversation_id == run.conversation_id]
    ids = here if among is None else [id for id in among if id in here]
    return next(filter(None, (tx.get(OpenQuestion.at(run.user, id)) for id in ids)), None)


def _words(opening: Opening) -> str:
    attached = "Attached: " + ", ".join(opening.attachments) if opening.attachments else ""
    return f"{attached}\n\n{opening.text}".strip()


def _signals(tx: Transaction, run_id: str) -> Signals:
    return tx.get(Signals.at(run_id)) or Signals(run_id=run_id)
