"""One interpreter in one process: what it is asked to run, and the sockets that connect it to its caller."""

import json
import os
import socket
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from typing import NoReturn, Self

from wakeful.ports.sandbox import AbortReason, Language

ENGINE_FILES = {"python": "python.cwasm", "javascript": "quickjs.cwasm"}
LANGUAGES: tuple[Language, ...] = ("bash", "python", "javascript")
# Any process of a call writes here why it aborted. This socket closes when the last process has ended.
ABORTS = 3
# The descriptor by which a shell asks the fork server for an interpreter.
SERVER = 4


@dataclass(frozen=True)
class Program:
    language: Language
    argv: list[str]
    env: dict[str, str]
    cwd: str
    root: str  # The host's folder that holds the program's top-level folders.
    folders: list[str]
    seconds: float
    memory_bytes: int
    file_bytes: int

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"

    @classmethod
    def receive(cls) -> Self:
        """A buffered read is safe, because the caller sends no more input until `demand_input`."""
        with open(0, "rb", closefd=False) as stdin:
            return cls(**json.loads(stdin.readline()))


@dataclass(frozen=True)
class Process:
    """The caller's ends of a process's sockets. Send it a Program on `stdin`."""

    stdin: socket.socket
    stdout: socket.socket
    stderr: socket.socket
    control: socket.socket  # Gives the exit status as one byte. Closing it kills the process.

    @classmethod
    def start(cls, server: socket.socket, language: Language, aborts: int) -> Self:
        with ExitStack() as theirs:
            pairs = [socket.socketpair() for _ in range(4)]
            stdin, stdout, stderr, control = (theirs.enter_context(far).fileno() for _, far in pairs)
            process = cls(*(near for near, _ in pairs))
            try:
                socket.send_fds(
                    server, [bytes([LANGUAGES.index(language)])], [stdin, stdout, stderr, aborts, control]
                )
            except OSError:
                process.close()
                raise
            return process

    def close(self) -> None:
        for end in (self.control, self.stdin, self.stdout, self.stderr):
            end.close()


def demand_input() -> None:
    """Asks for standard input. If it were always sent, `python3` would eat a `while read` loop's lines."""
    with suppress(OSError):
        os.write(0, b"?")


def write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def abort(reason: AbortReason) -> NoReturn:
    os.write(ABORTS, f"{reason}\n".encode())
    os._exit(1)
