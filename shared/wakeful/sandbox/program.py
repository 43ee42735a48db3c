"""One interpreter in one process: what it is asked to run, and the sockets that connect it to its caller."""

import json
import os
import posixpath
import socket
import stat
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from typing import Literal, NoReturn, Self

from wakeful.ports.sandbox import AbortReason, Language

ENGINE_FILES = {"python": "python.cwasm", "javascript": "quickjs.cwasm"}
LANGUAGES: tuple[Language, ...] = ("bash", "python", "javascript")
# The socket on which any process of a call asks for files, or says why it aborted. It closes when the last
# process has ended.
SUPERVISOR = 3
# The descriptor by which a shell asks the fork server for an interpreter.
SERVER = 4
REQUEST_MARK = b"\0"  # Starts a request for files, as opposed to the reason for an abort.
MAX_REQUEST_CHARACTERS = 512  # Short enough that a request is sent in one piece.
# What an operation needs: that its path exists if stored, also the content, or the whole top-level folder.
Use = Literal["name", "content", "folder"]

_listed: set[str] = set()  # The top-level folders in which this process need not ask for names again.


class Aborted(Exception):
    def __init__(self, reason: AbortReason) -> None:
        self.reason = reason


@dataclass(frozen=True)
class Program:
    language: Language
    argv: list[str]
    env: dict[str, str]
    cwd: str
    root: str  # The host's folder that holds the program's top-level folders.
    folders: list[str]
    shebangs: dict[str, str]  # Of the run's files that have one, by path.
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
    def start(cls, server: socket.socket, language: Language, supervisor: int) -> Self:
        with ExitStack() as theirs:
            pairs = [socket.socketpair() for _ in range(4)]
            stdin, stdout, stderr, control = (theirs.enter_context(far).fileno() for _, far in pairs)
            process = cls(*(near for near, _ in pairs))
            try:
                socket.send_fds(
                    server, [bytes([LANGUAGES.index(language)])], [stdin, stdout, stderr, supervisor, control]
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


def need(program: Program, path: str, use: Use) -> bool:
    """Waits until the loader has made a path ready for this use. True if its folder is now listed whole."""
    normal = "/" + posixpath.normpath(path.lstrip("/"))
    folder = "/" + normal[1:].partition("/")[0]
    if folder not in program.folders:
        return True
    # A path with `..` passes through folders that its normal form does not name.
    whole = use == "folder" or ".." in path or len(normal) > MAX_REQUEST_CHARACTERS
    if folder not in _listed and (whole or normal != folder) and _ask(folder if whole else normal):
        _listed.add(folder)
    try:
        found = os.stat(f"{program.root}/{path}") if use == "content" else None  # noqa: PTH116
    except (OSError, ValueError):
        found = None  # The operation itself will fail, or will make the file.
    if found and stat.S_ISREG(found.st_mode) and found.st_nlink > 1:  # A placeholder has a second link.
        _ask(str(found.st_ino))
    return folder in _listed


def _ask(request: str) -> bool:
    """Each request brings its own pipe for the answer, because a call's processes share the socket."""
    answer, far = os.pipe()
    with socket.socket(fileno=os.dup(SUPERVISOR)) as supervisor:
        socket.send_fds(supervisor, [REQUEST_MARK + request.encode(errors="replace")], [far])
    os.close(far)
    if not (reply := os.read(answer, 1)):
        os._exit(1)  # The call is being aborted, and the program must not see a placeholder meanwhile.
    os.close(answer)
    return bool(reply[0])


def write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def abort(reason: AbortReason) -> NoReturn:
    os.write(SUPERVISOR, f"{reason}\n".encode())
    os._exit(1)
