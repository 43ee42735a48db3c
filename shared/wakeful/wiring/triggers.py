"""Slots, deliveries and polls, and firing a trigger by hand. Only a watch loads what reads pages."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from wakeful.errors import Invalid
from wakeful.runs.platform import Platform
from wakeful.store.deliveries import Closer, Delivery
from wakeful.store.due import Claim, Lifetime
from wakeful.store.installs import Install
from wakeful.store.triggers import InstalledTrigger, Occurrence, Poll, Slot, Sweep
from wakeful.triggers.firing import Sent, fire_now
from wakeful.triggers.planning import find
from wakeful.triggers.schedule.slots import take_slot
from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.sweeping import sweep
from wakeful.triggers.webhook.windows import close_windows, take_delivery
from wakeful.wiring.work import Jobs


def fire(
    platform: Platform,
    install_id: str,
    name: str,
    payload: bytes | None = None,
    headers: Mapping[str, str] | None = None,
) -> Occurrence:
    """Fires a trigger now. A watch reads its page, and wakes the agent only for what a poll would."""
    return fire_burst(platform, install_id, name, [] if payload is None else [(payload, headers or {})])


def fire_burst(platform: Platform, install_id: str, name: str, deliveries: Sequence[Sent]) -> Occurrence:
    """The same, with any number of deliveries in the one wake."""
    installed = find(platform.store, install_id, name)
    if deliveries and not installed.trigger.webhook:
        raise Invalid(f"{name} is a {installed.trigger.kind}. Only a webhook takes a payload.")
    if not installed.trigger.watch:
        return fire_now(platform.store, _settings(platform), installed, deliveries)
    from wakeful.triggers.watch.polls import look

    return look(platform.store, platform.net, _settings(platform), installed, _permit(platform, installed))


def _settings(platform: Platform) -> TriggerSettings:
    return platform.config.read(TriggerSettings)


def _permit(platform: Platform, installed: InstalledTrigger) -> Callable[[str], bool] | None:
    """A watch that the agent made keeps to the install's domains as they are now, redirects included."""
    if not installed.own or (install := platform.store.get(Install.at(installed.install))) is None:
        return None
    from wakeful.manifest.rules.policy import in_scope
    from wakeful.net import host_of
    from wakeful.registry.publishing.packages import agent_release

    policies = [agent_release(platform.store, install.release)[1].policy, *filter(None, [install.policy])]
    return lambda url: in_scope(policies, "watches.manage", "domains", host_of(url))


def _poll(platform: Platform, claim: Claim[Poll], _: Lifetime) -> None:
    from wakeful.triggers.watch.polls import take_poll

    take_poll(platform.store, platform.net, _settings(platform), claim, partial(_permit, platform))


JOBS: Jobs = {
    Slot: lambda platform, claim, _: take_slot(platform.store, _settings(platform), claim),
    Delivery: lambda platform, claim, _: take_delivery(platform.store, claim),
    Closer: lambda platform, claim, _: close_windows(platform.store, _settings(platform), claim),
    Poll: _poll,
    Sweep: lambda platform, claim, _: sweep(platform.store, claim),
}
