"""Marking a connection or a key that its service no longer accepts, and telling its user once."""

from wakeful.errors import WakefulError
from wakeful.net import Net
from wakeful.notify.inbox import PLATFORM_NAME, notify
from wakeful.remedies import Remedy
from wakeful.store.connections import Connection, ServiceSecret
from wakeful.store.creations import Creation
from wakeful.store.store import DAY, Store
from wakeful.store.transaction import Transaction
from wakeful.tools.services.api import Access, Api, Credential
from wakeful.tools.services.connections.keyring import Keyring
from wakeful.tools.services.provider import Provider
from wakeful.triggers.sync import resume_after_reconnect


def still_accepted(keyring: Keyring, net: Net, provider: Provider, token: str | None) -> bool:
    """Asks whose token it is, since a service may answer 401 by mistake, or for one path alone."""
    api = Api(Access(net, keyring.store.clock, provider, lambda: Credential(token)))
    try:
        return provider.account(api.get) is not None
    except (WakefulError, LookupError, TypeError):
        return False


def mark_dead(keyring: Keyring, provider: Provider, seen: Connection, *, lapsed: bool = False) -> None:
    """Does nothing if the tokens have been replaced since `seen` was read."""

    def change(tx: Transaction) -> None:
        if (found := tx.get(seen.ref)) is None or found.version != seen.version:
            return
        tx.put(found.but(lapsed=True, renewer=None, renewing_until=0) if lapsed else found.but(rejected=True))
        if not (found.dead or keyring.on_this_machine):
            text = (
                f"{provider.title} no longer accepts your credential, so your agents cannot use it. "
                "Connect it again. Triggers that keep failing meanwhile are paused until you do."
            )
            # A service that rejects only some calls sets and clears the mark again and again.
            once = f"connection:{found.name}:{found.connected_at}"
            notify(
                tx,
                found.user,
                PLATFORM_NAME,
                "connection",
                text,
                remedy=found.remedy,
                once=once,
                once_for=DAY,
            )

    keyring.store.transact(change)


def mark_working(keyring: Keyring, seen: Connection) -> None:
    def change(tx: Transaction) -> None:
        if (found := tx.get(seen.ref)) and found.version == seen.version:
            tx.put(found.but(rejected=False))

    keyring.store.transact(change)
    resume_after_reconnect(keyring.store, seen.user, seen.name)


def mark_key(store: Store, marked: ServiceSecret) -> None:
    """Stores whether a publisher's key is rejected, unless the key has been replaced since it was read."""

    def change(tx: Transaction) -> None:
        if tx.get(marked.ref) != marked.but(rejected=not marked.rejected):
            return
        tx.put(marked)
        if marked.rejected and (creation := store.get(Creation.at(marked.address))):
            notify(
                tx,
                creation.publisher,
                marked.address,
                "connection",
                f"{marked.origin} no longer accepts this service's key, so no agent can use the service.",
                remedy=Remedy("set_key", marked.address),
                once=f"key:{marked.address}",
                once_for=DAY,
            )

    store.transact(change)
