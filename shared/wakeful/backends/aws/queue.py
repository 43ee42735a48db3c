"""The queues on SQS. A message holds only the key of a due row."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from wakeful.backends.aws.clients import Clients, calling
from wakeful.backends.limits import check_key, check_rings
from wakeful.errors import Invalid, Unavailable
from wakeful.ports.queue import QUEUES, QueueName, Ring
from wakeful.ports.table import Key

_BATCH = 10


class SqsQueue:
    def __init__(self, clients: Clients, urls: Mapping[QueueName, str]) -> None:
        self._clients = clients
        self._urls = urls

    def ring(self, rings: Sequence[Ring]) -> None:
        check_rings(rings)
        fault: Unavailable | None = None
        for queue in QUEUES:
            # A failure of one queue must not stop the messages to the other queues.
            try:
                self._send(queue, [ring for ring in rings if ring.queue == queue])
            except Unavailable as error:
                fault = error
        if fault:
            raise fault

    def _send(self, queue: QueueName, rings: Sequence[Ring]) -> None:
        for start in range(0, len(rings), _BATCH):
            entries: list[Any] = [
                {"Id": str(number), "MessageBody": encode(ring.key), "DelaySeconds": ring.delay}
                for number, ring in enumerate(rings[start : start + _BATCH])
            ]
            with calling("SQS"):
                answer = self._clients.sqs.send_message_batch(QueueUrl=self._urls[queue], Entries=entries)
            if failed := answer.get("Failed"):
                raise Unavailable(f"SQS did not take {len(failed)} rings ({failed[0]['Code']}). Try again.")


def encode(key: Key) -> str:
    """JSON in ASCII, since SQS refuses most control characters."""
    return json.dumps(key._asdict())


def decode(body: str) -> Key:
    try:
        message = json.loads(body)
        key = Key(message["pk"], message["sk"])
        check_key(key)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise Invalid('A queue message must look like {"pk": "...", "sk": "..."}.') from None
    return key
