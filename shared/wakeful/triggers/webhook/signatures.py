"""Checking a sender's signature, on the bytes as they came."""

import hmac
from base64 import b64decode, b64encode
from collections.abc import Mapping

from wakeful.errors import Invalid, Unauthenticated
from wakeful.store.deliveries import Scheme

TOLERANCE = 300  # Seconds by which a signed time may be off. Beyond that it may be a replay.
_HEADERS: dict[Scheme, str] = {
    "github": "X-Hub-Signature-256",
    "stripe": "Stripe-Signature",
    "slack": "X-Slack-Signature",
    "attio": "Attio-Signature",
    "standard": "webhook-signature",
}


def signing_key(scheme: Scheme, secret: str) -> bytes:
    if scheme != "standard":
        return secret.encode()
    encoded = secret.removeprefix("whsec_").rstrip("=")
    try:
        if key := b64decode(encoded + "=" * (-len(encoded) % 4), validate=True):
            return key
    except ValueError:
        pass
    raise Invalid("A Standard Webhooks secret is base64, usually after whsec_. Copy it from the sender.")


def verify(scheme: Scheme, secret: str, headers: Mapping[str, str], body: bytes, now: float) -> None:
    def header(name: str) -> str:
        # Svix sends Standard Webhooks under its own prefix.
        return (headers.get(name) or headers.get(name.replace("webhook-", "svix-"), "")).strip()

    def digest(prefix: str) -> bytes:
        return hmac.digest(signing_key(scheme, secret), prefix.encode(errors="replace") + body, "sha256")

    given, signed_at = header(_HEADERS[scheme].lower()), None
    if scheme == "github":
        offered, expected = [given], f"sha256={digest('').hex()}"
    elif scheme == "attio":
        offered, expected = [given], digest("").hex()
    elif scheme == "slack":
        signed_at = header("x-slack-request-timestamp")
        offered, expected = [given], f"v0={digest(f'v0:{signed_at}:').hex()}"
    elif scheme == "stripe":
        offered = [part.strip() for part in given.split(",")]
        signed_at = next((part[2:] for part in offered if part.startswith("t=")), "")
        expected = f"v1={digest(f'{signed_at}.').hex()}"
    else:
        signed_at, message = header("webhook-timestamp"), header("webhook-id")
        offered, expected = given.split(), f"v1,{b64encode(digest(f'{message}.{signed_at}.')).decode()}"

    if not any(hmac.compare_digest(one.encode(errors="replace"), expected.encode()) for one in offered):
        problem = "does not match" if given else "is missing"
        raise Unauthenticated(f"{_HEADERS[scheme]} {problem}. Give the sender this URL's signing secret.")
    if signed_at is not None and not _is_recent(signed_at, now):
        raise Unauthenticated(f"The signature's time is more than {TOLERANCE // 60} minutes from ours.")


def _is_recent(seconds: str, now: float) -> bool:
    return seconds.isdecimal() and len(seconds) < 15 and abs(int(seconds) - now) <= TOLERANCE
