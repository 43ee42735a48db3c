"""Saving a trigger. Every change goes through here, so its due rows and endpoint always agree with it."""

from wakeful.errors import NotFound
from wakeful.manifest.reading.problems import shown
from wakeful.store.deliveries import Delivery
from wakeful.store.installs import Install
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.trigger_jobs import TriggerJob
from wakeful.store.triggers import Deadline, InstalledTrigger, Sweep
from wakeful.triggers.kind import kind_of


def find(store: Store, install_id: str, name: str) -> InstalledTrigger:
    if found := store.get(InstalledTrigger.at(install_id, name)):
        return found
    names = ", ".join(other.name for other in store.all(InstalledTrigger.of(install_id)))
    raise NotFound(
        f"This agent has no trigger {shown(name)}. " + (f"It has: {names}." if names else "It has none.")
    )


def current(tx: Transaction, job: TriggerJob | Delivery) -> InstalledTrigger | None:
    """The trigger that a job was planned for, unless it or its install has been removed since."""
    return _existing(tx, job.install, job.name, job.trigger_id)


def reread(tx: Transaction, installed: InstalledTrigger) -> InstalledTrigger:
    """The trigger as it stands in this transaction, for a request that found it a moment ago."""
    if (found := _existing(tx, installed.install, installed.name, installed.id)) is None:
        raise NotFound(f"The trigger {installed.name} has just been removed.")
    return found


def save(tx: Transaction, new: InstalledTrigger) -> InstalledTrigger:
    old, kind = tx.get(new.ref), kind_of(new)
    if new == old:
        return new
    new = _plan_deadline(tx, old, kind.update(tx, old, new))
    if not new.live:
        kind.stop(tx, new)
    elif not (old and old.live and old.trigger.definition == new.trigger.definition):
        kind.start(tx, new)
    tx.put(new)
    return new


def remove(tx: Transaction, installed: InstalledTrigger) -> None:
    kind = kind_of(installed)
    tx.delete(installed.ref)
    kind.stop(tx, installed)
    kind.forget(tx, installed)
    if installed.deadline:
        tx.delete(Deadline.at(installed.id))
    tx.plan(Sweep(trigger_id=installed.id))


def _plan_deadline(tx: Transaction, old: InstalledTrigger | None, new: InstalledTrigger) -> InstalledTrigger:
    """An expectation counts from when it was declared or changed, or the trigger last became live."""
    if not (old and old.live == new.live and old.trigger.expect == new.trigger.expect):
        new = new.but(met_at=tx.now, overdue=False)
    if new.deadline != (old and old.deadline):
        tx.plan(new.job(Deadline), new.deadline) if new.deadline else tx.delete(Deadline.at(new.id))
    return new


def _existing(tx: Transaction, install_id: str, name: str, trigger_id: str) -> InstalledTrigger | None:
    found = tx.get(InstalledTrigger.at(install_id, name))
    return found if found and found.id == trigger_id and tx.store.get(Install.at(install_id)) else None
