"""Reaching what a deployment holds: a package by its address, and a download by its link."""

import re

from wakeful.errors import Invalid, Unavailable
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


def download(url: str) -> bytes:
    """The address is its own permit, so the token is not sent, and the address is not printed."""
    import httpx2

    try:
        response = httpx2.get(url, timeout=httpx2.Timeout(120, connect=10))
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Unavailable(f"The download failed ({type(error).__name__}). Try again.") from None
    if response.status_code != 200:
        raise Unavailable(f"The download was answered with {response.status_code}. Try again.")
    return response.content
