"""Answering a ring: claim the due row, and give it to the use case for its kind."""

import math
from collections.abc import Callable, Mapping
from importlib import import_module
from threading import Event
from typing import Any

from wakeful.errors import WakefulError
from wakeful.ports.table import Key
from wakeful.runs.platform import Platform
from wakeful.store import tick as ticking
from wakeful.store.claims import claim, give_back
from wakeful.store.due import SHARDS, Claim, LeaseLost, Lifetime
from wakeful.store.record import Job

# A use case ends by finishing its claim, or by planning the row anew. If it raises, the row is tried again.
UseCase = Callable[[Platform, Claim[Any], Lifetime], None]
Jobs = Mapping[type[Job], UseCase]

# A kind, up to its first dot, names the module here whose `JOBS` has it. It is imported on demand.
AREAS = {
    "run": "runs.configuring",
    "settle": "wiring.settle",
    "trigger": "wiring.triggers",
    "notify": "wiring.notify",
    "registry": "wiring.registry",
}


def answer(platform: Platform, key: Key, deadline: float = math.inf, ending: Event | None = None) -> bool:
    """Whether there was anything to do. `deadline` is when this worker will be stopped."""
    held = claim(platform.store, key, _job_type)
    if held is None:
        return False
    try:
        _jobs(held.job.kind)[type(held.job)](platform, held, Lifetime(deadline, ending or Event()))
    except LeaseLost:
        pass
    except Exception:
        give_back(platform.store, held)
        raise
    return True


def tick(platform: Platform) -> ticking.Ticked:
    return ticking.tick(platform.store, threads=SHARDS if platform.deployed else 1)


def _jobs(kind: str) -> Jobs:
    area = AREAS.get(kind.partition(".")[0])
    return import_module(f"wakeful.{area}").JOBS if area else {}


def _job_type(kind: str) -> type[Job]:
    for job_type in _jobs(kind):
        if job_type.kind == kind:
            return job_type
    raise WakefulError(f"Work of the kind {kind!r} was stored by a newer Wakeful. Upgrade this one.")
