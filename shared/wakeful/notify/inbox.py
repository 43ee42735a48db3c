"""Puts a notification in a user's inbox, in the same transaction as the change that it reports."""

from wakeful.remedies import Remedy
from wakeful.store.notifications import Announce, Notification, Told, Topic
from wakeful.store.store import DAY
from wakeful.store.transaction import Transaction

ONCE_FOR = 32 * DAY  # Longer than any month, so that a monthly cap is reported only once.


def notify(
    tx: Transaction,
    user: str,
    agent: str,
    topic: Topic,
    text: str,
    *,
    install: str | None = None,
    run_id: str | None = None,
    once: str | None = None,
    remedy: Remedy | None = None,
) -> None:
    """`once` is a deduplication key, for an event that several transactions may each try to report."""
    if once is not None:
        if tx.get(Told.at(user, once)):
            return
        tx.put(Told(user=user, occasion=once, expires_at=tx.now + ONCE_FOR))
    notification = Notification(
        id=tx.store.new_id("note"),
        user=user,
        agent=agent,
        topic=topic,
        text=text,
        created_at=tx.now,
        install=install,
        run_id=run_id,
        remedy=remedy,
        expires_at=tx.now + tx.store.retention,
    )
    tx.put(notification)
    tx.plan(Announce(user=user, notification=notification.id))


def link_of(notification: Notification, public_url: str) -> str:
    if notification.run_id:
        return f"{public_url}/runs/{notification.run_id}"
    if notification.install:
        return f"{public_url}/installs/{notification.install}"
    if notification.agent.startswith("@"):  # Without an install, it is about one of the user's creations.
        return f"{public_url}/creations/{notification.agent[1:]}"
    return f"{public_url}/settings"
