"""Runs work that may hang, so that the caller can stop waiting for it.

The threads are daemons, because Python waits for a ThreadPoolExecutor's threads before it exits.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

T = TypeVar("T")
Task = Callable[[], None]
MAX_IDLE = 8  # Threads that are kept for later work, since starting one costs more than most work does.

_idle: list[SimpleQueue[Task]] = []  # Each waiting thread has a queue of its own.
if hasattr(os, "register_at_fork"):  # A forked process has none of its parent's threads.
    os.register_at_fork(after_in_child=_idle.clear)


def start(task: Task) -> None:
    """Begins the task at once on another thread, however many others are still running."""
    try:
        tasks = _idle.pop()
    except IndexError:
        tasks = SimpleQueue()
        Thread(target=_serve, args=(tasks,), daemon=True).start()
    tasks.put(task)


def in_background(work: Callable[..., T], *arguments: object) -> Future[T]:
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    start(run)
    return outcome


def _serve(tasks: SimpleQueue[Task]) -> None:
    while True:
        Context().run(tasks.get())  # So that no task sees the context variables of an earlier one.
        if len(_idle) >= MAX_IDLE:
            return
        _idle.append(tasks)
