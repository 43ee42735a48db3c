"""Runs a task's own tests in the container that the agent worked in."""

import json
import math
import re
import time
from dataclasses import dataclass
from secrets import token_hex

from wakeful.terminal.bench.task import Tests
from wakeful.terminal.container import Container
from wakeful.terminal.machine import TimedOut
from wakeful.terminal.tmux import TmuxSession

_REWARD_JSON, _REWARD_TEXT = "/logs/verifier/reward.json", "/logs/verifier/reward.txt"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_SUMMARY = re.compile(r"=+\s*short test summary info\s*=+", re.IGNORECASE)
_RESULT = re.compile(r"^(PASSED|XFAIL|SKIPPED|FAILED|XPASS|ERROR):? +\S", re.MULTILINE)


@dataclass(frozen=True)
class Verdict:
    score: float
    note: str
    output: str


def judge(tests: Tests, container: Container, session: TmuxSession) -> Verdict:
    container.put(tests.files)
    # Any reward file that exists before the tests run was written by the agent, so it is removed.
    prepare = f"rm -rf {_REWARD_JSON} {_REWARD_TEXT}; mkdir -p /logs/verifier; chmod 777 /logs/verifier"
    container.run(["sh", "-c", f"{prepare}; chmod +x /tests/*.sh"], user="0")
    try:
        if tests.same_shell:
            output = _in_the_agents_shell(tests, container, session)
        else:
            container.user = tests.user
            command = ["bash", "-c", tests.command]
            output = container.run(command, tests.timeout, environment=tests.environment).output
    except TimedOut as error:
        return Verdict(0, f"The tests did not end within {tests.timeout:g} seconds.", error.output)
    score, note = pytest_score(output) if tests.verdict == "pytest" else _reward(container)
    return Verdict(score, note, output)


def pytest_score(output: str) -> tuple[float, str]:
    """1 if the summary that `pytest -rA` prints has results, and none is a failure."""
    results = _RESULT.findall("".join(_SUMMARY.split(_COLOUR.sub("", output), maxsplit=1)[1:]))
    if not results:
        return 0, "The tests printed no pytest summary."
    failed = sum(result in ("FAILED", "XPASS", "ERROR") for result in results)
    return (0, f"{failed} of {len(results)} tests failed.") if failed else (1, "")


def _reward(container: Container) -> tuple[float, str]:
    read = container.run(["sh", "-c", f"cat {_REWARD_JSON} 2>/dev/null || cat {_REWARD_TEXT}"], user="0")
    if read.status:
        return 0, "The tests wrote no reward."
    try:
        if read.output.lstrip().startswith("{"):
            rewards = json.loads(read.output)
            score = float(rewards["reward"] if "reward" in rewards else min(rewards.values()))
        else:
            score = float(read.output)
    except (ValueError, TypeError):
        score = math.nan
    return (score, "") if math.isfinite(score) else (0, "The tests' reward is not a number.")


def _in_the_agents_shell(tests: Tests, container: Container, session: TmuxSession) -> str:
    log, deadline = f"/logs/verifier/{token_hex(8)}", time.monotonic() + tests.timeout
    session.send_keys("C-c", 2)
    session.send_keys(f"{tests.command} > {log} 2>&1; : > {log}.done\n", 0)
    while container.run(["sh", "-c", f"test -e {log}.done"]).status:
        if time.monotonic() > deadline:
            raise TimedOut(tests.timeout, container.run(["cat", log]).output)
        time.sleep(0.3)
    return container.run(["cat", log]).output
