"""A whole answer, and how its bytes become text."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from wakeful import charsets
from wakeful.errors import Invalid
from wakeful.net.guard import host_of


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str] = field(repr=False)  # Names match in any case.
    body: bytes = field(repr=False)  # Inflated.
    url: str = field(repr=False)  # After redirects.

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @cached_property
    def text(self) -> str:
        declared = charsets.declared_charset(self.headers.get("content-type", ""), self.body)
        return charsets.decode(self.body, declared, "replace")

    def retry_after(self, now: float) -> float | None:
        return retry_after(self.headers, now)

    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError):
            raise Invalid(f"{host_of(self.url)} answered {self.status} with no valid JSON.") from None


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds that a server asks to be left alone, whether it gave them as a number or a date."""
    from email.utils import parsedate_to_datetime

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", given := headers.get(name, "").strip()):
            return float(given[:9]) * unit
    try:
        return max(parsedate_to_datetime(given).timestamp() - now, 0)
    except (ValueError, OverflowError):
        return None
