"""Working through the calls of the model's last reply."""

import logging
from dataclasses import dataclass
from functools import partial

from wakeful.engine.budgets import Budget
from wakeful.engine.config import RunConfig
from wakeful.engine.files import Files
from wakeful.engine.gate import Allowed, Denied, Gate, NeedsApproval
from wakeful.engine.journal import Journal
from wakeful.engine.signals import cancel
from wakeful.engine.supervisor import Supervisor
from wakeful.engine.tokens import cut, estimate
from wakeful.engine.tool import Arguments, Call, Effect, Pending, Result
from wakeful.engine.transcript import OpenCall
from wakeful.errors import Unavailable, WakefulError
from wakeful.manifest.rules.policy import in_scope
from wakeful.store import log
from wakeful.store.runs import Approval, Run, Signals, Usage
from wakeful.store.transaction import Transaction

logger = logging.getLogger(__name__)
MAX_PARALLEL = 8
MAX_RESULT_TOKENS = 8000


@dataclass(frozen=True)
class Started:
    open: OpenCall
    allowed: Allowed
    files: Files


@dataclass(frozen=True)
class UnknownResult(Result):
    """A call with effects broke off, perhaps after they had happened."""


class Calls:
    def __init__(self, journal: Journal, config: RunConfig, budget: Budget, supervisor: Supervisor) -> None:
        self._journal, self._config, self._budget, self._supervisor = journal, config, budget, supervisor
        self._gate = Gate(config.tools, config.policies, budget)

    def work(self, signals: Signals) -> None:
        """Takes each open call as far as it can go. Calls that only read run together, the rest in order."""
        self._catch_up(signals)
        if any(policy.approvals for policy in self._config.policies):
            # People are asked first, so that they can answer while the free calls run.
            for pending in self._journal.transcript.open_calls:
                if not pending.request and isinstance(verdict := self._gate.judge(pending), NeedsApproval):
                    self._ask(pending, verdict.arguments)

        batch: list[Started] = []
        held_up = False  # An earlier call is waiting, and the calls that have not begun may depend on it.
        for pending in self._journal.transcript.open_calls:
            if held_up and not pending.waiting:
                continue
            verdict = self._gate.judge(pending)
            if isinstance(verdict, Denied):
                self._deny(pending, verdict)
                if verdict.ends:
                    self._run(batch)
                    raise verdict.ends
            elif isinstance(verdict, Allowed):
                # Paid calls that ran together would all see the same spend, and could overshoot a cap.
                alone = verdict.tool.effect is not Effect.NONE or (verdict.tool.paid and self._budget.capped)
                if alone or len(batch) == MAX_PARALLEL:
                    self._run(batch)
                if not batch:
                    self._supervisor.before_step()
                batch.append(self._start(pending, verdict))
                if alone:
                    self._run(batch)
                    held_up |= pending.answer is None
        self._run(batch)

    def _catch_up(self, signals: Signals) -> None:
        for pending in self._journal.transcript.open_calls:
            if pending.in_doubt:
                self._journal.defer(unfinished(pending, "The worker stopped while the call was under way."))
            elif pending.unanswered and (answer := signals.answers.get(pending.id)):
                decided = log.ApprovalDecided(
                    call_id=pending.call.id, tool=pending.call.name, approval_id=pending.id, **vars(answer)
                )
                self._journal.defer(decided)

    def _ask(self, pending: OpenCall, arguments: Arguments) -> None:
        run, store, call = self._journal.run, self._journal.store, pending.call
        lapses_at = store.clock.now() + min(self._budget.limits.approval_timeout or 1e9, store.retention / 2)
        request = log.ApprovalRequested(
            call_id=call.id, tool=call.name, approval_id=pending.id, arguments=arguments, lapses_at=lapses_at
        )
        approval = Approval(
            id=pending.id,
            user=run.user,
            run_id=run.id,
            install=run.install,
            agent=run.agent,
            tool=call.name,
            arguments=arguments,
            lapses_at=lapses_at,
        )
        self._journal.write(request, lambda tx: tx.put(approval))

    def _deny(self, pending: OpenCall, denied: Denied) -> None:
        call = pending.call
        event = log.ToolDenied(call_id=call.id, tool=call.name, check=denied.check, reason=denied.reason)
        close(self._journal, pending, event)

    def _start(self, pending: OpenCall, allowed: Allowed) -> Started:
        journal, tool = self._journal, allowed.tool
        if pending.waiting is None:
            journal.defer(
                log.ToolStarted(
                    call_id=pending.call.id,
                    tool=tool.name,
                    arguments=allowed.arguments,
                    effect=tool.effect.value,
                )
            )
        files = Files(journal.store, journal.run, self._config.mounts, journal.transcript.seen)
        return Started(pending, allowed, files)

    def _run(self, batch: list[Started]) -> None:
        if not batch:
            return
        self._journal.write()  # The reply and the intent are stored before anything runs.
        outlast_shutdown = batch[0].allowed.tool.effect is Effect.OUTSIDE
        works = [partial(self._invoke, started) for started in batch]
        for index, outcome in self._supervisor.supervise_all(works, outlast_shutdown=outlast_shutdown):
            self._record(batch[index], outcome)
        batch.clear()

    def _invoke(self, started: Started) -> Result | Pending:
        """Runs on a thread of its own, and never writes to the log."""
        tool, files, waiting = started.allowed.tool, started.files, started.open.waiting
        call = Call(
            id=started.open.id,
            run=self._journal.run,
            files=files,
            in_scope=partial(in_scope, self._config.policies, tool.grant),
            seconds_left=self._supervisor.seconds_left,
            stopped=self._supervisor.stopped,
            inheritance=lambda: self._budget.child_policies(self._supervisor.budget_left),
            state=waiting.state if waiting else None,
        )
        try:
            outcome = tool.run(started.allowed.arguments, call)
        except Exception as error:
            files.drop_changes()
            expected = isinstance(error, WakefulError)
            if not expected:
                logger.exception("A tool broke.", extra={"run_id": call.run.id, "tool": tool.name})
            text = str(error) if expected else f"The tool broke with {type(error).__name__}."
            doubtful = tool.effect is Effect.OUTSIDE and (not expected or isinstance(error, Unavailable))
            return (UnknownResult if doubtful else Result)(text, failed=True)
        result = Result(outcome) if isinstance(outcome, str) else outcome
        self._budget.charge(result.usd)
        if isinstance(result, Pending):
            return result
        if estimate(result.text) > MAX_RESULT_TOKENS:
            files.keep(_whole(started), result.text.encode(errors="replace"))
        files.save()
        return result

    def _record(self, started: Started, outcome: Result | Pending) -> None:
        journal, call = self._journal, started.open.call
        if isinstance(outcome, Pending):
            waiting = log.ToolWaiting(
                call_id=call.id,
                tool=call.name,
                until=journal.store.clock.now() + outcome.seconds,
                child=outcome.child,
                blocked=outcome.blocked,
                usd=outcome.usd,
                state=dict(outcome.state),
            )
            return journal.write(waiting)

        usage = Usage(usd=outcome.usd) + (outcome.usage or Usage()) if outcome.usd else outcome.usage
        if outcome.child and (child := journal.store.get(Run.at(outcome.child))):
            usage = child.usage + (usage or Usage())
        finished = log.ToolFinished(
            call_id=call.id,
            tool=call.name,
            result=cut(outcome.text, MAX_RESULT_TOKENS, self._where_whole_is(started)),
            outcome="unknown"
            if isinstance(outcome, UnknownResult)
            else "failed"
            if outcome.failed
            else "done",
            files=started.files.written,
            usage=usage,
            images=tuple(outcome.images),
            seen=started.files.seen,
            reveals=tuple(outcome.reveals),
        )
        if started.allowed.tool.effect is Effect.NONE and not (usage or started.files.changed):
            # Repeating it would cost nothing, so the model need not wait until it is stored.
            return journal.defer(finished)
        try:
            journal.write(finished, started.files.commit)
        except Unavailable:
            raise
        except WakefulError as refusal:
            started.files.abandon()
            told = {"result": str(refusal), "outcome": "failed"}
            if started.allowed.tool.effect is Effect.OUTSIDE:  # It has happened, and must not be tried again.
                told = {
                    "result": f"{cut(outcome.text, MAX_RESULT_TOKENS)}\nIts files were not kept. {refusal}"
                }
            journal.write(finished.model_copy(update={**told, "files": (), "seen": {}}))
        return None

    def _where_whole_is(self, started: Started) -> str:
        """A model is told of no file that it cannot read."""
        can_read = any(tool.name == "read_file" for tool in self._config.tools)
        path = _whole(started)
        return f" The whole is in {path}." if can_read and started.files.is_saved(path) else ""


def unfinished(pending: OpenCall, why: str) -> log.ToolFinished:
    acted = pending.in_doubt or pending.waiting
    return log.ToolFinished(
        call_id=pending.call.id, tool=pending.call.name, result=why, outcome="unknown" if acted else "skipped"
    )


def close(journal: Journal, pending: OpenCall, event: log.ToolDenied | log.ToolFinished) -> None:
    """Answers a call that will not run to its end, and withdraws whatever it was waiting for."""

    def withdraw(tx: Transaction) -> None:
        if approval := tx.get(Approval.at(journal.run.user, pending.id)):
            tx.delete(approval.ref)
        if pending.waiting and pending.waiting.child:
            cancel(tx, pending.waiting.child, "The run that handed this work on no longer waits for it.")

    if pending.unanswered or pending.waiting:
        journal.write(event, withdraw)
    else:
        journal.defer(event)


def _whole(started: Started) -> str:
    return f"/results/{started.open.id}.txt"
