"""`python3` and `node` as commands of the shell. Each runs in a process of its own."""

import asyncio
import posixpath
import re
import shlex
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from bashkit import Bash, CommandContext, CommandOutput

from wakeful.ports.sandbox import WORKSPACE, Language
from wakeful.sandbox.program import SERVER, SUPERVISOR, Process, Program

COMMANDS: dict[str, Language] = {"python3": "python", "python": "python", "node": "javascript"}
SHEBANG = re.compile(r"#! ?\S*/(?:env +(?:-S +)?)?(python|node)")
WORD = re.compile(r"[\w.+-]+(?:/[\w.+-]+)*")
# bashkit's own zip and unzip use a format that no other program reads.
WRITTEN_IN_PYTHON = ("zip", "unzip")
MAX_AT_ONCE = 6
BROKEN_PIPE = 141

NewShell = Callable[[str, dict[str, str]], Bash]  # Takes the working directory and the environment.


class Interpreters:
    def __init__(self, program: Program, new_shell: NewShell) -> None:
        self.program, self.new_shell = program, new_shell
        self.server = socket.socket(fileno=SERVER)
        self.slots = asyncio.Semaphore(MAX_AT_ONCE)

    def add_to(self, shell: Bash, script: str) -> None:
        for name in COMMANDS:
            for prefix in ("", "/usr/bin/", "/usr/local/bin/"):
                shell.add_command(prefix + name, self.run_command)
            shell.fs().write_file(f"/usr/bin/{name}", b"")  # For `which` and `type`.
            shell.fs().chmod(f"/usr/bin/{name}", 0o755)
        for name in WRITTEN_IN_PYTHON:
            shell.add_command(name, self.run_utility)
        for spelling in self.script_spellings(script):
            shell.add_command(spelling, self.run_script)

    def script_spellings(self, script: str) -> set[str]:
        """Each way to spell the path of a Python or JavaScript file that exists, or that `script` may write.

        bashkit runs every script as bash, whatever its shebang. Registering these paths as commands lets
        the right interpreter run them.
        """
        root = Path(self.program.root)
        paths = {path for path, line in self.program.shebangs.items() if SHEBANG.match(line)}
        paths |= {f"/{file.relative_to(root)}" for file in root.rglob("*") if _has_shebang(file)}
        if SHEBANG.search(script):
            words = WORD.findall(script)
            paths |= {f"{top}/{word.removeprefix('./')}" for word in words for top in (WORKSPACE, "/tmp")}
            paths |= {f"/{word}" for word in words if word.startswith(("workspace/", "tmp/"))}
        spellings = set(paths)
        for path in paths:
            parts = path.split("/")[1:]
            for start in range(1, len(parts)):
                tail = "/".join(parts[start:])
                spellings |= {f"./{tail}", f"../{tail}"} | ({tail} if "/" in tail else set())
        return spellings

    async def run_command(self, context: CommandContext) -> int:
        return await self.run(COMMANDS[posixpath.basename(context.name)], context.argv, context)

    async def run_utility(self, context: CommandContext) -> int:
        source = (Path(__file__).parent / "guest" / "commands" / f"{context.name}.py").read_text("utf-8")
        return await self.run("python", ["-P", "-c", source, *context.argv], context)

    async def run_script(self, context: CommandContext) -> int:
        try:
            start = context.fs.read_file(posixpath.join(context.cwd, context.name))[:200]
        except RuntimeError:
            await context.stderr.write(f"bash: {context.name}: No such file or directory\n".encode())
            return 127
        argv = [context.name, *context.argv]
        if found := SHEBANG.match(start.decode(errors="replace")):
            return await self.run(COMMANDS[found[1]], argv, context)
        return await self.run_shell_script(argv, context)

    async def run_shell_script(self, argv: list[str], context: CommandContext) -> int:
        """A path from `script_spellings` may hold a bash script after all. That runs in a new shell."""
        shell = self.new_shell(context.cwd, context.env)
        self.add_to(
            shell, context.fs.read_file(posixpath.join(context.cwd, argv[0])).decode(errors="replace")
        )
        shell.fs().write_file("/.stdin", b"".join([chunk async for chunk in context.stdin]))
        line = f"{shlex.join(['bash', *argv])} < /.stdin"
        result = await shell.execute(
            line, capture=0, stdout=_sink(context.stdout), stderr=_sink(context.stderr)
        )
        return result.exit_code

    async def run(self, language: Language, argv: list[str], context: CommandContext) -> int:
        async with self.slots:
            return await self.run_now(language, argv, context)

    async def run_now(self, language: Language, argv: list[str], context: CommandContext) -> int:
        program = replace(self.program, language=language, argv=argv, env=context.env, cwd=context.cwd)
        loop = asyncio.get_running_loop()
        with closing(Process.start(self.server, language, SUPERVISOR)) as process:
            for end in (process.stdin, process.stdout, process.stderr, process.control):
                end.setblocking(False)
            feeding = asyncio.create_task(_feed(process.stdin, program, context))
            copying = [
                asyncio.create_task(_copy(process.stdout, context.stdout)),
                asyncio.create_task(_copy(process.stderr, context.stderr)),
            ]
            try:
                await asyncio.gather(*copying)
                return (await loop.sock_recv(process.control, 1) or b"\x7e")[0]
            except BrokenPipeError:
                return BROKEN_PIPE
            finally:
                for task in (feeding, *copying):
                    task.cancel()
                await asyncio.wait((feeding, *copying))


def _sink(output: CommandOutput) -> Callable[[bytes], Awaitable[None]]:
    async def write(data: bytes) -> None:  # bashkit accepts only a coroutine function.
        await output.write(data)

    return write


def _has_shebang(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as opened:
        return bool(SHEBANG.match(opened.read(200).decode(errors="replace")))


async def _feed(stdin: socket.socket, program: Program, context: CommandContext) -> None:
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        await loop.sock_sendall(stdin, program.encode())
        if await loop.sock_recv(stdin, 1):
            async for chunk in context.stdin:
                await loop.sock_sendall(stdin, chunk)
            stdin.shutdown(socket.SHUT_WR)


async def _copy(source: socket.socket, sink: CommandOutput) -> None:
    while chunk := await asyncio.get_running_loop().sock_recv(source, 2**16):
        await sink.write(chunk)
