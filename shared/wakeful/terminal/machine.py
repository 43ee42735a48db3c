"""Where a terminal lives: a container, or this computer."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wakeful.errors import Refused, Unavailable


class TimedOut(Unavailable):
    """A command did not end in time. `output` is what it had written."""

    def __init__(self, seconds: float, output: str = "") -> None:
        super().__init__(f"A command in the terminal's machine did not end within {seconds:g} seconds.")
        self.output = output


@dataclass(frozen=True)
class CommandResult:
    status: int
    output: str  # Standard output and standard error together.


class Machine(Protocol):
    def run(self, command: Sequence[str], timeout: float = 60) -> CommandResult: ...

    def release(self) -> None:
        """Removes what was made for this terminal, and nothing that was there before."""


class Host:
    """This computer, with a tmux server of its own, so that the user's sessions are left alone."""

    def __init__(self) -> None:
        if not shutil.which("tmux"):
            raise Refused("tmux is not installed on this computer. Install it, or use a container.")
        # A socket's path holds about 100 bytes, which the temporary folder of macOS nearly fills.
        self._sockets = tempfile.mkdtemp(prefix="wakeful-", dir="/tmp")
        kept = {name: value for name, value in os.environ.items() if not _is_withheld(name)}
        self._environment = {**kept, "TMUX_TMPDIR": self._sockets}

    def run(self, command: Sequence[str], timeout: float = 60) -> CommandResult:
        if not Path(self._sockets).is_dir():  # tmux would fall back on the user's own server.
            raise Refused("This terminal was cleaned up. Get a new session from the agent.")
        try:
            done = subprocess.run(
                command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise TimedOut(timeout) from None
        return CommandResult(done.returncode, done.stdout.decode(errors="replace"))

    def release(self) -> None:
        with suppress(Refused):
            self.run(["tmux", "kill-server"])
        shutil.rmtree(self._sockets, ignore_errors=True)


def _is_withheld(name: str) -> bool:
    return name == "TMUX" or name.endswith(
        ("_API_KEY", "_TOKEN", "_SECRET", "_SECRET_ACCESS_KEY", "_PASSWORD")
    )
