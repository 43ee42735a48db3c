"""Sees one call through: gathers its output, and ends it at the first limit that it breaks."""

import selectors
import socket
import time
from contextlib import closing, suppress
from threading import Event
from typing import cast, get_args

from wakeful.errors import Unavailable
from wakeful.ports.sandbox import FAILED, Breach, Outcome
from wakeful.remedies import Remedy
from wakeful.sandbox.program import Process, Program
from wakeful.sandbox.scratch import Breached, Scratch

SURVEY_SECONDS = 0.1
DYING_SECONDS = 10


def watch(server: socket.socket, program: Program, scratch: Scratch, stopped: Event) -> Outcome:
    alarm, far = socket.socketpair()
    with alarm:
        with far:
            process = Process.start(server, program.language, far.fileno())
        heard = {end: bytearray() for end in (process.stdout, process.stderr, process.leash, alarm)}
        breach: Breach | None = None
        try:
            with closing(process):
                with suppress(ConnectionError):  # Then it did not start, and the alarm says why.
                    process.stdin.sendall(program.encode())
                    process.stdin.shutdown(socket.SHUT_WR)
                _listen(heard, process, alarm, scratch, stopped)
        except Breached as broken:
            breach = broken.breach
        finally:
            _await_end(alarm)
    stdout, stderr = (
        heard[end][: scratch.limits.output_bytes].decode(errors="replace")
        for end in (process.stdout, process.stderr)
    )
    if breach is None:
        if not heard[process.leash]:
            raise Unavailable(f"{FAILED}: its server ended. Try again.")
        try:
            written, deleted = scratch.changes()
            return Outcome(heard[process.leash][0], stdout, stderr, None, written, deleted)
        except Breached as broken:
            breach = broken.breach
    return Outcome(1, stdout, stderr, breach)


def _listen(
    heard: dict[socket.socket, bytearray],
    process: Process,
    alarm: socket.socket,
    scratch: Scratch,
    stopped: Event,
) -> None:
    """Returns once every process has ended. Programs spend real time, so this does not use the Clock port."""
    limits = scratch.limits
    deadline, next_survey = time.monotonic() + limits.seconds, time.monotonic() + SURVEY_SECONDS
    with selectors.PollSelector() as selector:
        for end in heard:
            selector.register(end, selectors.EVENT_READ, end)
        while selector.get_map():
            ready = selector.select(SURVEY_SECONDS)
            for key, _ in ready:
                if chunk := key.data.recv(2**16):
                    heard[key.data] += chunk
                else:
                    selector.unregister(key.data)
            # What was printed before an alarm is read first.
            if heard[alarm] and not ready:
                break
            if len(heard[process.stdout]) + len(heard[process.stderr]) > limits.output_bytes:
                raise Breached("output")
            if stopped.is_set():
                raise Breached("stopped")
            if time.monotonic() > deadline:
                raise Breached("time")
            if time.monotonic() > next_survey:
                scratch.survey()
                next_survey = time.monotonic() + SURVEY_SECONDS
    if reason := heard[alarm].decode(errors="replace").partition("\n")[0]:
        if reason in get_args(Breach):
            raise Breached(cast(Breach, reason))
        raise Unavailable(f"{FAILED}: {reason}.", Remedy("rebuild_sandbox"))


def _await_end(alarm: socket.socket) -> None:
    """The files are not touched while any process of the call could still change them."""
    alarm.settimeout(DYING_SECONDS)
    try:
        while alarm.recv(4096):
            pass
    except TimeoutError:
        raise Unavailable(f"{FAILED}: a process would not end. Try again.") from None
