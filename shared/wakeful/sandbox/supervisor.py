"""Supervises one call: collects its output, loads its files, and stops it when it breaks a limit."""

import os
import selectors
import socket
import time
from contextlib import closing, suppress
from threading import Event
from typing import cast, get_args

from wakeful.errors import Unavailable
from wakeful.ports.sandbox import FAILED, AbortReason, Outcome, is_writable
from wakeful.remedies import Remedy
from wakeful.sandbox.program import REQUEST_MARK, Aborted, Process, Program
from wakeful.sandbox.scratch import Scratch

SCAN_SECONDS = 0.1
EXIT_SECONDS = 10


def supervise(server: socket.socket, program: Program, scratch: Scratch, stopped: Event) -> Outcome:
    messages, far = socket.socketpair()
    with messages:
        with far:
            process = Process.start(server, program.language, far.fileno())
        received = {end: bytearray() for end in (process.stdout, process.stderr, process.control, messages)}
        abort_reason: AbortReason | None = None
        try:
            with closing(process):
                with suppress(ConnectionError):  # The process did not start, and `messages` says why.
                    process.stdin.sendall(program.encode())
                    process.stdin.shutdown(socket.SHUT_WR)
                _collect_output(received, process, messages, scratch, stopped)
        except Aborted as error:
            abort_reason = error.reason
        finally:
            _await_end(messages)
    stdout, stderr = (
        received[end][: scratch.limits.output_bytes].decode(errors="replace")
        for end in (process.stdout, process.stderr)
    )
    if abort_reason is None:
        if not received[process.control]:
            raise Unavailable(f"{FAILED}: its server ended. Try again.")
        try:
            written, deleted = scratch.changes()
            loaded = sorted(filter(is_writable, scratch.loader.loaded))
            return Outcome(received[process.control][0], stdout, stderr, None, written, deleted, loaded)
        except Aborted as error:
            abort_reason = error.reason
    return Outcome(1, stdout, stderr, abort_reason)


def _collect_output(
    received: dict[socket.socket, bytearray],
    process: Process,
    messages: socket.socket,
    scratch: Scratch,
    stopped: Event,
) -> None:
    """Returns once every process has ended. Programs run in real time, so the Clock port is not used."""
    limits = scratch.limits
    deadline, next_scan = time.monotonic() + limits.seconds, time.monotonic() + SCAN_SECONDS
    with selectors.PollSelector() as selector:
        for end in received:
            selector.register(end, selectors.EVENT_READ, end)
        while selector.get_map():
            ready = selector.select(SCAN_SECONDS)
            for key, _ in ready:
                chunk, pipes, _, _ = socket.recv_fds(key.data, 2**16, int(key.data is messages))
                if not chunk:
                    selector.unregister(key.data)
                for pipe in pipes:
                    chunk, _, request = chunk.partition(REQUEST_MARK)
                    with os.fdopen(pipe, "wb", buffering=0) as answer, suppress(BrokenPipeError):
                        os.set_blocking(pipe, False)
                        answer.write(bytes([scratch.loader.answer(request.decode(errors="replace"))]))
                received[key.data] += chunk
            # Output that was printed before the abort is read first.
            if received[messages] and not ready:
                break
            if len(received[process.stdout]) + len(received[process.stderr]) > limits.output_bytes:
                raise Aborted("output")
            if stopped.is_set():
                raise Aborted("stopped")
            if time.monotonic() > deadline:
                raise Aborted("time")
            if time.monotonic() > next_scan:
                scratch.scan()
                next_scan = time.monotonic() + SCAN_SECONDS
    if reason := received[messages].decode(errors="replace").partition("\n")[0]:
        if reason in get_args(AbortReason):
            raise Aborted(cast(AbortReason, reason))
        raise Unavailable(f"{FAILED}: {reason}.", Remedy("rebuild_sandbox"))


def _await_end(messages: socket.socket) -> None:
    """Waits for the call's last process, so that none changes the files while they are collected."""
    messages.settimeout(EXIT_SECONDS)
    try:
        while messages.recv(4096):
            pass
    except TimeoutError:
        raise Unavailable(f"{FAILED}: a process would not end. Try again.") from None
