"""The `{publisher}/{slug}` of a route."""

from typing import Annotated

from fastapi import Depends

from wakeful.api.access import Caller, ThePlatform
from wakeful.registry.publishing.creations import kept
from wakeful.store.creations import Creation


async def _address(publisher: str, slug: str) -> str:
    return f"@{publisher.removeprefix('@')}/{slug}"


Address = Annotated[str, Depends(_address)]


def _kept(address: Address, platform: ThePlatform, user: Caller) -> Creation:
    return kept(platform.store, user, address)


# A creation that the caller publishes or maintains. Any other creation is a 404.
Kept = Annotated[Creation, Depends(_kept)]
