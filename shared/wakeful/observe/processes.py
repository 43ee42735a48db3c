"""Which agent CLIs this user runs, and which of them are in a terminal's foreground."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_INTERPRETER = re.compile(r"node|nodejs|bun|(ba|da|z)?sh|python[\d.]*t?", re.IGNORECASE)
_INTERPRETER_OPTIONS_WITH_VALUES = ("-X", "-W", "-r", "--require", "--import")


@dataclass(frozen=True)
class Process:
    """For `node /usr/bin/acme -v` or `python -m acme -v`, the name is `acme` and the arguments are `-v`."""

    pid: int
    executable_name: str
    arguments: tuple[str, ...]
    cwd: str | None
    started: float
    terminal: str | None


class RunningProcess:
    """The observer's access to a running process. Providers see only `process`."""

    def __init__(self, system: psutil.Process, name: str, arguments: Sequence[str], *, named: bool) -> None:
        self.system = system
        self.in_foreground = _in_foreground(system.pid, named=named)
        cwd = system.as_dict(["cwd"])["cwd"]  # None if the system hides it.
        self.process = Process(system.pid, name, tuple(arguments), cwd, _started(system), _terminal(system))

    def open_paths(self) -> list[Path]:
        """The files open for writing. A file that is only being read may be another session's journal."""
        try:
            return [Path(f.path) for f in self.system.open_files() if getattr(f, "mode", "w") != "r"]
        except (psutil.Error, OSError):
            return []

    def bytes_written(self) -> int | None:
        """The bytes that the process has ever written, to anything. Only Linux counts them."""
        try:
            return int(self.system.io_counters().write_chars)
        except (psutil.Error, OSError, AttributeError):
            return None

    def variable(self, name: str) -> str | None:
        try:
            return self.system.environ().get(name)
        except (psutil.Error, OSError):
            return None


def is_alive(system: psutil.Process) -> bool:
    try:
        return system.is_running() and system.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def find_in_folder(name: str, cwd: str) -> list[Process]:
    """The user's processes with this name and working directory. Of others, only the directory is read."""
    there = []
    for system in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if system.cwd() == cwd:
                there.append(system)
    return [running.process for running in _named(there, {name}, ())]


def find_running(names: Collection[str], roots: Sequence[psutil.Process] | None) -> list[RunningProcess]:
    """The user's processes with these names. With `roots`, only those processes and their descendants."""
    return _named(psutil.process_iter() if roots is None else _with_descendants(roots), names, roots or ())


def _named(
    candidates: Iterable[psutil.Process], names: Collection[str], roots: Sequence[psutil.Process]
) -> list[RunningProcess]:
    found: dict[tuple[int, str, tuple[str, ...]], RunningProcess] = {}
    launchers = set()
    for system in candidates:
        with suppress(psutil.Error, OSError):
            if system.uids().real != os.getuid() or system.pid == os.getpid():
                continue
            name, arguments = _command(system.cmdline())
            if name in names:
                running = RunningProcess(system, name, arguments, named=system in roots)
                found[system.pid, name, tuple(arguments)] = running
                launchers.add((system.ppid(), name, tuple(arguments)))
    # A launcher, such as npm's `codex`, starts the real program under the same name and arguments.
    return [running for key, running in found.items() if key not in launchers]


def _with_descendants(roots: Sequence[psutil.Process]) -> Iterator[psutil.Process]:
    for root in filter(is_alive, roots):
        yield root
        yield from _with_descendants(_children(root))


def _children(parent: psutil.Process) -> list[psutil.Process]:
    children = []
    with suppress(psutil.Error, OSError):
        # Linux lists the children directly. psutil would read the parent of every process on the machine.
        lists = list(Path(f"/proc/{parent.pid}/task").glob("*/children"))
        if not lists and is_alive(parent):
            return parent.children()
        for pid in " ".join(each.read_text() for each in lists).split():
            with suppress(psutil.Error):
                children.append(psutil.Process(int(pid)))
    return children


def _command(line: Sequence[str]) -> tuple[str, Sequence[str]]:
    name = Path(line[0].strip()).name if line else ""
    if _INTERPRETER.fullmatch(name):
        for at, word in enumerate(line[1:], start=1):
            if word in ("-c", "-e"):
                break
            if not word.startswith("-") and line[at - 1] not in _INTERPRETER_OPTIONS_WITH_VALUES:
                return re.sub(r"\.(m?js|py)$", "", Path(word).name), line[at + 1 :]
    return name, line[1:]


def _in_foreground(pid: int, *, named: bool) -> bool:
    """A process with no terminal counts only if the user named it."""
    if sys.platform == "linux":
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        group, terminals_group = int(fields[2]), int(fields[5])
    else:
        listed = subprocess.run(
            ["ps", "-o", "pgid=,tpgid=", "-p", str(pid)], capture_output=True, check=False
        )
        group, terminals_group = map(int, listed.stdout.split() or (1, 2))
    return group == terminals_group if terminals_group > 0 else named


def _terminal(system: psutil.Process) -> str | None:
    # psutil lists the terminals once, and so never learns of one that is opened later.
    with suppress(OSError):
        if (device := str(Path(f"/proc/{system.pid}/fd/0").readlink())).startswith(("/dev/pts/", "/dev/tty")):
            return device
    return system.terminal()


def _started(system: psutil.Process) -> float:
    if sys.platform == "linux":
        # psutil counts from a boot time in whole seconds, too coarse to tell two CLIs' journals apart.
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        return booted + system.create_time() - psutil.boot_time()
    return system.create_time()
