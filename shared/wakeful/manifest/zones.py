"""Time zones by name."""

from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator

from wakeful.errors import Invalid
from wakeful.manifest.reading.problems import as_field_error, shown, suggestion


@cache
def _names() -> dict[str, str]:
    # The list comes from the tzdata package, so that a name is accepted on every machine or on none.
    from importlib.resources import files

    names = files("tzdata").joinpath("zones").read_text().split()
    return {name.casefold(): name for name in names if name != "Factory"}


def zone_name(text: str) -> str:
    """The IANA name in its own spelling, whatever the case of `text`."""
    folded = text.strip().replace(" ", "_").casefold()
    if name := _names().get(folded):
        return name
    in_city = [name for key, name in _names().items() if key.endswith(f"/{folded}")]
    hint = f" Did you mean {shown(in_city[0])}?" if in_city else suggestion(text, _names().values())
    raise Invalid(f'{shown(text)} is not a time zone.{hint} Use an IANA name, such as "Europe/Madrid".')


ZoneName = Annotated[str, AfterValidator(as_field_error()(zone_name))]


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return ZoneInfo(zone_name(name))
