"""The commands, run in this process for speed, with a stand-in for the machine's service manager."""

import io
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass

import psutil
import pytest

from tests.support.api import api as api
from wakeful.cli.app import run
from wakeful.routines.daemon_lock import stop_daemon

# Records each call. Like the real one, it starts the command in the file, with only the file's variables.
MANAGER = """#!{python}
import os, plistlib, shlex, subprocess, sys
from pathlib import Path

home, arguments = Path.home(), sys.argv[1:]
with open(home / "manager.log", "a") as log:
    print(*arguments, file=log)
if (home / "no-session").exists():
    sys.exit("Failed to connect to bus: No medium found")
if "restart" in arguments:
    unit = (home / "config/systemd/user/wakeful.service").read_text().replace("%%", "%")
    settings = [line.partition("=") for line in unit.splitlines()]
    [command] = [shlex.split(value) for key, _, value in settings if key == "ExecStart"]
    environ = dict(shlex.split(value)[0].split("=", 1) for key, _, value in settings if key == "Environment")
elif "bootstrap" in arguments:
    job = plistlib.loads(Path(arguments[2]).read_bytes())
    command, environ = job["ProgramArguments"], job["EnvironmentVariables"]
else:
    sys.exit()
with open(home / "service.log", "a") as log:
    subprocess.Popen(command, env={{**environ, "HOME": str(home)}}, stdin=-3, stdout=log, stderr=log)
"""


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def manager(home, monkeypatch):
    """The stand-in comes first on PATH in every test, so that none can reach the real one."""
    program = home / "bin" / "systemctl"
    program.parent.mkdir()
    program.write_text(MANAGER.format(python=sys.executable))
    program.chmod(0o755)
    if sys.platform == "darwin":
        (program.parent / "launchctl").symlink_to(program)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    yield program
    stop_daemon()


@pytest.fixture
def work(tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def cli(capsys, monkeypatch, model_server, work):
    """Fails unless the exit status is `status`."""
    for name, value in model_server.environ.items():
        monkeypatch.setenv(name, value)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}

    def command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["wakeful", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            run()
        done = Done(int(ended.value.code or 0), *capsys.readouterr())
        assert done.status == status, done.out + done.err
        return done

    yield command
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def create(cli):
    def create(name="job", *flags, status=0):
        return cli("routine", "create", "--name", name, "--prompt", f"Do {name}.", *flags, status=status)

    return create


@pytest.fixture
def config(home):
    (folder := home / "config" / "wakeful").mkdir(parents=True)
    return folder


@pytest.fixture
def spawn(home):
    """Starts the real command as a process of its own. Its output goes to `process.log`."""
    started = []

    def spawn(*arguments):
        log = home / f"process-{len(started)}.log"
        with log.open("w") as output:
            command = [sys.executable, "-m", "wakeful", *arguments]
            started.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output))
        started[-1].log = log
        return started[-1]

    yield spawn
    for process in started:
        process.terminate()
        process.wait()
        assert "Traceback" not in process.log.read_text()


@pytest.fixture
def is_gone():
    def is_gone(pid_file):
        try:
            return psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return is_gone


@pytest.fixture
def at_terminal(monkeypatch):
    """From now on, the commands take their streams for a terminal, at which the person types `typed`."""

    def at_terminal(typed=""):
        monkeypatch.setattr(sys, "stdin", type("Keyboard", (io.StringIO,), {"isatty": lambda _: True})(typed))
        for stream in (sys.stdout, sys.stderr):
            monkeypatch.setattr(stream, "isatty", lambda: True)

    return at_terminal
