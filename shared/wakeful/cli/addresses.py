"""Package addresses as people type them, and the routes that they lead to."""

import re

from wakeful.errors import Invalid
from wakeful.manifest.names import ADDRESS
from wakeful.manifest.reading.problems import shown


def address_of(text: str) -> str:
    address = "@" + text.strip().removeprefix("@")
    if not re.fullmatch(ADDRESS, address):
        raise Invalid(f'{shown(text)} is not an id. Use @publisher/slug, such as "@you/release-notes".')
    return address


def route(collection: str, address: str, *rest: str) -> str:
    from wakeful.sdk.client import path

    return path(collection, *address_of(address)[1:].split("/"), *rest)
