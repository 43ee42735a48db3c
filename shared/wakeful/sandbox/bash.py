"""bashkit, a shell with its utilities built in. It starts no program of the host's."""

import asyncio
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import bashkit

from wakeful.sandbox.bash_interpreters import Interpreters
from wakeful.sandbox.bash_mounts import loading_mount, plain_mount
from wakeful.sandbox.bash_utilities import Utilities
from wakeful.sandbox.program import Program, abort, write_all

UNLIMITED = 10**12  # Only the time limit should end a long loop.


def load(engines: Path) -> Callable[[Program], int]:
    return lambda program: asyncio.run(interpret(program))


def new_shell(
    program: Program, mounts: Mapping[str, bashkit.FileSystem], cwd: str, env: dict[str, str]
) -> bashkit.Bash:
    shell = bashkit.Bash(
        cwd=cwd,
        env=env,
        max_commands=UNLIMITED,
        max_loop_iterations=UNLIMITED,
        max_memory=program.memory_bytes,
        timeout_seconds=program.seconds + 60,
        sqlite=True,
        profile=bashkit.ExecutionProfile.Interactive,
    )
    for folder, mount in mounts.items():
        shell.mount(folder, mount)
    return shell


async def interpret(program: Program) -> int:
    script = program.argv[0]
    mounts = {folder: loading_mount(program, folder) for folder in program.folders}
    plain = {folder: plain_mount(program, folder) for folder in program.folders}
    utilities = Utilities(program, partial(new_shell, program, mounts), partial(new_shell, program, plain))

    def start_shell(cwd: str, env: dict[str, str]) -> bashkit.Bash:
        shell = new_shell(program, mounts, cwd, env)
        utilities.add_to(shell)
        return shell

    shell = start_shell(program.cwd, program.env)
    Interpreters(program, start_shell).add_to(shell, script)
    host = os.path.realpath(program.root).encode()

    async def stdout(data: bytes) -> None:
        write_all(1, data)

    async def stderr(data: bytes) -> None:
        write_all(2, data.replace(host, b""))

    try:
        result = await shell.execute(script, capture=0, stdout=stdout, stderr=stderr)
        error, status = result.error, result.exit_code
    except (bashkit.BashError, ValueError) as refusal:
        error, status = str(refusal), 2
    if not error:
        return status & 255
    await stderr(f"bash: {error}\n".encode())
    return abort("shell") if "limit exceeded" in error else 2
