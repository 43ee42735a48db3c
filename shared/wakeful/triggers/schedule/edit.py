from collections.abc import Mapping
from typing import Any

from pydantic import Field

from wakeful.triggers.edits import Edit

_TIMING = ("every", "on_day", "at", "cron")


class ScheduleChange(Edit):
    plural, purpose = "schedules", "wakes you at set times"

    every: str | None = Field(
        None, description='"day", a weekday, "month", "hour", or an interval such as "30m" or "2h".'
    )
    on_day: int | None = Field(None, description='1 to 31, with "month".')
    at: str | None = Field(None, description="HH:MM on a 24-hour clock, with a day, a weekday or a month.")
    cron: str | None = Field(None, description="In place of every: five fields, each *, */N or one number.")
    timezone: str | None = Field(None, description="An IANA name. Left out, the user's own.")

    @staticmethod
    def merge(old: dict[str, Any] | None, given: dict[str, Any]) -> dict[str, Any]:
        """A new period keeps only those of the old keys that go with it."""
        old = old or {"timezone": "user"}
        every = str(given.get("every", "")).strip().lower()
        if given.get("cron") or every:
            kept = ("at", "on_day") if every == "month" else ("at",) if every.endswith("day") else ()
            old = {key: value for key, value in old.items() if key not in _TIMING or key in kept}
        return old | given

    @staticmethod
    def stand_in(cause: Mapping[str, str]) -> dict[str, Any]:
        return {"cron": "* * * * *", "timezone": "UTC"}
