"""What a channel may use to send a notification."""

from wakeful.notify.carrier import NotifySettings, Outlets
from wakeful.runs.platform import Platform


def outlets(platform: Platform) -> Outlets:
    return Outlets(platform.net, lambda: platform.mail, platform.clock, platform.config.read(NotifySettings))
