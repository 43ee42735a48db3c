"""The daemon as a systemd user unit or a launchd agent. No key goes into either file."""

import os
import plistlib
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from wakeful.atomic import save
from wakeful.errors import Invalid, Refused
from wakeful.routines.paths import private, state_folder

CARRIED = ("PATH", "LANG", "TZ", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")
RESTART_SECONDS = 10
STOP_SECONDS = 40


class Systemd:
    name = "systemd"
    _UNIT = "wakeful.service"

    @property
    def file(self) -> Path:
        return (
            Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user" / self._UNIT
        )

    @property
    def log(self) -> str:
        return f"journalctl --user -u {self._UNIT}"

    def describe(self, command: Sequence[str], environ: Mapping[str, str]) -> bytes:
        lines = [
            "[Unit]",
            "Description=Wakeful routines",
            "",
            "[Service]",
            # Variables are expanded in the arguments, and not in the program's path.
            f"ExecStart={_quoted(command[0])} {' '.join(map(_quoted, command[1:])).replace('$', '$$')}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in environ.items()),
            "Restart=on-failure",
            f"RestartSec={RESTART_SECONDS}",
            "KillMode=mixed",  # Only the daemon is asked to stop, so a command under way gets to finish.
            f"TimeoutStopSec={STOP_SECONDS}",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")

    def load(self) -> None:
        _call("systemctl", "--user", "daemon-reload")
        _call("systemctl", "--user", "enable", self._UNIT)
        _call("systemctl", "--user", "restart", self._UNIT)

    def stop(self) -> None:
        _attempt("systemctl", "--user", "stop", self._UNIT)

    def unload(self) -> None:
        _attempt("systemctl", "--user", "disable", "--now", self._UNIT)
        self.file.unlink(missing_ok=True)
        _attempt("systemctl", "--user", "daemon-reload")


class Launchd:
    name = "launchd"
    _LABEL = "wakeful.daemon"
    _TRIES = 5

    @property
    def file(self) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{self._LABEL}.plist"

    @property
    def log(self) -> str:
        return str(private(state_folder()) / "daemon.log")

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    def describe(self, command: Sequence[str], environ: Mapping[str, str]) -> bytes:
        return plistlib.dumps(
            {
                "Label": self._LABEL,
                "ProgramArguments": list(command),
                "EnvironmentVariables": dict(environ),
                "WorkingDirectory": str(Path.home()),
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "ThrottleInterval": RESTART_SECONDS,
                "ExitTimeOut": STOP_SECONDS,
                "StandardOutPath": self.log,
                "StandardErrorPath": self.log,
            }
        )

    def load(self) -> None:
        self.stop()
        _attempt("launchctl", "enable", f"{self._domain}/{self._LABEL}")
        # `bootout` can return before the old job has gone, and `bootstrap` fails until it has.
        for _ in range(self._TRIES - 1):
            if _attempt("launchctl", "bootstrap", self._domain, str(self.file)) is None:
                return
            time.sleep(1)
        _call("launchctl", "bootstrap", self._domain, str(self.file))

    def stop(self) -> None:
        _attempt("launchctl", "bootout", f"{self._domain}/{self._LABEL}")

    def unload(self) -> None:
        self.stop()
        self.file.unlink(missing_ok=True)


# Either starts the daemon at login, and again after a crash but not after an orderly stop.
InitSystem = Systemd | Launchd


def find_init_system() -> InitSystem | None:
    return Launchd() if shutil.which("launchctl") else Systemd() if shutil.which("systemctl") else None


def installed_service() -> InitSystem | None:
    service = find_init_system()
    return service if service and service.file.exists() else None


def install_service(command: Sequence[str]) -> InitSystem:
    instead = "You can also have something else keep `wakeful daemon start` running."
    if (service := find_init_system()) is None:
        raise Refused(f"This machine has neither systemd nor launchd. {instead}")
    environ = {name: os.environ[name] for name in CARRIED if os.environ.get(name)}
    if not all(text.isprintable() for text in (*command, *environ.values())):
        raise Invalid(f"One of {', '.join(environ)} holds a line break or another control character. Fix it.")
    was_installed = service.file.exists()
    service.file.parent.mkdir(parents=True, exist_ok=True)
    save(service.file, service.describe(command, environ))
    try:
        service.load()
    except Refused as error:
        if not was_installed:
            service.unload()
        raise Refused(f"{error} Is there a {service.name} session for you here? {instead}") from None
    return service


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'


def _attempt(*command: str) -> str | None:
    """Returns the error message if the command failed."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=2 * STOP_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return "It did not answer"
    return (done.stderr.strip().rstrip(".") or f"Exit status {done.returncode}") if done.returncode else None


def _call(*command: str) -> None:
    if complaint := _attempt(*command):
        raise Refused(f"`{' '.join(command)}` failed: {complaint}.")
