"""Sending notifications on."""

from wakeful.notify import sending
from wakeful.notify.carrier import NotifySettings, Outlets
from wakeful.runs.platform import Platform
from wakeful.store.channels import Send, Trial
from wakeful.store.notifications import Announce
from wakeful.wiring.work import Jobs


def outlets(platform: Platform) -> Outlets:
    return Outlets(platform.net, lambda: platform.mail, platform.clock, platform.config.read(NotifySettings))


def _sender(platform: Platform) -> sending.Sender:
    return sending.Sender(platform.vault, outlets(platform), platform.public_url)


JOBS: Jobs = {
    Announce: lambda platform, claim, _: sending.announce(platform.store, claim),
    Send: lambda platform, claim, _: sending.send(platform.store, _sender(platform), claim),
    Trial: lambda platform, claim, _: sending.send_trial(platform.store, _sender(platform), claim),
}
