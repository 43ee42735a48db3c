"""Checking a delivery and storing it. This is the hottest path, and loads nothing of the engine."""

import hashlib
import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from wakeful.errors import Forbidden, NotFound, Refused, TooFrequent, Unavailable, WakefulError
from wakeful.ports.vault import Vault
from wakeful.store.deliveries import Delivery, Endpoint, Knock, Payload, Receipt, keep, knock, take_back
from wakeful.store.store import DAY, Store
from wakeful.store.transaction import SENDS, Raced
from wakeful.store.trees import save_file
from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.webhook import payloads, senders, signatures
from wakeful.triggers.webhook.payloads import Body

log = logging.getLogger(__name__)
INLINE_BYTES = 4096


@dataclass(frozen=True)
class Accepted:
    id: str
    duplicate: bool


@dataclass(frozen=True)
class Challenge:
    text: str


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def accept(
    store: Store,
    vault: Callable[[], Vault],
    settings: TriggerSettings,
    secret: str,
    headers: Mapping[str, str],
    raw: bytes,
) -> Accepted | Challenge:
    """The names of `headers` are in lower case."""
    knocked = _admit(store, settings, secret)
    endpoint = knocked.endpoint
    try:
        body = _checked(endpoint, vault, headers, raw, knocked.at)
    except WakefulError:
        take_back(store, knocked)
        raise
    if challenge := senders.challenge(body.document):
        return Challenge(challenge)

    payload = as_payload(store, body, headers)
    delivery = Delivery(
        trigger_id=endpoint.trigger_id, install=endpoint.install, name=endpoint.name, payload=payload
    )
    receipt = Receipt(
        trigger_id=endpoint.trigger_id,
        key=digest_of(senders.retry_id(headers, body.document) or payload.id),
        delivery_id=payload.id,
        expires_at=payload.received_at + DAY,
    )
    for _ in range(SENDS):
        try:
            stored = keep(store, knocked, delivery, receipt)
        except Raced:
            knocked = _admit(store, settings, secret)
            continue
        # The file of a retry is left to expire: this function's role may delete nothing.
        about = {"delivery_id": stored, "install": endpoint.install, "trigger": endpoint.name}
        log.info("A delivery is stored.", extra={**about, "duplicate": stored != payload.id})
        return Accepted(stored, duplicate=stored != payload.id)
    raise Unavailable("The store is too busy. Try again in a moment.")


def as_payload(store: Store, body: Body, headers: Mapping[str, str]) -> Payload:
    binary = isinstance(body.content, bytes)
    data = body.content if isinstance(body.content, bytes) else body.content.encode(errors="replace")
    file = save_file(store, "/deliveries/", data) if binary or len(data) > INLINE_BYTES else None
    return Payload(
        id=store.new_id("dlv"),
        received_at=store.clock.now(),
        media_type=body.media_type,
        headers=senders.event_headers(headers),
        size=len(data),
        text=None if file else data.decode(),
        file=file,
        binary=binary,
    )


def _admit(store: Store, settings: TriggerSettings, secret: str) -> Knock:
    if (knocked := knock(store, digest_of(secret))) is None:
        raise NotFound("There is no such webhook. Its URL may have been replaced by a new one.")
    if knocked.number > settings.webhook_per_minute:
        message = (
            f"This webhook takes {settings.webhook_per_minute:,} deliveries a minute. Send it again later."
        )
        raise TooFrequent(message, retry_after=math.ceil(knocked.seconds_left))
    return knocked


def _checked(
    endpoint: Endpoint, vault: Callable[[], Vault], headers: Mapping[str, str], raw: bytes, now: float
) -> Body:
    payloads.check_size(raw)
    if endpoint.verify and endpoint.sealed:
        try:
            secret = vault().open(endpoint.sealed, endpoint.vault_context)
        except Forbidden:
            raise WakefulError("The signing secret can no longer be read. Make a new URL.") from None
        signatures.verify(endpoint.verify, secret, headers, raw, now)
    if not endpoint.open:
        raise Refused("This webhook is switched off. Whoever installed the agent can switch it on.")
    return payloads.read_body(raw, headers)
