"""Running the calls that the gate has allowed, and storing their intents and results."""

import logging
from dataclasses import dataclass
from functools import partial

from wakeful.engine import approvals, questions, subcalls
from wakeful.engine.addresses import addresses_in
from wakeful.engine.budgets import Budget
from wakeful.engine.config import RunConfig
from wakeful.engine.dry_files import DryFiles
from wakeful.engine.files import Files
from wakeful.engine.gate import Allowed, Gate
from wakeful.engine.guard import Guard
from wakeful.engine.job_failure import contact_of
from wakeful.engine.journal import Journal
from wakeful.engine.open_call import OpenCall
from wakeful.engine.supervisor import Supervisor
from wakeful.engine.tokens import cut, estimate
from wakeful.engine.tool import Ask, Call, Effect, Pending, Result, Subcalls, Tool
from wakeful.errors import NotFound, Unavailable, WakefulError
from wakeful.manifest.rules.policy import in_scope
from wakeful.store import log
from wakeful.store.runs import Run, Usage
from wakeful.store.transaction import Transaction
from wakeful.store.trees import result_path

logger = logging.getLogger(__name__)
MAX_RESULT_TOKENS = 8000


@dataclass(frozen=True)
class Started:
    open: OpenCall
    allowed: Allowed
    files: Files


@dataclass(frozen=True)
class UnknownResult(Result):
    """A call with effects broke off, perhaps after they had happened."""


class CallExecutor:
    def __init__(
        self,
        journal: Journal,
        config: RunConfig,
        budget: Budget,
        supervisor: Supervisor,
        guard: Guard,
        gate: Gate,
    ) -> None:
        self._journal, self._config, self._budget, self._supervisor = journal, config, budget, supervisor
        self._guard, self._gate = guard, gate

    def start(self, pending: OpenCall, allowed: Allowed) -> Started:
        journal, tool = self._journal, allowed.tool
        # A call that goes on after its question is logged again, so that its effects are never repeated.
        if not pending.under_way or (pending.paused and tool.effect is Effect.OUTSIDE):
            journal.defer(
                log.ToolStarted(
                    call_id=pending.call.id,
                    tool=tool.name,
                    arguments=allowed.arguments,
                    effect=tool.effect.value,
                    planted=()
                    if pending.decision
                    else self._guard.planted(tool, allowed.arguments, pending.marks),
                )
            )
        return Started(pending, allowed, self._files(pending, tool))

    def preview(self, pending: OpenCall, tool: Tool) -> Call:
        """What a tool is given to describe or look up a call that has not started."""
        return self._call(pending, tool, self._files(pending, tool))

    def _files(self, pending: OpenCall, tool: Tool) -> Files:
        journal = self._journal
        kind = DryFiles if journal.run.overlay else Files
        return kind(
            journal.store,
            journal.run,
            self._config.mounts,
            journal.transcript.seen,
            pending.marks | tool.marks,
        )

    def run(self, batch: list[Started]) -> None:
        if not batch:
            return
        self._journal.write()  # The reply and the intent are stored before anything runs.
        outlast_shutdown = batch[0].allowed.tool.effect is Effect.OUTSIDE
        for together in [batch] if self._config.parallel_calls else [[started] for started in batch]:
            self._run_together(together, outlast_shutdown)
        batch.clear()

    def _run_together(self, batch: list[Started], outlast_shutdown: bool) -> None:
        """Each result is stored as it comes. Questions come last, in the order of their calls."""
        works = [partial(self._invoke, started) for started in batch]
        asks: dict[int, Ask] = {}
        for index, outcome in self._supervisor.supervise_all(works, outlast_shutdown=outlast_shutdown):
            if isinstance(outcome, Ask):
                asks[index] = outcome
            else:
                self._record(batch[index], outcome)
        timeout = self._budget.limits.approval_timeout
        for index in sorted(asks):
            questions.ask(self._journal, batch[index].open, batch[index].allowed.tool, asks[index], timeout)

    def _call(self, pending: OpenCall, tool: Tool, files: Files) -> Call:
        return Call(
            id=pending.id,
            run=self._journal.run,
            files=files,
            in_scope=partial(in_scope, self._config.policies, tool.grant),
            seconds_left=self._supervisor.seconds_left,
            stopped=self._supervisor.stopped,
            inheritance=lambda: self._budget.child_policies(self._supervisor.budget_left),
            state=pending.waiting.state if pending.waiting else None,
            answer=pending.reply,
            marks=pending.marks,
            safe_addresses=partial(self._guard.safe_addresses, pending.marks),
            is_denied=lambda arguments: self._gate.denying_rule(tool, arguments) is not None,
            rounds=pending.rounds,
        )

    def _invoke(self, started: Started) -> Result | Pending | Ask | Subcalls:
        """Runs on a thread of its own, and never writes to the log."""
        tool, files = started.allowed.tool, started.files
        call = self._call(started.open, tool, files)
        try:
            outcome = tool.run(started.allowed.arguments, call)
            if isinstance(outcome, Subcalls):
                subcalls.check(started.open, outcome)
        except Exception as error:
            files.drop_changes()
            expected = isinstance(error, WakefulError)
            if not expected:
                logger.exception("A tool broke.", extra={"run_id": call.run.id, "tool": tool.name})
            text = str(error) if expected else f"The tool broke with {type(error).__name__}."
            doubtful = tool.effect is Effect.OUTSIDE and (not expected or isinstance(error, Unavailable))
            remedy = error.remedy if isinstance(error, WakefulError) else None
            kind = UnknownResult if doubtful else Result
            return kind(text, failed=True, not_found=isinstance(error, NotFound), remedy=remedy)
        if isinstance(outcome, Ask | Subcalls):
            return outcome
        result = Result(outcome) if isinstance(outcome, str) else outcome
        self._budget.charge(result.usd)
        if isinstance(result, Pending):
            return result
        files.marks_read |= result.marks  # These go to its result, and to each file that it leaves.
        if started.open.calling:  # It has read its subcalls' results.
            files.marks_read |= started.open.marks
        if estimate(result.text) > MAX_RESULT_TOKENS:
            files.keep(_whole(started), result.text.encode(errors="replace"))
        files.save()
        return result

    def _record(self, started: Started, outcome: Result | Pending | Subcalls) -> None:
        journal, call = self._journal, started.open.call
        if isinstance(outcome, Subcalls):
            return subcalls.open_subcalls(journal, started.open, outcome, started.files.marks_read)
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
        if child := journal.store.get(Run.at(outcome.child)) if outcome.child else None:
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
            contact=contact_of(started.allowed.tool, outcome, child),
            marks=started.allowed.tool.marks | started.files.marks_read,
            addresses=self._addresses(started.allowed.tool, outcome),
        )
        if started.allowed.tool.effect is Effect.NONE and not (usage or started.files.changed):
            # Repeating it would cost nothing, so the model need not wait until it is stored.
            return journal.defer(finished)

        def commit(event: log.ToolFinished, tx: Transaction) -> None:
            started.files.commit(tx)
            approvals.leave(tx, journal.run, started.open, event)

        try:
            journal.write(finished, partial(commit, finished))
        except Unavailable:
            raise
        except WakefulError as refusal:
            started.files.abandon()
            told = {"result": str(refusal), "outcome": "failed"}
            if started.allowed.tool.effect is Effect.OUTSIDE:  # It has happened, and must not be tried again.
                told = {
                    "result": f"{cut(outcome.text, MAX_RESULT_TOKENS)}\nIts files were not kept. {refusal}"
                }
            finished = finished.model_copy(update={**told, "files": (), "seen": {}})
            journal.write(finished, partial(commit, finished))
        return None

    def _addresses(self, tool: Tool, result: Result) -> tuple[str, ...]:
        """An error may repeat the model's arguments, so it gives none."""
        if self._guard.mode == "off" or result.failed:
            return ()
        if result.addresses is None:
            return addresses_in(result.text) if tool.flow.outside else ()
        return tuple(result.addresses)

    def _where_whole_is(self, started: Started) -> str:
        """A model is told of no file that it cannot read."""
        can_read = any(tool.name == "read_file" for tool in self._config.tools)
        path = _whole(started)
        return f" The whole is in {path}." if can_read and started.files.is_saved(path) else ""


def _whole(started: Started) -> str:
    return result_path(started.open.id)
