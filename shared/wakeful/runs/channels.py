"""What a channel may use to send a notification."""

from wakeful.notify.channel_kind import ChannelContext
from wakeful.runs.platform import Platform


def channel_context(platform: Platform) -> ChannelContext:
    return ChannelContext(platform.net, lambda: platform.mail, platform.clock, platform.config.read)
