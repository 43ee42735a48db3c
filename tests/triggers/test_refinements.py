"""`triggers.NAME` in wakeful.json, and its key `days`."""

from datetime import UTC, datetime
from itertools import islice

import pytest

from tests.manifest.folders import agent, problems
from wakeful.manifest.rules.policy import AUTHOR_KEYS, Policy, parse_policy
from wakeful.manifest.wakeful_json import WakefulJson

DAY = 86_400
NINE = {"every": "day", "at": "09:00", "timezone": "Pacific/Auckland"}
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "Friday"]
FRIDAY = datetime(2027, 3, 4, 12, tzinfo=UTC).timestamp()  # In Auckland.


def refined(keys, schedule=NINE, name="t"):
    return agent({"triggers": {name: keys}}, triggers={"t": {"schedule": schedule}, "hook": {"webhook": {}}})


@pytest.mark.parametrize(
    ("schedule", "times", "words"),
    [
        (NINE, ["Fri 09", "Mon 09", "Tue 09"], "every day at 09:00, only on weekdays (Pacific/Auckland)"),
        ({"every": "12h"}, ["Fri 00", "Fri 12", "Mon 00"], "every 12 hours, only on weekdays (UTC)"),
    ],
)
def test_days_are_those_of_the_schedules_own_zone(schedule, times, words):
    trigger = refined({"days": WEEKDAYS}, schedule).manifest.triggers["t"]
    assert [f"{at:%a %H}" for at in islice(trigger.definition.preview(FRIDAY, "UTC"), 3)] == times
    assert trigger.describe() == words
    assert trigger.written() == {"schedule": schedule}


@pytest.mark.parametrize(
    ("keys", "schedule", "name", "problem"),
    [
        (
            {"days": ["mondy"]},
            NINE,
            "t",
            't.days[0]: "mondy" is not a day of the week. Did you mean "monday"?',
        ),
        ({"days": []}, NINE, "t", "t.days: With no day it would never fire."),
        ({"days": ["sunday"]}, {"cron": "* * * * 1"}, "t", "t.days: The schedule never falls on these days"),
        ({"days": ["sunday"]}, {"every": "168h"}, "t", "t.days: An interval of over 24h"),
        ({"days": ["sunday"]}, NINE, "hook", "hook.days: This key goes only with a schedule."),
        ({"dais": []}, NINE, "t", 't.dais: This key is unknown. Did you mean "days"?'),
        ({}, NINE, "hok", 'hok: terminus.json has no trigger "hok". Did you mean "hook"?'),
        ([], NINE, "t", "t: [] is not allowed here."),
    ],
)
def test_a_mistake_is_refused_at_its_place(keys, schedule, name, problem):
    [found] = problems(refined, keys, schedule, name)
    assert found.startswith(f"wakeful.json: triggers.{problem}")


def test_terminus_json_takes_none_of_these_keys_and_hides_no_problem_of_theirs():
    moved, internal, day = problems(refined, {"days": ["x"]}, NINE | {"days": [], "refinement": {}})
    assert "schedule.days: This key belongs in wakeful.json" in moved
    assert internal.endswith("unknown. The keys here are every, on_day, at, cron, timezone.")
    assert day.startswith("wakeful.json: triggers.t.days[0]")


def test_an_installers_policy_refuses_each_key_of_the_authors():
    assert set(AUTHOR_KEYS) == set(WakefulJson.model_fields) - set(Policy.model_fields)
    for key in AUTHOR_KEYS:
        assert f"Only the agent's author can set {key}" in problems(parse_policy, {key: {}})[0]


def test_an_update_that_changes_only_the_days_plans_the_schedule_again(world, installed):
    triggers = {"t": {"schedule": NINE | {"timezone": "UTC"}}}
    daily = installed(triggers)
    daily.options["policy"] = {"triggers": {"t": {"days": ["sunday"]}}}
    daily.update(triggers)
    for _ in range(15):
        world.jump(DAY)
    assert [f"{datetime.fromtimestamp(line.at, UTC):%a %H}" for line in daily.history()] == ["Sun 09"] * 2
