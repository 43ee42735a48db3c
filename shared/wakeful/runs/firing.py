"""Polling a watch, and firing a trigger by hand. Only a watch loads what reads pages."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from wakeful.errors import Invalid
from wakeful.runs.platform import Platform
from wakeful.store.due import Claim
from wakeful.store.installs import Install
from wakeful.store.triggers import InstalledTrigger, Occurrence, Poll
from wakeful.triggers.firing import Sent, fire_now
from wakeful.triggers.planning import find
from wakeful.triggers.settings import TriggerSettings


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


def poll(platform: Platform, claim: Claim[Poll]) -> None:
    from wakeful.triggers.watch.polls import take_poll

    take_poll(platform.store, platform.net, _settings(platform), claim, partial(_permit, platform))
