"""Webhook endpoints and their deliveries. The webhook function loads this, so it imports little."""

from contextlib import suppress
from dataclasses import dataclass

from wakeful.errors import Unavailable
from wakeful.ports.data import Data
from wakeful.ports.queue import QueueName
from wakeful.ports.table import ConditionFailed, Conflict, Item, UnknownOutcome, Update
from wakeful.store.codec import decode
from wakeful.store.record import Expiring, Job, Record, Ref, Span
from wakeful.store.schemes import SchemeName
from wakeful.store.store import Store
from wakeful.store.transaction import SENDS, Taken, Transaction
from wakeful.store.trees import StoredFile
from wakeful.store.trigger_jobs import TriggerJob

RATE_SECONDS = 60


class Endpoint(Record):
    """One secret URL. Its item also counts requests, and writing the record sets that count back."""

    digest: str
    trigger_id: str
    install: str
    name: str
    created_at: float
    open: bool = True
    window: int = 0  # The trigger's `coalesce_seconds`.
    verify: SchemeName | None = None
    sealed: str | None = None  # The signing secret.
    counting_since: float = 0

    @staticmethod
    def at(digest: str) -> Ref["Endpoint"]:
        return Ref(Endpoint, f"endpoint#{digest}", "endpoint")

    @property
    def ref(self) -> Ref["Endpoint"]:
        return self.at(self.digest)

    @property
    def vault_context(self) -> str:
        return f"webhook:{self.trigger_id}"


class Receipt(Expiring):
    """Recognises a sender's retry. It also proves that a write landed, when its delivery has moved on."""

    trigger_id: str
    key: str
    delivery_id: str

    @property
    def ref(self) -> Ref["Receipt"]:
        return Ref(Receipt, f"receipt#{self.trigger_id}#{self.key}", "receipt")


class Payload(Data):
    """What was delivered, as the agent reads it: `text` if it is short, and else `file`."""

    id: str
    received_at: float
    media_type: str
    headers: dict[str, str] = {}
    size: int
    text: str | None = None
    file: StoredFile | None = None
    binary: bool = False


class Delivery(Job):
    """Due until the trigger's closer is sure to see it, and once more when it has been kept long enough."""

    kind = "trigger.delivery"

    trigger_id: str
    install: str
    name: str
    payload: Payload

    @staticmethod
    def of(trigger_id: str) -> Span["Delivery"]:
        return Span(Delivery, f"deliveries#{trigger_id}", "delivery#")

    @property
    def ref(self) -> Ref["Delivery"]:
        return self.of(self.trigger_id).at(self.payload.id)


class Closer(TriggerJob):
    """Whoever holds its lease is the only one who turns this trigger's deliveries into wakes."""

    kind = "trigger.closer"

    def queue(self) -> QueueName:
        return "dispatch"


class Sealed(Record):
    """A wake has more deliveries than one transaction can remove. They are removed before any other wake."""

    trigger_id: str
    run_id: str
    deliveries: tuple[str, ...]

    @staticmethod
    def at(trigger_id: str) -> Ref["Sealed"]:
        return Ref(Sealed, f"trigger#{trigger_id}", "sealed")

    @property
    def ref(self) -> Ref["Sealed"]:
        return self.at(self.trigger_id)


@dataclass(frozen=True)
class Knock:
    """One request at an endpoint."""

    endpoint: Endpoint
    item: Item
    at: float

    @property
    def seconds_left(self) -> float:
        """Of the minute that is being counted. With none left, this request begins the next."""
        return self.endpoint.counting_since + RATE_SECONDS - self.at

    @property
    def number(self) -> int:
        """Its place in that minute. The request that began the minute is not in the item's count."""
        return int(self.item.attributes["knocks"]) + 1 if self.seconds_left > 0 else 1


def knock(store: Store, digest: str) -> Knock | None:
    """Reads an endpoint and counts a request against it, in one call. None if there is no such endpoint."""
    # A condition can only name a value, and every record has one of these formats.
    for stored_format in range(Endpoint.format, 0, -1):
        update = Update(Endpoint.at(digest).key, add={"knocks": 1}, when={"format": stored_format})
        with suppress(ConditionFailed):
            item = _insist(store, update)
            return Knock(decode(Endpoint, item, store.blobs), item, store.clock.now())
    return None


def take_back(store: Store, knocked: Knock) -> None:
    """Uncounts a refused request, so that nobody without the signing secret can use up the rate."""
    unchanged = {"rev": knocked.item.attributes["rev"]}
    with suppress(ConditionFailed, Unavailable):
        store.table.update(Update(knocked.item.key, add={"knocks": -1}, when=unchanged))


def keep(store: Store, knocked: Knock, delivery: Delivery, receipt: Receipt) -> str:
    """Stores a delivery in one write, unless it is a retry. Gives the id of the one that is stored.

    Raises Raced if another request began the new minute first.
    """
    # By then the closer has taken all but the first of a burst, and their rings find nothing to do.
    closes = delivery.payload.received_at + knocked.endpoint.window
    try:
        tx = _AfterKnock(store, knocked)
        tx.create(receipt)
        tx.plan(delivery, closes)
        tx.commit()
    except Taken:
        tx = _AfterKnock(store, knocked)
        if first := tx.get(receipt.ref):
            return first.delivery_id
        tx.put(receipt)  # The one that held its key has expired.
        tx.plan(delivery, closes)
        tx.commit()
    return delivery.payload.id


def drop(tx: Transaction, delivery: Delivery) -> None:
    tx.delete(delivery.ref)
    if delivery.payload.file:
        tx.discard(delivery.payload.file.blob)


class _AfterKnock(Transaction):
    """Begins a new minute if one is due, without a second read of the endpoint."""

    def __init__(self, store: Store, knocked: Knock) -> None:
        super().__init__(store)
        if knocked.seconds_left <= 0:
            self._read[knocked.item.key] = knocked.item, knocked.endpoint
            self.put(knocked.endpoint.but(counting_since=knocked.at))


def _insist(store: Store, update: Update) -> Item:
    for attempt in range(SENDS):
        try:
            return store.table.update(update)
        except (Conflict, UnknownOutcome):
            store.back_off(attempt)
    raise Unavailable("The store is too busy. Try again in a moment.")
