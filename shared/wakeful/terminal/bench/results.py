"""A benchmark's folder of results. Each result is saved before the next task, so a run can be resumed."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from wakeful.errors import Refused
from wakeful.ports.data import Data
from wakeful.store.runs import Usage

Outcome = Literal["passed", "failed", "error", "unsupported"]


class TaskResult(Data):
    task: str
    outcome: Outcome  # An `error` is not the model's fault, so --resume tries the task again.
    score: float = 0
    note: str = ""
    agent_status: str | None = None
    usage: Usage = Usage()
    seconds: float = 0


class Summary(Data):
    model: str
    tasks: int
    passed: int
    failed: int
    errors: int
    unsupported: int
    pass_rate: float
    input_tokens: int
    output_tokens: int
    usd: float | None  # None if a price is unknown.
    seconds: float
    output: str
    results: tuple[TaskResult, ...]


class _Header(Data):
    format: Literal[1] = 1
    model: str
    dataset: str


class Results:
    def __init__(self, folder: Path, model: str, dataset: Path, *, resume: bool) -> None:
        self.folder = folder
        self._header = _Header(model=model, dataset=str(dataset.resolve()))
        self._attempts: list[TaskResult] = []
        self._file = folder / "results.jsonl"
        if not self._file.exists():
            return
        if not resume:
            raise Refused(
                f"{folder} already holds results. Add --resume to go on, or choose another --output."
            )
        first, *lines = self._file.read_bytes().splitlines() or [b""]
        try:
            earlier = _Header.model_validate_json(first)
        except ValidationError:
            raise Refused(f"{self._file} is not a file of results. Choose another --output.") from None
        if earlier != self._header:
            raise Refused(
                f"{folder} holds results of {earlier.model} on {earlier.dataset}. Choose another --output."
            )
        for line in lines:
            with suppress(ValidationError):  # Cut short by a crash, so that task runs again.
                self._attempts.append(TaskResult.model_validate_json(line))

    def is_judged(self, task: str) -> bool:
        return any(each.task == task and each.outcome in ("passed", "failed") for each in self._attempts)

    def add(self, result: TaskResult, logs: Mapping[str, str]) -> None:
        task_folder = self.folder / "tasks" / re.sub(r"[^\w.-]", "_", result.task)
        task_folder.mkdir(parents=True, exist_ok=True)
        for name, text in logs.items():
            (task_folder / name).write_text(text, encoding="utf-8", errors="replace")
        written = self._file.read_bytes() if self._file.exists() else b""
        start = "" if written.endswith(b"\n") else "\n" if written else f"{self._header.model_dump_json()}\n"
        with self._file.open("a", encoding="utf-8") as file:
            file.write(f"{start}{result.model_dump_json()}\n")
        self._attempts.append(result)

    def summary(self, tasks: Collection[str]) -> Summary:
        """Tokens, cost and time count every attempt. The rate counts every task, whether it ran or not."""
        attempts = [each for each in self._attempts if each.task in tasks]
        latest = tuple({each.task: each for each in attempts}.values())
        outcomes = [each.outcome for each in latest]
        usage = sum((each.usage for each in attempts), Usage())
        return Summary(
            model=self._header.model,
            tasks=len(tasks),
            passed=outcomes.count("passed"),
            failed=outcomes.count("failed"),
            errors=outcomes.count("error"),
            unsupported=outcomes.count("unsupported"),
            pass_rate=outcomes.count("passed") / len(tasks),
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            usd=None if usage.unpriced else usage.usd,
            seconds=sum(each.seconds for each in attempts),
            output=str(self.folder),
            results=latest,
        )
