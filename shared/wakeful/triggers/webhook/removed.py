"""Keeping the URL and the history of a webhook that a release removes, in case the webhook comes back."""

from collections.abc import Mapping

from wakeful.manifest.triggers import Trigger
from wakeful.notify.inbox import notify
from wakeful.store.deliveries import Endpoint, RemovedWebhook
from wakeful.store.installs import Install
from wakeful.store.store import DAY, Store
from wakeful.store.transaction import Transaction
from wakeful.store.triggers import InstalledTrigger, Sweep
from wakeful.triggers import planning


def webhook_names(triggers: Mapping[str, Trigger]) -> list[str]:
    return [name for name, trigger in triggers.items() if trigger.kind == "webhook"]


def set_aside(tx: Transaction, install: Install, installed: InstalledTrigger, digest: str) -> None:
    """Removes a webhook whose URL has this digest. The URL stops, but is kept."""
    kept = RemovedWebhook(
        install=install.id,
        name=installed.name,
        trigger_id=installed.id,
        endpoint=tx.need(Endpoint.at(digest)),
        expires_at=tx.now + tx.store.retention,
    )
    planning.remove(tx, installed)
    tx.plan(Sweep(trigger_id=installed.id, keep_history=True))
    tx.put(kept)
    if install.source == "published":  # Otherwise the installer made the change themselves.
        text = (
            f"An update removed the webhook {installed.name}, so its URL takes no deliveries. If the webhook "
            "was renamed, give the sender a URL of the new one. The old URL and its history are kept for "
            f"{tx.store.retention / DAY:g} days, and work again if {installed.name} comes back."
        )
        notify(tx, install.user, install.agent, "update", text, install=install.id)


def bring_back(tx: Transaction, new: InstalledTrigger) -> InstalledTrigger:
    """Gives a new webhook the id and the URL that its name last had, if they are still kept."""
    if new.trigger.kind != "webhook" or (kept := tx.get(RemovedWebhook.at(new.install, new.name))) is None:
        return new
    tx.delete(kept.ref)
    tx.delete(Sweep.at(kept.trigger_id))  # A sweep that is still due would drop new deliveries.
    tx.put(kept.endpoint)
    return new.but(id=kept.trigger_id, endpoint=kept.endpoint.digest)


def history_id(store: Store, install_id: str, name: str) -> str:
    """The id under which the history of this name is stored, also if its webhook was removed."""
    kept = store.get(RemovedWebhook.at(install_id, name))
    if kept and store.get(InstalledTrigger.at(install_id, name)) is None:
        return kept.trigger_id
    return planning.find(store, install_id, name).id


def forget(tx: Transaction, kept: RemovedWebhook) -> None:
    tx.delete(kept.ref)
    tx.plan(Sweep(trigger_id=kept.trigger_id))
