"""Saving a trigger. Every change goes through here, so its due rows and endpoint always agree with it."""

import math

from wakeful.errors import NotFound
from wakeful.manifest.reading.problems import shown
from wakeful.manifest.triggers import Watch
from wakeful.store.deliveries import Closer, Endpoint
from wakeful.store.installs import Install
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.triggers import InstalledTrigger, Poll, Slot, Sweep, WatchMemory
from wakeful.store.users import User


def find(store: Store, install_id: str, name: str) -> InstalledTrigger:
    if found := store.get(InstalledTrigger.of(install_id).at(name)):
        return found
    names = ", ".join(other.name for other in store.all(InstalledTrigger.of(install_id)))
    raise NotFound(
        f"This agent has no trigger {shown(name)}. " + (f"It has: {names}." if names else "It has none.")
    )


def current(tx: Transaction, install_id: str, name: str, trigger_id: str) -> InstalledTrigger | None:
    """The trigger that some work was planned for, unless it or its install has been removed since."""
    found = tx.get(InstalledTrigger.of(install_id).at(name))
    return found if found and found.id == trigger_id and tx.store.get(Install.at(install_id)) else None


def save(tx: Transaction, new: InstalledTrigger) -> InstalledTrigger:
    old = tx.get(new.ref)
    if new == old:
        return new
    if not old or (accepts(new) and not accepts(old)) or _interval(old) != _interval(new):
        new = new.but(anchor=float(math.ceil(tx.now)))
    was = old.trigger if old and old.live else None

    if not new.live:
        _stop(tx, new)
    elif new.trigger.schedule and (not was or was.schedule != new.trigger.schedule):
        replan_slot(tx, new)
    elif new.trigger.watch and (not was or was.watch != new.trigger.watch):
        tx.plan(Poll(trigger_id=new.id, install=new.install, name=new.name))
    elif new.trigger.webhook and old and (not was or was.webhook != new.trigger.webhook):
        schedule_window_close(tx, new, tx.now)

    if old and _subject(old.trigger.watch) != _subject(new.trigger.watch):
        _forget_page(tx, new)
        new = new.but(failed_polls=0)
    if old and new.endpoint and (accepts(old), old.trigger) != (accepts(new), new.trigger):
        tx.put(in_step(tx.need(Endpoint.at(new.endpoint)), new))
    tx.put(new)
    return new


def remove(tx: Transaction, installed: InstalledTrigger) -> None:
    tx.delete(installed.ref)
    _stop(tx, installed)
    _forget_page(tx, installed)
    tx.delete(Closer.at(installed.id))
    if installed.endpoint:
        tx.delete(Endpoint.at(installed.endpoint))
    tx.plan(Sweep(trigger_id=installed.id))


def in_step(endpoint: Endpoint, installed: InstalledTrigger) -> Endpoint:
    """An endpoint holds all that a delivery needs to know of its trigger, which spares it a read."""
    assert installed.trigger.webhook
    return endpoint.but(open=accepts(installed), window=installed.trigger.webhook.coalesce_seconds)


def accepts(installed: InstalledTrigger) -> bool:
    """A paused webhook still takes deliveries."""
    return installed.enabled and installed.armed


def user_zone(tx: Transaction, installed: InstalledTrigger) -> str:
    """Read within the transaction, so that no slot is planned in a zone that has just been left."""
    schedule = installed.trigger.schedule
    if not schedule or schedule.timezone != "user":
        return "UTC"
    install = tx.store.get(Install.at(installed.install))
    user = tx.get(User.at(install.user)) if install else None
    return user.timezone if user else "UTC"


def plan_slot(tx: Transaction, installed: InstalledTrigger) -> None:
    assert installed.trigger.schedule
    slots = installed.trigger.schedule.slots(
        tx.now, anchor=installed.anchor, user_zone=user_zone(tx, installed)
    )
    if (instant := next(slots, None)) is not None:
        slot = Slot(trigger_id=installed.id, install=installed.install, name=installed.name, instant=instant)
        tx.plan(slot, instant)


def replan_slot(tx: Transaction, installed: InstalledTrigger) -> None:
    """A slot whose time has come is left to run, and plans the next one itself."""
    planned = tx.get(Slot.at(installed.id))
    if planned is None or planned.instant > tx.now:
        plan_slot(tx, installed)


def schedule_window_close(tx: Transaction, installed: InstalledTrigger, at: float) -> None:
    """Has the closer look by `at`. One at work is left alone: it cannot end on a stale trigger or lane."""
    due, at = tx.due(Closer.at(installed.id)), max(at, tx.now)
    if due is None or (not due.leased and due.at > at):
        tx.plan(Closer(trigger_id=installed.id, install=installed.install, name=installed.name), at)


def _stop(tx: Transaction, installed: InstalledTrigger) -> None:
    """A closer is left to find out for itself, since it may have a sealed wake to tidy up after."""
    if installed.trigger.schedule:
        tx.delete(Slot.at(installed.id))
    elif installed.trigger.watch:
        tx.delete(Poll.at(installed.id))


def _forget_page(tx: Transaction, installed: InstalledTrigger) -> None:
    if installed.trigger.watch and (memory := tx.get(WatchMemory.at(installed.id))):
        tx.delete(memory.ref)


def _interval(installed: InstalledTrigger) -> float | None:
    return installed.trigger.schedule.interval if installed.trigger.schedule else None


def _subject(watch: Watch | None) -> object:
    return watch and (watch.url, watch.pattern, watch.condition)
