"""Posts events to a webhook, in order, on a separate thread so that an outage does not delay observing."""

import json
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from threading import Thread

from wakeful.errors import WakefulError
from wakeful.net import Net, Unreachable, host_of
from wakeful.net.addresses import literal
from wakeful.observe.feed import Event
from wakeful.ports.clock import Clock

_PAUSES = (1, 2, 4, 8, 15, 30, 60)
_LONGEST_PAUSE = 300
_MAX_BACKLOG = 10_000


def net_for(url: str, allow_hosts: Iterable[str]) -> Net:
    """A loopback address is always allowed, because it means the user's own `wakeful serve`."""
    host = host_of(url)
    own = address.is_loopback if (address := literal(host)) else host == "localhost"
    return Net([*allow_hosts, *([f"[{host}]:*" if ":" in host else f"{host}:*"] if own else [])])


class Forwarder:
    def __init__(self, url: str, net: Net, clock: Clock, warn: Callable[[str], None]) -> None:
        net.check(url)
        self._url, self._net, self._clock, self._warn = url, net, clock, warn
        self._queue: SimpleQueue[Event | None] = SimpleQueue()
        self._queued = self._delivered = 0
        self._closing = False
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, event: Event) -> None:
        self._queued += 1
        if self._queue.qsize() < _MAX_BACKLOG:
            self._queue.put(event)

    def close(self, seconds: float | None = None) -> int:
        """Waits for what is left, and gives the number of events that were not delivered."""
        self._closing = True
        self._queue.put(None)
        self._thread.join(seconds)
        return self._queued - self._delivered

    def _run(self) -> None:
        while event := self._queue.get():
            try:
                self._deliver(event)
                self._delivered += 1
            except WakefulError as error:
                self._warn(f"{event.type} was not forwarded: {error}")
                if self._closing and isinstance(error, Unreachable):
                    return  # Every remaining event would take just as long to fail.

    def _deliver(self, event: Event) -> None:
        headers = {"content-type": "application/json", "webhook-id": event.id, "idempotency-key": event.id}
        body, host = json.dumps(event.to_json()), host_of(self._url)  # The path is a secret.
        for pause in (*_PAUSES, None):
            asked = 0.0
            try:
                answer = self._net.request(
                    "POST", self._url, headers=headers, content=body, timeout=15, redirects=0
                )
            except Unreachable as error:
                problem = str(error)
            else:
                if answer.ok:
                    return
                problem = f"{host} answered {answer.status}."
                asked = answer.retry_after(self._clock.now()) or 0
                if answer.status < 500 and answer.status not in (408, 429):
                    raise WakefulError(f"{problem} Check that the URL is the trigger's current one.")
            if pause is None:
                raise Unreachable(problem)
            if pause == _PAUSES[0]:
                self._warn(f"{problem} Trying again.")
            self._clock.sleep(min(max(pause, asked), _LONGEST_PAUSE))
