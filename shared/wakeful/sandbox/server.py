"""The fork server: loads each interpreter once, and forks a fresh process for every program.

The server has no threads and none of the host's environment. It never reads a program or a file, so a fork
holds nothing from an earlier call. Only the server reaps its children, so it never kills a reused process id.
"""

import fcntl
import os
import resource
import selectors
import signal
import socket
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from wakeful.ports.sandbox import AbortReason, Language
from wakeful.sandbox.program import LANGUAGES, SERVER, Program, abort

Interpreter = Callable[[Program], int]
# What a process needs beside the program's own memory: Python, the engines and the stacks of their threads.
OVERHEAD_BYTES = 256 * 2**20
MAX_OPEN_FILES = 256
DESCRIPTORS = "/proc/self/fd" if sys.platform == "linux" else "/dev/fd"  # Lambda has no /dev/fd.
# Signals that mean a broken limit. When memory runs out, the kernel sends SIGKILL and Rust raises SIGABRT.
ABORT_SIGNALS: dict[int, AbortReason] = {
    signal.SIGKILL: "memory",
    signal.SIGABRT: "memory",
    signal.SIGXFSZ: "file_size",
}


class Server:
    def __init__(self, requests: socket.socket, client: int, engines: Path) -> None:
        """`client` is the other end of `requests`. A shell gets it so that it can start interpreters."""
        self.requests, self.client, self.engines = requests, client, engines
        self.interpreters: dict[Language, Interpreter] = {}
        self.children: dict[int, tuple[int, int]] = {}  # The control and supervisor sockets, by process id.
        self.killed: set[int] = set()
        self.selector = selectors.PollSelector()

    def serve(self) -> None:
        """Returns when standard input ends, which happens whenever the parent exits."""
        # A fork overwrites descriptors 3 and 4. Taking them now keeps the engines' files off those numbers.
        woken, waker = socket.socketpair()
        waker.setblocking(False)
        signal.set_wakeup_fd(waker.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for source in (0, woken, self.requests):
            self.selector.register(source, selectors.EVENT_READ)
        try:
            while True:
                # One event at a time, since handling it may close the descriptor of the next.
                key, _ = self.selector.select()[0]
                if key.fd == 0:
                    return
                if key.fileobj is woken:
                    woken.recv(4096)
                    self.reap()
                elif key.fileobj is self.requests:
                    self.fork()
                else:
                    self.selector.unregister(key.fd)
                    self.killed.add(key.data)
                    os.kill(key.data, signal.SIGKILL)
        finally:
            for pid in self.children:
                os.kill(pid, signal.SIGKILL)

    def fork(self) -> None:
        message, (stdin, stdout, stderr, supervisor, control), _, _ = socket.recv_fds(self.requests, 1, 5)
        language = LANGUAGES[message[0]]
        try:
            if language not in self.interpreters:
                self.interpreters[language] = import_module(f"wakeful.sandbox.{language}").load(self.engines)
            pid = os.fork()
        except Exception as error:
            with suppress(OSError):
                os.write(supervisor, f"{language} did not start: {error}\n".encode())
            os.close(supervisor)
            os.close(control)
        else:
            if pid == 0:
                client = [self.client] if language == "bash" else []
                run_in_fork(self.interpreters[language], [stdin, stdout, stderr, supervisor, *client])
            self.children[pid] = control, supervisor
            self.selector.register(control, selectors.EVENT_READ, pid)
        for descriptor in (stdin, stdout, stderr):
            os.close(descriptor)

    def reap(self) -> None:
        while self.children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, code = ended[0], os.waitstatus_to_exitcode(ended[1])
            control, supervisor = self.children.pop(pid)
            with suppress(OSError):
                if pid not in self.killed:
                    self.selector.unregister(control)
                    if -code in ABORT_SIGNALS:
                        os.write(supervisor, f"{ABORT_SIGNALS[-code]}\n".encode())
                    os.write(control, bytes([code if code >= 0 else 128 - code]))
            self.killed.discard(pid)
            os.close(control)
            os.close(supervisor)


def run_in_fork(interpreter: Interpreter, descriptors: list[int]) -> NoReturn:
    """Runs one program in a new fork, which keeps these descriptors, numbered from 0, and no others."""
    status = 70
    try:
        signal.set_wakeup_fd(-1)
        for kind in (signal.SIGCHLD, signal.SIGALRM, signal.SIGXFSZ):
            signal.signal(kind, signal.SIG_DFL)
        for number, descriptor in enumerate([fcntl.fcntl(d, fcntl.F_DUPFD, SERVER + 1) for d in descriptors]):
            os.dup2(descriptor, number)
        close_sockets(len(descriptors))
        program = Program.receive()
        set_limits(program)
        status = interpreter(program)
    except MemoryError:
        abort("memory")
    except Exception as error:
        os.write(2, f"The sandbox failed: {type(error).__name__}\n".encode())
    finally:
        os._exit(status)


def close_sockets(first: int) -> None:
    """Sockets would connect this fork to other calls. The open files belong to the engines, and stay."""
    for descriptor in map(int, os.listdir(DESCRIPTORS)):  # noqa: PTH208
        with suppress(OSError):
            if descriptor >= first and stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                os.close(descriptor)


def set_limits(program: Program) -> None:
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_DATA: program.memory_bytes + OVERHEAD_BYTES,
        resource.RLIMIT_FSIZE: program.file_bytes,
        resource.RLIMIT_NOFILE: MAX_OPEN_FILES,
    }
    for kind, limit in limits.items():
        with suppress(ValueError):  # The host's own limit is lower, or macOS has no such limit.
            resource.setrlimit(kind, (limit, limit))
    signal.setitimer(signal.ITIMER_REAL, program.seconds + 5)  # Ends the fork even if the server is killed.


def main() -> None:
    requests, client, engines = sys.argv[1:]
    Server(socket.socket(fileno=int(requests)), int(client), Path(engines)).serve()
