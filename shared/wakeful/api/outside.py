"""A bound on the requests that hold a thread while they wait for another server.

Every synchronous route shares one pool of 40 threads with webhook deliveries. A route that reaches the
outside, such as one that checks a token with its provider, must therefore be declared `REACHES_OUTSIDE`.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from threading import Lock

from fastapi import Depends, Request

from wakeful.api.access import Caller
from wakeful.errors import TooFrequent

MAX_PER_USER = 4
MAX_IN_ALL = 20


class OutsideCalls:
    def __init__(self) -> None:
        self._lock = Lock()
        self._users: list[str] = []  # One entry for each request that is under way.

    @contextmanager
    def one_for(self, user_id: str) -> Iterator[None]:
        with self._lock:
            if self._users.count(user_id) >= MAX_PER_USER or len(self._users) >= MAX_IN_ALL:
                raise TooFrequent("Too many requests already wait for another server.", retry_after=5)
            self._users.append(user_id)
        try:
            yield
        finally:
            with self._lock:
                self._users.remove(user_id)


async def _bounded(request: Request, user: Caller) -> AsyncIterator[None]:
    with request.app.state.outside_calls.one_for(user.id):
        yield


REACHES_OUTSIDE = [Depends(_bounded)]
