"""The table of jobs: which use case takes each kind of due row. Every worker comes in through `answer`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

from wakeful.engine.loop import take_run
from wakeful.errors import WakefulError
from wakeful.notify import sending
from wakeful.ports.table import Key
from wakeful.registry.installing import trials, unpublished, updates
from wakeful.registry.people import export, removal
from wakeful.registry.publishing.withdrawals import report_withdrawal
from wakeful.runs.channels import channel_context
from wakeful.runs.configuring import configure, situation_of
from wakeful.runs.firing import poll
from wakeful.runs.platform import Platform
from wakeful.runs.settling import settle
from wakeful.store.channels import Send, Trial
from wakeful.store.claims import claim, give_back
from wakeful.store.deliveries import Closer, Delivery
from wakeful.store.due import Claim, LeaseLost, Lifetime
from wakeful.store.exports import WriteExport
from wakeful.store.notifications import Announce
from wakeful.store.orphans import CollectOrphans, collect_orphans
from wakeful.store.record import J, Job
from wakeful.store.registry_jobs import (
    EraseInstall,
    EraseUser,
    Refresh,
    RefreshTrials,
    ReportWithdrawal,
    Retire,
    Rezone,
    Spread,
)
from wakeful.store.runs import RunJob, Settle
from wakeful.store.triggers import Deadline, ManualPoll, Poll, Slot, Sweep
from wakeful.store.versions import ExpireVersions, expire_versions
from wakeful.triggers.expectations import take_deadline
from wakeful.triggers.schedule.kind import take_slot
from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.sweeping import sweep
from wakeful.triggers.webhook.windows import close_windows, take_delivery


@dataclass(frozen=True)
class Handler(Generic[J]):
    """`take` ends by finishing its claim, or by planning the row anew. If it raises, the row is retried."""

    job: type[J]
    take: Callable[[Platform, Claim[J], Lifetime], None]


def _run(platform: Platform, held: Claim[RunJob], lifetime: Lifetime) -> None:
    take_run(platform.store, held, lifetime, partial(configure, platform), partial(situation_of, platform))


def _erase_user(platform: Platform, held: Claim[EraseUser], _: Lifetime) -> None:
    from wakeful.runs.connections import disconnect  # Few jobs need the connectors.

    removal.erase_user(platform.store, held, partial(disconnect, platform))


def _sender(platform: Platform) -> sending.Sender:
    return sending.Sender(platform.vault, channel_context(platform), platform.public_url)


_HANDLERS: list[Handler[Any]] = [
    # From a trigger to a run,
    Handler[Delivery](Delivery, lambda p, held, _: take_delivery(p.store, held)),
    Handler[Closer](Closer, lambda p, held, _: close_windows(p.store, p.config.read(TriggerSettings), held)),
    Handler[Slot](Slot, lambda p, held, _: take_slot(p.store, p.config.read(TriggerSettings), held)),
    Handler[Poll](Poll, lambda p, held, _: poll(p, held)),
    Handler[ManualPoll](ManualPoll, lambda p, held, _: poll(p, held)),
    Handler[RunJob](RunJob, _run),
    # and from the run to a notification.
    Handler[Settle](Settle, lambda p, held, _: settle(p.store, held)),
    Handler[Deadline](Deadline, lambda p, held, _: take_deadline(p.store, held)),
    Handler[Announce](Announce, lambda p, held, _: sending.announce(p.store, held)),
    Handler[Send](Send, lambda p, held, _: sending.send(p.store, _sender(p), held)),
    Handler[Trial](Trial, lambda p, held, _: sending.send_trial(p.store, _sender(p), held)),
    # Keeping installs up to date.
    Handler[Refresh](Refresh, lambda p, held, _: updates.refresh(p.store, held)),
    Handler[Spread](Spread, lambda p, held, _: updates.spread(p.store, held)),
    Handler[RefreshTrials](
        RefreshTrials, lambda p, held, _: trials.refresh_trials(p.store, p.known_to, held)
    ),
    Handler[ReportWithdrawal](ReportWithdrawal, lambda p, held, _: report_withdrawal(p.store, held)),
    Handler[Rezone](Rezone, lambda p, held, _: updates.rezone(p.store, held)),
    # Exporting and deleting.
    Handler[WriteExport](WriteExport, lambda p, held, _: export.write_part(p.store, held)),
    Handler[Sweep](Sweep, lambda p, held, _: sweep(p.store, held)),
    Handler[Retire](Retire, lambda p, held, _: unpublished.retire(p.store, held)),
    Handler[EraseInstall](EraseInstall, lambda p, held, _: removal.erase_install(p.store, held)),
    Handler[EraseUser](EraseUser, _erase_user),
    Handler[ExpireVersions](ExpireVersions, lambda p, held, _: expire_versions(p.store, held)),
    Handler[CollectOrphans](CollectOrphans, lambda p, held, _: collect_orphans(p.store, held)),
]
JOBS = {handler.job.kind: handler for handler in _HANDLERS}


def answer(platform: Platform, key: Key, lifetime: Lifetime | None = None) -> bool:
    """Claims the row that a ring names, and does its work. False if there was nothing to do."""
    held = claim(platform.store, key, _job_type)
    if held is None:
        return False
    try:
        JOBS[held.job.kind].take(platform, held, lifetime or Lifetime())
    except LeaseLost:
        pass
    except Exception:
        give_back(platform.store, held)
        raise
    return True


def _job_type(kind: str) -> type[Job]:
    if kind not in JOBS:
        raise WakefulError(f"Work of the kind {kind!r} was stored by a newer Wakeful. Upgrade this one.")
    return JOBS[kind].job
