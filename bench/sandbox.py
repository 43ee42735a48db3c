"""A trivial warm call in each language, against `python3 -c pass`. Fails above ten times that.

Then the calls of `sandbox_files`, in runs that have many files.
"""

import platform
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from statistics import median
from threading import Event

from bench import sandbox_files
from wakeful.ports.sandbox import CodeRequest, Language, Sandbox
from wakeful.sandbox.local import ProcessSandbox
from wakeful.tools.code import LIMITS

ROUNDS = 50
MOST = 10
PROGRAMS: dict[Language, str] = {"bash": "echo 1", "python": "print(1)", "javascript": "console.log(1)"}
BASELINE = "python3 -c pass"


def call(sandbox: Sandbox, language: Language) -> None:
    outcome = sandbox.run(CodeRequest(language, PROGRAMS[language], {}, LIMITS, str.encode), Event())
    assert outcome.stdout == "1\n", outcome


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def main() -> int:
    with closing(ProcessSandbox()) as sandbox:
        sandbox.prepare("bash", print)
        # Isolated, so that no package of this environment slows the baseline.
        actions: dict[str, Callable[[], object]] = {
            BASELINE: partial(subprocess.run, [sys.executable, "-I", "-S", "-c", "pass"], check=True),
            **{language: partial(call, sandbox, language) for language in PROGRAMS},
        }
        first = {name: milliseconds(action) for name, action in actions.items()}
        # In turns, so that a busy moment slows them all alike.
        rounds = [{name: milliseconds(action) for name, action in actions.items()} for _ in range(ROUNDS)]
    warm = {name: median(each[name] for each in rounds) for name in actions}
    print(f"Python {platform.python_version()} on {platform.machine()}, median of {ROUNDS}, wall clock")
    print("| call | first, ms | warm, ms | times the baseline |\n|---|---|---|---|")
    for name in actions:
        print(f"| {name} | {first[name]:.0f} | {warm[name]:.1f} | {warm[name] / warm[BASELINE]:.1f} |")
    print()
    return int(not sandbox_files.report() or max(warm.values()) > MOST * warm[BASELINE])


if __name__ == "__main__":
    sys.exit(main())
