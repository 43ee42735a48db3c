"""The `{publisher}/{slug}` of a route."""

from typing import Annotated

from fastapi import Depends

from wakeful.api.access import Caller, PlatformDep
from wakeful.registry.publishing.creations import maintained
from wakeful.store.creations import Creation


async def _address(publisher: str, slug: str) -> str:
    return f"@{publisher.removeprefix('@')}/{slug}"


Address = Annotated[str, Depends(_address)]


def _maintained(address: Address, platform: PlatformDep, user: Caller) -> Creation:
    return maintained(platform.store, user, address)


# A creation that the caller publishes or maintains. Any other creation is a 404.
Maintained = Annotated[Creation, Depends(_maintained)]
