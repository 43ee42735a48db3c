"""A suggestion corrects a typo. It never swaps in a name that means something else."""

import calendar
from zoneinfo import available_timezones

import pytest

from wakeful.manifest.reading.problems import suggestion

PERIODS = ["day", "month", "hour", *map(str.lower, calendar.day_name)]
TOOLS = ["read_file", "write_file", "edit_file", "github.read", "gmail.read", "archiveDeal", "listLeads"]
CHOICES = [*PERIODS, *TOOLS, *sorted(available_timezones())]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("wensday", "wednesday"),
        ("tuseday", "tuesday"),
        ("monthly", "month"),
        ("daily", "day"),
        ("readFile", "read_file"),
        ("githbu.read", "github.read"),
        ("list_leads", "listLeads"),
        ("Europe/Madird", "Europe/Madrid"),
    ],
)
def test_a_typo_gets_the_name_that_was_meant(typed, meant):
    assert suggestion(typed, CHOICES) == f' Did you mean "{meant}"?'


@pytest.mark.parametrize(
    "typed",
    [
        *("weekday", "weekdays", "weekend", "workday", "midday", "today"),
        *("delete_file", "github.write", "unarchiveDeal", "Europe/Munich", "America/Boston", "IST"),
    ],
)
def test_another_word_gets_no_suggestion(typed):
    assert suggestion(typed, CHOICES) == ""
