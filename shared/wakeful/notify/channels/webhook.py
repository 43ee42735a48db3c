"""A POST that is signed as the Standard Webhooks specification says."""

import secrets
from base64 import b64decode, b64encode
from datetime import UTC, datetime

from standardwebhooks import Webhook

from wakeful.errors import Invalid
from wakeful.notify.channel_kind import (
    Address,
    Attempt,
    ChannelContext,
    ChannelKind,
    FormField,
    Undelivered,
    accept_url,
    as_json,
)
from wakeful.ports.clock import iso

PREFIX = "whsec_"
KEY_BYTES = range(24, 65)
SECRET = FormField(label="Signing secret, if you have one", type="password", required=False)


def accept(to: str, secret: str | None, context: ChannelContext) -> Address:
    if secret and _key_size(secret) not in KEY_BYTES:
        raise Invalid(
            f"A signing secret is {PREFIX} and then 24 to 64 bytes in base64. Leave it out to have one made."
        )
    return accept_url(to, secret or PREFIX + b64encode(secrets.token_bytes(32)).decode(), context)


def send(attempt: Attempt) -> None:
    address, message = attempt.address, attempt.message
    data = {key: value for key, value in vars(message).items() if key != "created_at"}
    event = {"type": f"notification.{message.topic}", "timestamp": iso(message.created_at), "data": data}
    body, now = as_json(event).decode(), int(attempt.context.clock.now())
    signature = Webhook(address.secret or "").sign(message.id, datetime.fromtimestamp(now, UTC), body)
    headers = {"webhook-id": message.id, "webhook-timestamp": str(now), "webhook-signature": signature}
    response = attempt.post(address.to, event, headers)
    try:
        attempt.check(response)
    except Undelivered as failure:
        # A receiver that is being deployed may answer anything. Only 410 means that it wants no more.
        failure.closed, failure.temporary = response.status == 410, response.status != 410
        raise


def _key_size(secret: str) -> int:
    text = secret.removeprefix(PREFIX)
    try:
        return len(b64decode(text + "=" * (-len(text) % 4), validate=True))
    except ValueError:
        return 0


CHANNEL = ChannelKind("Signed webhook", FormField(label="URL"), send, SECRET, accept)
