import random
from calendar import monthrange
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest

from wakeful.errors import Invalid
from wakeful.triggers.schedule.definition import WEEKDAYS, Schedule, routine_schedule

MINUTE, DAY = timedelta(minutes=1), 86400


def instant(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def upcoming(schedule, start, count, user_zone="UTC"):
    slots = schedule.slots(instant(start), anchor=instant(start), user_zone=user_zone)
    return [f"{datetime.fromtimestamp(slot, UTC):%m-%d %H:%M}" for slot in islice(slots, count)]


def test_a_repeated_time_fires_once():
    daily = Schedule(every="day", at="02:20", timezone="Europe/Madrid")
    assert upcoming(daily, "2027-10-30T12:00", 2) == ["10-31 00:20", "11-01 01:20"]
    assert upcoming(daily, "2027-10-31T01:05", 1) == ["11-01 01:20"]


def test_a_skipped_time_fires_right_after_the_change():
    daily = Schedule(every="day", at="02:15", timezone="America/Chicago")
    assert upcoming(daily, "2027-03-13T12:00", 2) == ["03-14 08:00", "03-15 07:15"]


def test_a_day_past_the_end_of_the_month_means_its_last():
    monthly = Schedule(every="month", on_day=31, at="09:00")
    assert [t[:5] for t in upcoming(monthly, "2028-01-01", 4)] == ["01-31", "02-29", "03-31", "04-30"]


def test_cron_with_a_day_and_a_weekday_fires_on_either():
    times = upcoming(Schedule(cron="0 7 10 * 3"), "2027-06-01", 4)
    assert times == ["06-02 07:00", "06-09 07:00", "06-10 07:00", "06-16 07:00"]


def test_user_means_the_zone_of_each_installer():
    weekly = Schedule(every="friday", at="16:00", timezone="user")
    assert upcoming(weekly, "2027-06-01", 1, "Asia/Tokyo") == ["06-04 07:00"]
    assert upcoming(Schedule(every="hour", timezone="user"), "2027-06-01", 1, "Asia/Kolkata") == [
        "06-01 00:30"
    ]


def test_an_interval_counts_from_switching_on_and_never_repeats_a_slot():
    schedule, anchor = Schedule(every="90m"), 1_800_000_000.123
    assert next(schedule.slots(0, anchor=anchor, user_zone="UTC")) == anchor + 5400
    slot = anchor
    for number in range(1, 2000):
        slot = next(schedule.slots(slot, anchor=anchor, user_zone="UTC"))
        assert slot == anchor + number * 5400


@pytest.mark.parametrize(
    ("cron", "times"),
    [
        ("0 9 * * 1-5", ["06-04 07:00", "06-07 07:00"]),
        ("0 9,17 * jun SAT", ["06-05 07:00", "06-05 15:00"]),
        ("@daily", ["06-04 22:00", "06-05 22:00"]),
        ("@every 1h30m", ["06-04 01:30", "06-04 03:00"]),
    ],
)
def test_a_routine_takes_all_of_cron_and_keeps_it_in_storage(cron, times):
    stored = routine_schedule(cron, "europe/madrid").model_dump_json()
    assert upcoming(Schedule.model_validate_json(stored), "2027-06-04", 2) == times


@pytest.mark.parametrize("cron", ["", "@reboot", "@every 5s", "@every soon", "5-1 * * * *", "0 0 31 2 *"])
def test_a_bad_routine_schedule_is_refused(cron):
    with pytest.raises(Invalid):
        routine_schedule(cron, "UTC")


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ({"every": "friday", "at": "16:00", "timezone": "user"}, "every Friday at 16:00 (your time)"),
        ({"every": "month", "on_day": 31, "at": "09:00"}, "on the last day of every month at 09:00 (UTC)"),
        ({"every": "2h"}, "every 2 hours"),
        ({"cron": "0 9 * * 1", "timezone": "Asia/Tokyo"}, "at 09:00 on Monday (Asia/Tokyo)"),
    ],
)
def test_a_schedule_describes_itself(form, words):
    assert Schedule(**form).describe() == words


def shows_a_match(form, wall):
    if "cron" in form:
        fields = form["cron"].split()
        values = (wall.minute, wall.hour, wall.day, wall.month, wall.isoweekday() % 7)
        minute, hour, day, month, weekday = (
            field == "*" or ((value - first) % int(field[2:]) == 0 if "/" in field else value == int(field))
            for field, value, first in zip(fields, values, (0, 0, 1, 1, 0), strict=True)
        )
        either = "*" not in fields[2] + fields[4]
        return minute and hour and month and ((day or weekday) if either else (day and weekday))
    if form["every"] == "hour":
        return wall.minute == 0
    if (wall.hour, wall.minute) != tuple(map(int, form["at"].split(":"))):
        return False
    if form["every"] == "month":
        return wall.day == min(form["on_day"], monthrange(wall.year, wall.month)[1])
    return form["every"] in ("day", WEEKDAYS[wall.weekday()])


def reckoned(form, clock):
    """As Debian's daemon: look at the clock each minute, and catch up on fixed times not yet seen."""
    fixed = "at" in form or "*" not in "".join(form.get("cron", "*").split()[:2])
    seen = clock[0][1]
    for moment, wall in clock[1:]:
        due = [seen + n * MINUTE for n in range(1, (wall - seen) // MINUTE + 1)] if fixed else [wall]
        seen = max(seen, wall)
        if any(shows_a_match(form, each) for each in due):
            yield moment


def some_form(dice, near):
    hour = dice.choice([near.hour, (near.hour + 1) % 24, (near.hour - 1) % 24, dice.randrange(24)])
    minute = dice.choice([0, 30, dice.randrange(60)])
    at = f"{hour:02}:{minute:02}"
    fields = (
        dice.choice([minute, minute, "*", f"*/{dice.randint(1, 45)}"]),
        dice.choice([hour, hour, "*", f"*/{dice.randint(1, 7)}"]),
        dice.choice(["*", "*", "*/2", near.day]),
        dice.choice(["*", "*", "*", near.month]),
        dice.choice(["*", "*", "*/2", near.isoweekday() % 7, dice.randrange(7)]),
    )
    return dice.choice(
        [
            *[{"cron": " ".join(map(str, fields))}] * 4,
            {"every": "hour"},
            {"every": "day", "at": at},
            {"every": WEEKDAYS[near.weekday()], "at": at},
            {"every": "month", "on_day": dice.choice([near.day, 29, 30, 31]), "at": at},
        ]
    )


# Changes at 02:00, at midnight, by half an hour, by two hours and at a quarter to; and zones with none.
ZONES = (
    *("Europe/Madrid", "America/Chicago", "America/Santiago", "America/Havana", "Australia/Lord_Howe"),
    *("Antarctica/Troll", "Pacific/Chatham", "Africa/Cairo", "Asia/Kathmandu", "UTC"),
)


@pytest.mark.parametrize("name", ZONES)
def test_slots_agree_with_a_minute_by_minute_reckoning(name):
    dice, zone, fired = random.Random(name), ZoneInfo(name), 0
    days = [instant("2027-01-01") + n * DAY for n in range(365)]
    offset = {day: datetime.fromtimestamp(day, zone).utcoffset() for day in days}
    changes = [day for day in days[:-1] if offset[day] != offset[day + DAY]]
    for day in (*changes, instant("2027-02-28")):
        moments = range(int(day - DAY), int(day + 2 * DAY), 60)
        clock = [(m, datetime.fromtimestamp(m, zone).replace(tzinfo=None)) for m in moments]
        jumps = (n for n in range(1, len(clock)) if clock[n][1] - clock[n - 1][1] != MINUTE)
        change, near = clock[next(jumps, len(clock) // 2)]
        for _ in range(12):
            form = some_form(dice, near)
            expected = list(reckoned(form, clock))
            fired += len(expected)
            for after in (moments[0], change - 1, change, change + dice.uniform(-7200, 7200)):
                slots = Schedule(**form, timezone=name).slots(after, anchor=0, user_zone="UTC")
                found = list(takewhile(moments[-1].__ge__, map(int, slots)))
                assert found == [slot for slot in expected if slot > after], (form, after)
    assert fired
