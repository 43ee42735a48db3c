"""The loop: ask the model, run its calls, and go on until it answers or something stops it."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from wakeful.engine import answers, prompt, steering
from wakeful.engine.asking import Asking
from wakeful.engine.budgets import Budget
from wakeful.engine.calls import Calls
from wakeful.engine.config import RunConfig, Situation
from wakeful.engine.journal import Journal
from wakeful.engine.signals import signal_run
from wakeful.engine.stops import Delay, End
from wakeful.engine.supervisor import Supervisor
from wakeful.engine.transitions import Signalled, finish, park, postpone
from wakeful.errors import Unavailable, WakefulError
from wakeful.ports.model import ModelError, ModelUnavailable
from wakeful.store import lanes, log
from wakeful.store.due import Claim, LeaseLost, Lifetime
from wakeful.store.lanes import Ticket
from wakeful.store.runs import Run, RunJob, Signals
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction

logger = logging.getLogger(__name__)
MAX_DEATHS = 3
CONFIG_FAULTS, WAKE_CONFIG_FAULTS = 3, 11  # Tries at configuring a run: 15 seconds, or most of an hour.
FIRST_DELAY, LONGEST_DELAY = 30, 600

Configure = Callable[[Run], RunConfig]
Situate = Callable[[Run], Situation]


def take_run(
    store: Store,
    claim: Claim[RunJob],
    run: Run,
    ticket: Ticket | None,
    lifetime: Lifetime,
    configure: Configure,
    situate: Situate,
    needs_settling: Callable[[Run], bool],
) -> None:
    """Works on a run until it finishes, parks or is handed on. `run` and `ticket` were read under `claim`."""
    if run.handed_on_by or not (ticket and ticket.admitted):
        ticket = store.transact(partial(_admit, claim=claim, run=run))
    if ticket is None:
        return
    journal = Journal(store, claim, run)
    supervisor = Supervisor(journal, lifetime)
    try:
        stop = _work(journal, supervisor, configure, situate)
    finally:
        supervisor.end()
    if stop and journal.run.status != "running":
        _begin(journal, None, situate)
    if isinstance(stop, Delay):
        postpone(journal, stop)
    elif stop:
        # A run cancelled while queued never held the conversation's lock, so it must not save a checkpoint.
        run = finish(journal, stop if ticket.held else replace(stop, forget=True), ticket, needs_settling)
        metric = "RunsSucceeded" if run.status == "success" else "RunsFailed"
        logger.info("A run finished.", extra={"run_id": run.id, "status": run.status, "metric": metric})


def _admit(tx: Transaction, claim: Claim[RunJob], run: Run) -> Ticket | None:
    """A run that waited, or was signalled while it queued, may lack permits. Cancelling needs none."""
    ticket = tx.need(Ticket.at(run.id))
    may_work = _ancestors_hold_permits(tx, run)
    if run.handed_on_by and (run.blocked or not may_work):
        # The parent gave up its permits when this run began to wait, and must now get them back.
        tx.hold(claim)
        tx.put(tx.need(run.ref).but(status="queued", blocked=False))
        signal_run(tx, run.handed_on_by)
    if (ticket.admitted and may_work) or ((signals := tx.get(Signals.at(run.id))) and signals.cancelled):
        return ticket
    tx.hold(claim)
    if may_work and (ticket := lanes.enter(tx, ticket)).admitted:
        return ticket
    tx.finish(claim)  # It is made due again by its parent, or by the run that hands it a permit.
    tx.put(tx.need(run.ref).but(status="queued", blocked=False))
    return None


def _ancestors_hold_permits(tx: Transaction, run: Run) -> bool:
    """A child works under the permits of the run that began the chain, such as its schedule's only one."""
    if not run.handed_on_by or (parent := tx.get(Run.at(run.handed_on_by))) is None or parent.finished:
        return True
    if parent.parent is None:
        return tx.need(Ticket.at(parent.id)).admitted
    return not parent.blocked and parent.status != "queued" and _ancestors_hold_permits(tx, parent)


def _work(
    journal: Journal, supervisor: Supervisor, configure: Configure, situate: Situate
) -> End | Delay | None:
    """Gives the reason to stop, or None if the run has parked."""
    config = None
    try:
        supervisor.heed(journal.first_signals)
        if ending := journal.transcript.ending:
            raise End(ending.status, ending.error)
        if journal.claim.lapses >= MAX_DEATHS:
            raise End("failed", f"The run's worker died {MAX_DEATHS} times, perhaps for lack of memory.")
        if not journal.log_complete:
            raise End("expired", "The run waited for longer than its log is kept.")
        config = supervisor.supervise(lambda: configure(journal.run))
        _begin(journal, config, situate)
        _loop(journal, config, supervisor)
    except (End, Delay) as stop:
        # The traceback would keep the whole transcript in memory until the next garbage collection.
        return stop.with_traceback(None)
    except ModelUnavailable as fault:
        return _wait_out(journal, fault, config.retry_seconds if config else 0)
    except LeaseLost:
        raise
    except Unavailable as fault:
        if config or journal.claim.faults < (
            WAKE_CONFIG_FAULTS if journal.run.self_started else CONFIG_FAULTS
        ):
            raise  # The claim is given back, and the run carries on from its log.
        return End("failed", str(fault))
    except WakefulError as error:
        unheard = not (journal.run.unattended or journal.usage.turns)
        return End(
            "failed", str(error), forget=unheard, refused=bool(config) and isinstance(error, ModelError)
        )
    except Exception as error:
        logger.exception("A run broke.", extra={"run_id": journal.run.id})
        return End(
            "failed", f"Wakeful broke with {type(error).__name__}. The operator's log has the details."
        )
    finally:
        for tool in config.tools if config else ():
            if tool.close:
                tool.close()
    return None


def _loop(journal: Journal, config: RunConfig, supervisor: Supervisor) -> None:
    budget, transcript = Budget(journal, config), journal.transcript
    asking, calls = Asking(journal, config, budget, supervisor), Calls(journal, config, budget, supervisor)
    supervisor.timeout = budget.limits.timeout
    journal.start_clock()
    while True:
        if transcript.open_calls:
            calls.work(signals := supervisor.read_signals())
            if transcript.open_calls:
                with suppress(Signalled):
                    return park(journal, signals)
        elif answer := transcript.final_answer:
            unwatched = journal.run.trigger or journal.run.handed_on_by
            if unwatched and (failure := transcript.job_failure.ending(answer.text.strip())):
                raise failure
            may_remind = journal.run.unattended and budget.stop_before_model_call() is None
            verdict = answers.judge(answer.text, transcript, config, may_remind)
            if isinstance(verdict, End):
                raise verdict
            journal.write(verdict)
        else:
            supervisor.before_step()
            if supervisor.steering and budget.stop_before_model_call() is None:
                steering.take(journal, supervisor.steering)
            asking.ask()


def _begin(journal: Journal, config: RunConfig | None, situate: Situate) -> None:
    """Opens the log, even if the run could not be configured, so that every log begins the same way."""
    transcript, now = journal.transcript, journal.store.clock.now()
    run = journal.run.but(status="running", blocked=False, started_at=journal.run.started_at or now)
    if config:
        run = run.but(release=config.release, model=config.model.id, grants=tuple(config.grants))
    opening = None if transcript.started else journal.opening
    event: log.Event | None = log.RunResumed() if transcript.finished else None
    if opening:
        situation = situate(run)
        event = log.RunStarted(
            conversation_id=run.conversation_id,
            trigger=run.trigger,
            release=run.release,
            model=run.model,
            grants=run.grants,
            dry_run=run.dry_run,
            text=opening.text,
            sent=prompt.first_message(run, opening, situation, now, config),
            marks=run.marks | situation.marks,
            addresses=opening.addresses,
        )

    def change(tx: Transaction) -> None:
        tx.put(run)
        if opening:
            tx.delete(opening.ref)
            if journal.opening_blob:
                tx.discard(journal.opening_blob)

    if event or run != journal.run:
        journal.write(event, change)
    journal.run = run


def _wait_out(journal: Journal, fault: ModelUnavailable, retry_seconds: float) -> End | Delay:
    transcript, now = journal.transcript, journal.store.clock.now()
    left = (transcript.failing_since or now) + retry_seconds - now
    if left < 1:
        return End("failed", str(fault))
    seconds = max(min(FIRST_DELAY * 2**transcript.faults, LONGEST_DELAY), fault.retry_after or 0)
    return Delay("fault", str(fault), min(seconds, left))
