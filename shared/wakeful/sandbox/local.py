"""The Sandbox on a laptop and inside the Lambda function: each program is a fork of a warm server."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from threading import Event, RLock

from wakeful.errors import Unavailable
from wakeful.ports.sandbox import FAILED, WORKSPACE, CodeRequest, Language, Outcome, Progress
from wakeful.sandbox.program import Program
from wakeful.sandbox.scratch import scratch
from wakeful.sandbox.supervisor import supervise

PROGRAM_ENV = {
    "HOME": WORKSPACE,
    "USER": "sandbox",
    "TMPDIR": "/tmp",
    "LANG": "C.UTF-8",
    "PATH": "/usr/local/bin:/usr/bin:/bin",
}
PYTHON = (sys.executable, "-I", "-S", "-X", "utf8")  # Isolated from the user's settings and packages.
CODE_FLAGS = {"bash": [], "python": ["-c"], "javascript": ["-e"]}


class ProcessSandbox:
    def __init__(self, engines: Path | None = None) -> None:
        """`engines` is the folder of compiled interpreters. By default it is in the user's cache."""
        self._engines = engines
        self._lock = RLock()
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def prepare(self, language: Language, progress: Progress = lambda step: None) -> None:
        if sys.platform == "win32":
            raise Unavailable("The sandboxes need Linux or macOS. On Windows, run Wakeful inside WSL.")
        from wakeful.sandbox import build  # Imported late, because Windows has no fcntl.

        self._engines = self._engines or build.engines_folder(build.native_target())
        build.build(self._engines, language, progress)

    def run(self, request: CodeRequest, stopped: Event) -> Outcome:
        self.prepare(request.language)
        try:
            with scratch(request) as files:
                program = Program(
                    language=request.language,
                    argv=[*CODE_FLAGS[request.language], request.code],
                    env=PROGRAM_ENV,
                    cwd=WORKSPACE,
                    root=str(files.root),
                    folders=files.loader.folders,
                    shebangs={path: file.shebang for path, file in request.files.items() if file.shebang},
                    seconds=request.limits.seconds,
                    memory_bytes=request.limits.memory_bytes,
                    file_bytes=request.limits.file_bytes,
                )
                return supervise(self._connect(), program, files, stopped)
        except OSError as error:
            raise Unavailable(f"{FAILED}: {error.strerror}.") from error

    def close(self) -> None:
        """Ends the server and its programs. The server also ends by itself when this process does."""
        with self._lock:
            if self._server:
                (server, client), self._server = self._server, None
                client.close()
                server.communicate()

    def _connect(self) -> socket.socket:
        with self._lock:
            if not self._server or self._server[0].poll() is not None:
                self.close()
                self._server = self._start()
            return self._server[1]

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        path = [str(Path(__file__).parents[2]), *(each for each in sys.path if Path(each).is_absolute())]
        code = f"import sys; sys.path[:] = {path!r}; from wakeful.sandbox.server import main; main()"
        # The server gets no other variable of the host's, but Python may need this one to start.
        env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        client, requests = socket.socketpair()
        with requests:
            descriptors = requests.fileno(), client.fileno()
            server = subprocess.Popen(
                [*PYTHON, "-c", code, *map(str, descriptors), str(self._engines)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env={**env, "TOKIO_WORKER_THREADS": "2"},  # The default is a thread and stack per core.
                cwd="/",
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C must reach only the parent, which ends its calls cleanly.
            )
        return server, client
