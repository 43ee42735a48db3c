"""The fork server: loads each interpreter once, and forks a fresh process for every program.

It has no threads and none of the host's environment. It never reads a program or a file, so a fork holds
nothing of an earlier one. It alone reaps its children, so it never signals a process id that was reused.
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

from wakeful.ports.sandbox import Breach, Language
from wakeful.sandbox.program import LANGUAGES, SERVER, Program, report

Interpreter = Callable[[Program], int]
# What a process needs beside the program's own memory: Python, the engines and the stacks of their threads.
OVERHEAD_BYTES = 256 * 2**20
MAX_OPEN_FILES = 256
DESCRIPTORS = "/proc/self/fd" if sys.platform == "linux" else "/dev/fd"  # Lambda has no /dev/fd.
# Signals that tell of a breach. The first two are how the kernel and Rust say that memory ran out.
BREACHES: dict[int, Breach] = {
    signal.SIGKILL: "memory",
    signal.SIGABRT: "memory",
    signal.SIGXFSZ: "file_size",
}


class Server:
    def __init__(self, requests: socket.socket, door: int, engines: Path) -> None:
        """`door` is the other end of `requests`, which shells are given."""
        self.requests, self.door, self.engines = requests, door, engines
        self.interpreters: dict[Language, Interpreter] = {}
        self.children: dict[int, tuple[int, int]] = {}  # The leash and the alarm, by process id.
        self.killed: set[int] = set()
        self.selector = selectors.PollSelector()

    def serve(self) -> None:
        """Returns when standard input ends, as it does however the parent exits."""
        # Made before any engine opens a file, so ALARM and SERVER, which a fork overwrites, are sockets here.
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
        message, (stdin, stdout, stderr, alarm, leash), _, _ = socket.recv_fds(self.requests, 1, 5)
        language = LANGUAGES[message[0]]
        try:
            if language not in self.interpreters:
                self.interpreters[language] = import_module(f"wakeful.sandbox.{language}").load(self.engines)
            pid = os.fork()
        except Exception as error:
            with suppress(OSError):
                os.write(alarm, f"{language} did not start: {error}\n".encode())
            os.close(alarm)
            os.close(leash)
        else:
            if pid == 0:
                door = [self.door] if language == "bash" else []
                become(self.interpreters[language], [stdin, stdout, stderr, alarm, *door])
            self.children[pid] = leash, alarm
            self.selector.register(leash, selectors.EVENT_READ, pid)
        for descriptor in (stdin, stdout, stderr):
            os.close(descriptor)

    def reap(self) -> None:
        while self.children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, code = ended[0], os.waitstatus_to_exitcode(ended[1])
            leash, alarm = self.children.pop(pid)
            with suppress(OSError):
                if pid not in self.killed:
                    self.selector.unregister(leash)
                    if -code in BREACHES:
                        os.write(alarm, f"{BREACHES[-code]}\n".encode())
                    os.write(leash, bytes([code if code >= 0 else 128 - code]))
            self.killed.discard(pid)
            os.close(leash)
            os.close(alarm)


def become(interpreter: Interpreter, descriptors: list[int]) -> NoReturn:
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
        confine(program)
        status = interpreter(program)
    except MemoryError:
        report("memory")
    except Exception as error:
        os.write(2, f"The sandbox failed: {type(error).__name__}\n".encode())
    finally:
        os._exit(status)


def close_sockets(first: int) -> None:
    """The lines of other calls are sockets. The files that stay open are the engines' own."""
    for descriptor in map(int, os.listdir(DESCRIPTORS)):  # noqa: PTH208
        with suppress(OSError):
            if descriptor >= first and stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                os.close(descriptor)


def confine(program: Program) -> None:
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_DATA: program.memory_bytes + OVERHEAD_BYTES,
        resource.RLIMIT_FSIZE: program.file_bytes,
        resource.RLIMIT_NOFILE: MAX_OPEN_FILES,
    }
    for kind, limit in limits.items():
        with suppress(ValueError):  # The host's own limit is lower, or macOS has no such limit.
            resource.setrlimit(kind, (limit, limit))
    signal.setitimer(signal.ITIMER_REAL, program.seconds + 5)  # In case this server is killed.


def main() -> None:
    requests, door, engines = sys.argv[1:]
    Server(socket.socket(fileno=int(requests)), int(door), Path(engines)).serve()
