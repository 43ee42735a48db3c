"""A cap on a request's total time. A socket timeout is not enough, since each byte restarts it."""

import socket
import threading
import time
from contextlib import suppress
from typing import Any, Self

from wakeful import background


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
        self._sockets: list[socket.socket] = []
        self._lock = threading.Lock()
        self._exited = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exited.set()
        with self._lock:
            while self._sockets:
                self._sockets.pop().close()

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self._end

    def left(self) -> float:
        """The seconds that remain. Raises TimeoutError once there are none."""
        seconds = self._end - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return seconds

    def trace(self, event: str, info: dict[str, Any]) -> None:
        """httpcore's hook for each new connection."""
        if event == "connection.connect_tcp.complete":
            self.watch(info["return_value"].get_extra_info("socket"))

    def watch(self, opened: socket.socket) -> None:
        """Shuts the socket down when the time is up. TLS takes over a socket, so this keeps a copy."""
        with self._lock:
            self._sockets.append(opened.dup())
        background.start(self._shut_down_in_time)

    def _shut_down_in_time(self) -> None:
        if self._exited.wait(self._end - time.monotonic()):
            return
        with self._lock:
            for each in self._sockets:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
