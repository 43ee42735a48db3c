"""Durations as Go writes them: `15m`, `1h30m`, `1.5s`, `0`."""

import math
import re
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, ValidationInfo, WithJsonSchema

from wakeful.errors import Invalid
from wakeful.manifest.reading.problems import as_field_error, shown
from wakeful.manifest.reading.written import known_of

LONGEST = 100 * 365 * 86400

_UNITS = {"ns": "1e-9", "us": "1e-6", "µs": "1e-6", "μs": "1e-6", "ms": "1e-3", "s": 1, "m": 60, "h": 3600}
_PART = r"([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20}) ?(ns|us|µs|μs|ms|s|m|h) ?"


def parse_duration(text: str) -> float:
    """In seconds, rounded up to a millisecond: a tiny limit must not become 0, which means none."""
    clean = text.strip().lower().removeprefix("+")
    if clean != "0" and not re.fullmatch(f"(?:{_PART})++", clean):
        raise Invalid(f'{shown(text)} is not a duration. Use h, m and s, such as "15m" or "1h30m".')
    seconds = sum(Decimal(number) * Decimal(str(_UNITS[unit])) for number, unit in re.findall(_PART, clean))
    if seconds > LONGEST:
        raise Invalid(f"{shown(text)} is over a hundred years. Use 0 for no limit.")
    return math.ceil(seconds * 1000) / 1000


def format_duration(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, f"{hours}h"), (minutes, f"{minutes}m"), (milliseconds, f"{milliseconds / 1000:g}s"))
    return "".join(text for amount, text in parts if amount) or "0"


def _seconds(value: object, info: ValidationInfo) -> float:
    # Code passes seconds. In a file, a bare 15 could as well be minutes, so it needs its unit.
    if isinstance(value, int | float) and not isinstance(value, bool):
        bare = value == 0 or (known_of(info) is None and 0 < value <= LONGEST)
        value = f"{max(value, 0.001) if value else 0:.3f}s" if bare else value
    with as_field_error():
        return parse_duration(value if isinstance(value, str) else shown(value))


Duration = Annotated[
    float,
    BeforeValidator(_seconds),
    PlainSerializer(format_duration, when_used="json"),
    WithJsonSchema({"anyOf": [{"type": "string", "examples": ["15m", "1h30m"]}, {"const": 0}]}),
]
