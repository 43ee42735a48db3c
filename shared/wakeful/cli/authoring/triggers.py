"""`wakeful triggers`."""

from datetime import UTC, datetime
from itertools import islice, takewhile
from pathlib import Path
from typing import Annotated

import typer

from wakeful.cli.output import AsJson, echo, print_json, warn
from wakeful.errors import Invalid
from wakeful.manifest.agent import load_agent
from wakeful.manifest.packages.package import read_folder
from wakeful.manifest.reading.problems import shown
from wakeful.manifest.zones import zone_name
from wakeful.ports.clock import iso
from wakeful.wiring.settings import known

_HORIZON = datetime(9000, 1, 1, tzinfo=UTC)  # Dates end with the year 9999.


def triggers(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="An agent.")] = Path(),
    start: Annotated[
        str | None, typer.Option("--from", metavar="ISO", help="In place of now. UTC, if it has no offset.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="Times for each schedule.")] = 5,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help='Stands in for "user". This machine\'s by default.')
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show when an agent's schedules fire next."""
    after, user_zone = _moment(start), _user_zone(timezone)
    agent = load_agent(read_folder(folder), known())
    for warning in agent.warnings:
        warn(f"warning: {warning}")
    times = {}
    for name, trigger in agent.manifest.triggers.items():
        slots = trigger.definition.preview(after, user_zone)
        times[name] = list(islice(takewhile(lambda slot: slot < _HORIZON, slots), count))
    if as_json:
        print_json(
            {name: {"next": [iso(slot.timestamp()) for slot in slots]} for name, slots in times.items()}
        )
        return
    if not times:
        warn('This agent has no triggers. Add them to terminus.json, under "triggers".')
    for name, trigger in agent.manifest.triggers.items():
        off = "" if trigger.enabled else "; starts switched off"
        echo(f"{name}: {trigger.describe_with_expectation()}{off}")
        for slot in times[name]:
            echo(f"  {iso(slot.timestamp())}  {slot:%a %d %b %Y %H:%M %Z}")


def _moment(text: str | None) -> float:
    try:
        moment = datetime.now(UTC) if text is None else datetime.fromisoformat(text.strip().upper())
    except ValueError:
        moment = None
    if moment is None or not 1970 <= moment.year < 3000:
        message = f"{shown(text)} is not a time from 1970 to 2999. Write it like 2027-03-13T12:00:00Z."
        raise typer.BadParameter(message, param_hint="--from")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _user_zone(given: str | None) -> str:
    if given is not None:
        try:
            return zone_name(given)
        except Invalid as error:
            raise typer.BadParameter(str(error), param_hint="--timezone") from None
    from tzlocal import get_localzone_name

    try:
        return zone_name(get_localzone_name() or "UTC")
    except (Invalid, LookupError, ValueError):
        warn("warning: This machine's time zone has no name, so UTC stands in. Give --timezone.")
        return "UTC"
