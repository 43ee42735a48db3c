"""Guarded HTTP, for every request to an address that a user, a package or a model chose."""

from wakeful.net.client import Net, TooManyRedirects
from wakeful.net.guard import Blocked, NetSettings, Unreachable, host_of
from wakeful.net.response import Response

__all__ = ["Blocked", "Net", "NetSettings", "Response", "TooManyRedirects", "Unreachable", "host_of"]
