"""One task from start to verdict: build, let the model work, run the tests, remove the container."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from secrets import token_hex

from docker import APIClient

from wakeful.errors import WakefulError
from wakeful.store.log import Entry, Said, TextDelta
from wakeful.terminal.bench.image import build_image
from wakeful.terminal.bench.judge import judge
from wakeful.terminal.bench.layouts import read_task
from wakeful.terminal.bench.results import Results, TaskResult
from wakeful.terminal.bench.task import Task, Unsupported
from wakeful.terminal.container import Container, open_container
from wakeful.terminal.driver import Driver
from wakeful.terminal.tmux import TmuxSession


@dataclass(frozen=True)
class Bench:
    api: APIClient
    driver: Driver
    results: Results
    pull: bool
    install_timeout: float


def run_trial(bench: Bench, task_id: str, folder: Path, progress: Callable[[str], None]) -> TaskResult:
    """Whatever goes wrong with one task is that task's result, and is saved."""
    trial, began = _Trial(bench, task_id, progress), time.monotonic()
    try:
        trial.run(read_task(task_id, folder))
    except (WakefulError, OSError) as error:
        trial.update(outcome="unsupported" if isinstance(error, Unsupported) else "error", note=str(error))
    trial.update(seconds=round(time.monotonic() - began, 1))
    bench.results.add(trial.result, trial.logs)
    return trial.result


class _Trial:
    def __init__(self, bench: Bench, task_id: str, progress: Callable[[str], None]) -> None:
        self._bench, self._progress = bench, progress
        self.result = TaskResult(task=task_id, outcome="error")
        self.logs: dict[str, str] = {}

    def update(self, **fields: object) -> None:
        self.result = self.result.model_copy(update=fields)

    def run(self, task: Task) -> None:
        bench, spec = self._bench, task.spec
        if task.build:
            self._progress("building")
            spec = replace(spec, image=build_image(bench.api, task.build, pull=bench.pull))
        self._progress("starting")
        container = open_container(bench.api, f"wakeful-bench-{token_hex(6)}", spec, pull=bench.pull)
        try:
            container.ensure_tmux(bench.install_timeout)
            container.run(["sh", "-c", "mkdir -p /logs/agent; chmod 777 /logs/agent"], user="0")
            container.user = task.user
            self._work(task, container, TmuxSession(container, "agent"))
        finally:
            container.release()

    def _work(self, task: Task, container: Container, session: TmuxSession) -> None:
        driver, events, turns = self._bench.driver, [], 0
        budgets = driver.policy.budgets.model_copy(update={"timeout": task.timeout})
        timed = replace(driver, policy=driver.policy.model_copy(update={"budgets": budgets}))

        def follow(entry: Entry) -> None:
            nonlocal turns
            if not isinstance(entry.event, TextDelta):
                events.append(json.dumps(entry.public()) + "\n")
                turns += isinstance(entry.event, Said)
                self._progress(f"working, turn {turns + 1}")

        run = timed.drive(task.instruction, session, follow)
        self.update(agent_status=run.status, usage=run.usage)
        self.logs["events.jsonl"] = "".join(events)
        self.logs["pane.txt"] = session.capture_pane(capture_entire=True)

        # A run that used up a budget is judged like any other, on what it left behind.
        self._progress("testing")
        verdict = judge(task.tests, container, session)
        self.logs["tests.txt"] = verdict.output
        if verdict.score >= 1:
            self.update(outcome="passed", score=verdict.score)
        elif run.status == "failed":
            self.update(outcome="error", note=run.error or "")
        else:
            self.update(
                outcome="failed", score=verdict.score, note=" ".join(filter(None, [run.error, verdict.note]))
            )
