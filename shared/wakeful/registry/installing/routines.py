"""Routines, on a laptop or in a deployment: each is an unpublished install with at most one schedule."""

import json
from collections.abc import Mapping
from typing import Any, Literal, Self

from wakeful.engine.start import NewRun, start_run
from wakeful.errors import NotFound, Refused, TooFrequent
from wakeful.manifest.agent import Agent, Manifest
from wakeful.manifest.models import DEFAULT_MODEL
from wakeful.manifest.packages.package import Package
from wakeful.manifest.routine import Routine
from wakeful.manifest.rules.policy import Limits, Policy, limits
from wakeful.manifest.tools.grants import FUNCTIONS, WEB
from wakeful.manifest.triggers import Trigger
from wakeful.ports.clock import iso
from wakeful.ports.data import Data
from wakeful.registry.installing.unpublished import install_unpublished
from wakeful.registry.people.removal import uninstall
from wakeful.store.installs import Install
from wakeful.store.lanes import Lane, Seat
from wakeful.store.routines import SavedRoutine
from wakeful.store.runs import Run, Status, Usage
from wakeful.store.spend import spent
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.triggers import InstalledTrigger
from wakeful.triggers.firing import MAX_QUEUED, fire_now
from wakeful.triggers.kind import kind_of
from wakeful.triggers.schedule.definition import routine_schedule
from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.sync import switch, sync_triggers

TRIGGER = "routine"
INSTRUCTIONS = "You carry out a routine: a task that your user saved, to be done while they are away."


def dollars(usd: float) -> str:
    """One run often costs less than a cent."""
    return f"${usd:.4f}" if 0 < usd < 1 else f"${usd:,.2f}"


def usage_fields(usage: Usage) -> dict[str, Any]:
    """The fields of a `RoutineRun` that say what it used."""
    return {
        "tokens": usage.total_tokens,
        "seconds": usage.seconds,
        "usd": None if usage.unpriced else usage.usd,
    }


class RoutineRun(Data):
    id: str
    status: Status
    model: str | None
    created_at: str
    finished_at: str | None
    tokens: int
    seconds: float
    usd: float | None = None  # None if the model's price is unknown, or the run's entry holds no cost.
    reply: str | None
    error: str | None

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(
            **run.model_dump(include={"id", "status", "model", "reply", "error"}),
            created_at=iso(run.created_at),
            finished_at=iso(run.finished_at) if run.finished_at else None,
            **usage_fields(run.usage),
        )

    @property
    def cost(self) -> str:
        return "unknown" if self.usd is None else dollars(self.usd)


class RoutineStatus(Data):
    """A routine's definition, its state and its last run."""

    id: str
    name: str
    status: Literal["active", "inactive", "error"]
    enabled: bool
    paused: str | None  # Why.
    failures: int  # In a row.
    cron: str | None
    schedule: str | None
    model: str | None
    prompt: str
    limits: Limits
    usd_this_month: float = 0  # What counts against `usd_per_month`.
    next_run: str | None
    last_run: RoutineRun | None  # The latest that has finished.
    running: bool
    install: str
    definition: dict[str, Any]


def save_routine(
    store: Store,
    user: str,
    routine: Routine,
    closure: Mapping[str, str] | None = None,
    new: bool = False,
) -> SavedRoutine:
    """Idempotent, unless it must be `new`. `closure` has a service for each MCP server."""
    install_id, agent = store.new_id("inst"), _agent(routine, closure or {})

    def record(tx: Transaction) -> SavedRoutine:
        found = tx.get(SavedRoutine.at(user, routine.id))
        if found and new:
            raise Refused(f"There is already a routine {routine.id}. Edit it, or choose another name.")
        saved = SavedRoutine(user=user, install=found.install if found else install_id, routine=routine)
        if saved != found:
            tx.put(saved)
        return saved

    saved = store.transact(record)
    files = {"AGENT.md": INSTRUCTIONS, "routine.json": json.dumps(routine.written(), indent=2)}
    package = Package({path: text.encode() for path, text in files.items()})
    install = install_unpublished(store, user, saved.install, routine.id, package, agent, closure)
    sync_triggers(store, install, agent.manifest.triggers)
    if (trigger := trigger_of(store, saved)) and trigger.enabled != routine.enabled:
        switch(store, install.id, TRIGGER, routine.enabled)
    return saved


def switch_routine(store: Store, saved: SavedRoutine, enabled: bool) -> SavedRoutine:
    """Switching on also ends the pause that ten failures bring."""

    def change(tx: Transaction) -> SavedRoutine:
        if (found := tx.get(saved.ref)) is None:
            raise NotFound(f"The routine {saved.routine.id} has just been deleted.")
        tx.put(switched := found.but(routine=found.routine.but(enabled=enabled)))
        return switched

    switched = store.transact(change)
    if trigger_of(store, switched):
        switch(store, switched.install, TRIGGER, enabled)
    return switched


def remove_routine(store: Store, saved: SavedRoutine) -> None:
    if install := store.get(Install.at(saved.install)):
        uninstall(store, install)
    store.transact(lambda tx: tx.delete(tx.need(saved.ref).ref) if tx.get(saved.ref) else None)


def start_routine(store: Store, settings: TriggerSettings, saved: SavedRoutine) -> str:
    """Gives the id of a run, which waits for any earlier one. It starts also while off or paused."""
    if trigger := trigger_of(store, saved):
        return str(fire_now(store, settings, trigger).run_id)
    run_id, routine = store.new_id("run"), saved.routine

    def change(tx: Transaction) -> Run:
        if (install := tx.get(Install.at(saved.install))) is None:
            raise NotFound(f"The routine {routine.id} has just been deleted.")
        if (lane := tx.get(Lane.at(install.id))) and lane.waiting >= MAX_QUEUED:
            raise TooFrequent(f"{MAX_QUEUED} runs of this routine already wait their turn.", retry_after=30)
        seats = (Seat(lane=install.id), Seat(lane=f"wakes#{saved.user}", permits=settings.wakes_per_user))
        return start_run(
            tx, NewRun(run_id, install, routine.prompt, title=routine.name, unattended=True, seats=seats)
        )

    return store.transact(change).id


def trigger_of(store: Store, saved: SavedRoutine) -> InstalledTrigger | None:
    return store.get(InstalledTrigger.at(saved.install, TRIGGER))


def under_way(store: Store, saved: SavedRoutine) -> list[str]:
    """The ids of the routine's runs that have started or may start, leaving out those that are queued."""
    trigger = trigger_of(store, saved)
    lanes = (store.get(Lane.at(name)) for name in (saved.install, *([trigger.id] if trigger else [])))
    return [run_id for lane in lanes if lane for run_id in lane.holders]


def status(store: Store, saved: SavedRoutine, last_run: RoutineRun | None) -> RoutineStatus:
    routine, trigger = saved.routine, trigger_of(store, saved)
    enabled, paused = (trigger.enabled, trigger.paused) if trigger else (routine.enabled, None)
    failing = paused or (last_run and last_run.status != "success")
    upcoming = kind_of(trigger).next_times(store, trigger, "UTC", 1) if trigger else []
    return RoutineStatus(
        **routine.model_dump(include={"id", "name", "cron", "model", "prompt"}),
        status="inactive" if not enabled else "error" if failing else "active",
        enabled=enabled,
        paused=paused,
        failures=trigger.failures if trigger else 0,
        schedule=trigger.trigger.describe() if trigger else None,
        limits=limits([Policy(budgets=routine.budgets)]),
        usd_this_month=spent(store, saved.user, saved.install),
        next_run=iso(upcoming[0]) if upcoming else None,
        last_run=last_run,
        running=bool(under_way(store, saved)),
        install=saved.install,
        definition=routine.but(enabled=enabled).written(),
    )


def _agent(routine: Routine, closure: Mapping[str, str]) -> Agent:
    triggers = {}
    if routine.cron:
        schedule = routine_schedule(routine.cron, routine.timezone or "user")
        triggers[TRIGGER] = Trigger.model_validate(
            {"schedule": schedule, "prompt": routine.prompt, "enabled": routine.enabled}
        )
    web = (f"{WEB}#{name}" for name in FUNCTIONS[WEB] if name in routine.built_in)
    manifest = {
        "kind": "agent",
        "models": {"default": routine.model or DEFAULT_MODEL},
        "tools": [*web, *routine.connector_grants, *closure],
        "triggers": triggers,
    }
    return Agent(
        manifest=Manifest.model_validate(manifest),
        policy=routine.policy,
        instructions=INSTRUCTIONS,
    )
