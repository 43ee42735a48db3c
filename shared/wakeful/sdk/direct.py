"""The SDK on a platform that this process holds itself: its own, `serve`'s, or the jobs function's."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wakeful.engine import following, signals
from wakeful.engine.config import RunConfig
from wakeful.errors import NotFound
from wakeful.registry.installing import programs
from wakeful.registry.installing.programs import Operation, Programs, Question, Signature
from wakeful.runs.platform import Platform
from wakeful.runs.programs import signatures
from wakeful.runs.starting import start_once
from wakeful.sdk.backend import Check, running_job
from wakeful.store.runs import Answer, Run


class Direct:
    def __init__(self, platform: Platform, own: Programs) -> None:
        self._platform, self._store, self._programs = platform, platform.store, own
        self._followed: dict[str, Check | None] = {}

    def with_check(self, run: Run, config: RunConfig) -> RunConfig:
        """Lets the program's own validators judge the answer, so that the model can repair it."""
        return replace(config, check_output=self._followed.get(run.id))

    def ask(self, question: Question, check: Check | None) -> str:
        new = self._programs.asking(question)
        self._followed[new.id] = check
        return start_once(self._store, new).id

    def call(self, operation: Operation) -> str:
        new = self._programs.calling(operation)
        self._followed[new.id] = None
        return start_once(self._store, new).id

    def events(self, run_id: str) -> Iterator[dict[str, Any]]:
        for entry in following.follow(self._store, run_id, while_quiet=lambda: self._while_quiet(run_id)):
            if entry.event.type == "run.finished":
                self._followed.pop(run_id, None)
            yield entry.public()

    def decide(self, approval_id: str, answer: Answer) -> None:
        signals.decide(self._store, self._programs.user, approval_id, answer)

    def how_to_approve(self, approval_id: str) -> str:
        return f"wakeful approve {approval_id}"

    def cancel(self, run_id: str) -> None:
        self._followed.pop(run_id, None)
        self._store.transact(lambda tx: signals.cancel(tx, run_id, "Its program no longer waits for it."))

    def reject(self, run_id: str, reason: str) -> None:
        programs.reject(self._store, run_id, reason)

    def result(self, run_id: str) -> bytes:
        result = programs.whole_result(self._store, self._run(run_id))
        return (
            result.encode(errors="replace") if isinstance(result, str) else self._store.blobs.get(result.blob)
        )

    def signatures(self, service: str) -> list[Signature]:
        return signatures(self._platform, self._programs, service)

    def close(self) -> None:
        for run_id in list(self._followed):
            self.cancel(run_id)

    def _while_quiet(self, run_id: str) -> None:
        self._run(run_id)
        if (job := running_job.get()) and job.stopped.is_set() and run_id in self._followed:
            self.cancel(run_id)

    def _run(self, run_id: str) -> Run:
        if (run := self._store.get(Run.at(run_id))) is None:
            raise NotFound(f"The run {run_id} no longer exists.")
        return run
