import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.manifest.folders import (
    ANY_JSON,
    RELEASE_NOTES,
    agent,
    agent_package,
    package,
    problems,
    with_one_value_replaced,
)
from wakeful.errors import Invalid
from wakeful.manifest.agent import Agent, load_agent
from wakeful.manifest.known import Known
from wakeful.manifest.models import Models
from wakeful.manifest.names import version_order
from wakeful.manifest.reading.problems import Problems
from wakeful.manifest.tools.grants import Grant
from wakeful.manifest.triggers import parse_trigger

PAGE = "https://example.com/"
POLICY = {
    "budgets": {"timeout": "15m", "tokens": 1000, "usd_per_run": 0.5},
    "scopes": {"github.read": {"repos": ["acme/app"]}, "service:@terminus/web": {"domains": ["acme.com"]}},
    "deny": ['write_file(path="*.env")'],
    "approvals": ["github.read", "write_file"],
    "output_schema": {"type": "object"},
}


def test_the_reference_agent_loads_and_survives_storage():
    loaded = agent(POLICY, **RELEASE_NOTES)
    assert [trigger.kind for trigger in loaded.manifest.triggers.values()] == ["schedule", "webhook", "watch"]
    assert loaded.manifest.triggers["pricing"].watch.interval_minutes == 60
    assert loaded.warnings == ()
    assert Agent.model_validate_json(loaded.model_dump_json()) == loaded


def test_a_stored_agent_is_read_without_the_settings_that_let_it_in():
    known = Known(
        allow_hosts=("127.0.0.1:8080",), providers=("local",), media_models={"tts": "generate_speech"}
    )
    folder = agent_package(
        models={"default": "local:small"},
        tools=["model:@terminus/tts"],
        triggers={"t": {"watch": {"url": "http://127.0.0.1:8080/"}}},
    )
    loaded = load_agent(folder, known)
    assert Agent.model_validate_json(loaded.model_dump_json()) == loaded
    assert len(problems(load_agent, folder)) == 3


def test_every_problem_of_every_file_is_reported_at_once():
    manifest = """{"kind": "agent", "id": "notes", "id": "Notes", "trigers": {},
        "triggers": {"t": {"schedule": {"every": "month", "at": "25:00"}, "webhook": {}}}}"""
    files = {"terminus.json": manifest, "wakeful.json": {"approvals": ["bash"]}, "uploads/a.txt": "a"}
    with pytest.raises(Problems) as caught:
        load_agent(package(files))
    assert [problem.place for problem in caught.value.problems] == [
        "uploads/",
        "AGENT.md",
        "terminus.json: id",
        "terminus.json: trigers",
        "terminus.json: id",
        "terminus.json: triggers.t",
        "terminus.json: triggers.t.schedule.on_day",
        "terminus.json: triggers.t.schedule.at",
        "wakeful.json: approvals[0]",
    ]


@pytest.mark.parametrize(
    ("manifest", "said"),
    [
        ({"kind": "app"}, 'kind: "app" is not allowed here. Use "agent".'),
        ({"kind": None}, "kind: This key is missing"),
        ({"type": "private"}, 'type: "private" is not allowed here. Use "observed".'),
        ({"id": "@You/notes"}, 'id: "@You/notes" is not an id'),
        ({"id": "@you/notes\n"}, "is not an id"),
        ({"version": "1.0"}, "is not a semantic version"),
        ({"version": "01.0.0"}, "is not a semantic version"),
        ({"trigger": {}}, 'Did you mean "triggers"?'),
        ({"description": "x"}, "is set on the agent's page"),
        ({"budgets": {}}, "belongs in wakeful.json"),
        ({"terminus_version": 1}, "validate --fix"),
        ({"models": {"default": "gpt-5"}}, "Use provider:model"),
        ({"models": {"default": "opnai:gpt-5"}}, 'Did you mean "openai"?'),
        (
            {"models": {"available": ["openai:a"]}},
            'models.available: This goes only with "mode": "selective"',
        ),
        ({"models": {"mode": "selective"}}, "models.available"),
        ({"tools": "github.read"}, "Use a list"),
        ({"triggers": []}, "triggers: [] is not allowed here. Use an object in { }."),
        ({"tools": ["github.raed"]}, 'Did you mean "github.read"? The known ids are service:@terminus/web'),
        ({"tools": ["service:@terminus/mail"]}, "is not a known tool"),
        ({"tools": ["skill:@terminus/web"]}, "is not a known tool"),
        ({"tools": ["model:@terminus/gpt-5.6-luna"]}, "A chat or embedding model is no tool"),
        ({"tools": ["service:@terminus/web#post"]}, "It has web_search, web_fetch"),
        ({"tools": ["skill:@a/b@1.2"]}, "is not a known tool"),
        (
            {"tools": [{"id": "gmail.read", "wen": "x"}]},
            'tools[0].wen: This key is unknown. Did you mean "when"',
        ),
        ({"tools": ["gmail.read", {"id": "gmail.read"}]}, "tools[1]: gmail.read is listed twice"),
        ({"tools": ["skill:@a/b", "skill:@a/b@1.0.0"]}, "is listed twice"),
        ({"tools": ["service:@a/b#x", "service:@a/b"]}, "whole, or by its operations"),
        ({"id": "@a/b", "tools": ["agent:@a/b"]}, "cannot hand work to itself"),
        ({"triggers": {"A b": {"webhook": {}}}}, "is not a trigger name"),
        ({"triggers": {"a" * 49: {"webhook": {}}}}, "is not a trigger name"),
    ],
)
def test_a_broken_manifest_is_refused_with_its_place_and_remedy(manifest, said):
    (problem,) = problems(agent, **manifest)
    assert problem.startswith("terminus.json: ")
    assert said in problem


@pytest.mark.parametrize(
    ("trigger", "said"),
    [
        ({"prompt": "x"}, "Add exactly one of schedule, webhook or watch"),
        ({"webhook": {}, "enabled": "false"}, "Use true or false"),
        ({"webhook": {"coalesce_seconds": 3601}}, "Use 3600 or less"),
        ({"webhook": {"coalesce_seconds": True}}, "Use a whole number"),
        ({"schedule": {"every": "day"}}, "schedule.at: Every day needs a time"),
        ({"schedule": {"every": "day", "at": "24:00"}}, "is not a time"),
        ({"schedule": {"every": "day", "at": "9:00", "on_day": 1}}, "schedule.on_day"),
        ({"schedule": {"every": "month", "at": "9:00", "on_day": 32}}, "Use 31 or less"),
        ({"schedule": {"every": "hour", "at": "09:00"}}, "schedule.at"),
        ({"schedule": {"every": "2h", "at": "09:00"}}, "schedule.at"),
        ({"schedule": {"cron": "0 9 * * *", "at": "09:00"}}, "schedule.at"),
        ({"schedule": {"every": "0m"}}, "too short"),
        ({"schedule": {"every": "30s"}}, "is not a period"),
        ({"schedule": {"every": "fryday", "at": "09:00"}}, 'Did you mean "friday"?'),
        ({"schedule": {"every": "hour", "cron": "0 * * * *"}}, "do not go together"),
        ({"schedule": {"cron": "0 9 * * 1-5"}}, "one trigger for each value"),
        ({"schedule": {"cron": "0 9,17 * * *"}}, "one trigger for each value"),
        ({"schedule": {"cron": "0 0 9 * * *"}}, "five fields"),
        ({"schedule": {"cron": "60 * * * *"}}, "Use 0 to 59"),
        ({"schedule": {"cron": "*/0 * * * *"}}, "steps of 1 or more"),
        ({"schedule": {"cron": "0 0 30 2 *"}}, "never fires"),
        ({"schedule": {"every": "hour", "timezone": "Madrid"}}, 'Did you mean "Europe/Madrid"?'),
        ({"schedule": {"every": "hour", "timezone": "../zone"}}, "is not a time zone"),
        ({"watch": {"url": "http://example.com/"}}, "only https"),
        ({"watch": {"url": "https://localhost/"}}, "add localhost:443 to WAKEFUL_ALLOW_HOSTS"),
        ({"watch": {"url": "example.com"}}, "not a web address"),
        ({"watch": {"url": "https://me:pw@example.com/"}}, "password"),
        ({"watch": {"url": PAGE, "interval_minutes": 14}}, "Use 15 or more"),
        ({"watch": {"url": PAGE, "interval_minutes": 10081}}, "Use 10080 or less"),
        ({"watch": {"url": PAGE, "pattern": "("}}, "is not a regular expression"),
        ({"watch": {"url": PAGE, "pattern": "\bin stock"}}, "is a backspace"),
        ({"watch": {"url": PAGE, "pattern": "(a{999}){999}"}}, "too large"),
        ({"watch": {"url": PAGE, "condition": {"below": 1}}}, 'Add a "pattern"'),
        ({"watch": {"url": PAGE, "pattern": "x", "condition": {"below": 1, "above": 0}}}, "Keep exactly one"),
        ({"watch": {"url": PAGE, "pattern": "x", "condition": {"changed_by_pct": 0}}}, "Use more than 0"),
    ],
)
def test_a_broken_trigger_is_refused(trigger, said):
    (problem,) = problems(parse_trigger, trigger, Known())
    assert said in problem


def test_a_trigger_as_people_type_it_reads_as_the_clean_form():
    typed = {"schedule": {"timezone": "america/new york", "at": "9:00", "every": "Monday"}}
    clean = {"schedule": {"every": "monday", "at": "09:00", "timezone": "America/New_York"}}
    assert json.dumps(parse_trigger(typed, Known()).written()) == json.dumps(clean)


def test_what_is_legal_but_doubtful_gets_a_warning():
    schedules = {"a": {"every": "day", "at": "09:00"}, "b": {"every": "5m"}}
    schedules["c"] = {"cron": "*/90 * * * *", "timezone": "UTC"}
    folder = agent_package(
        models={"default": "openai:gpt-99"}, triggers={name: {"schedule": s} for name, s in schedules.items()}
    )
    warnings = load_agent(folder, Known(knows_model=lambda model: False)).warnings
    places = [warning.split(": ")[1] for warning in warnings]
    assert places == ["models.default", "triggers.a.schedule", "triggers.c.schedule.cron"]


def test_each_mode_offers_its_own_models():
    assert Models().choose(None) == "openai:gpt-5.6-luna"
    assert Models().choose("ollama:llama3:8b") == "ollama:llama3:8b"
    selective = Models(default="openai:a", mode="selective", available=("openai:b",))
    assert [selective.choose(model) for model in ("openai:a", "openai:b")] == ["openai:a", "openai:b"]
    with pytest.raises(Invalid, match="Use openai:a or openai:b"):
        selective.choose("openai:c")
    with pytest.raises(Invalid, match="does not run on"):
        Models(mode="default").choose("openai:b")


@pytest.mark.parametrize(
    ("id", "parts"),
    [
        ("service:@terminus/web", ("service", "@terminus/web", None, None, False)),
        ("service:@a/b#get-trips", ("service", "@a/b", "get-trips", None, True)),
        ("skill:@a/b@1.2.0", ("skill", "@a/b", None, "1.2.0", True)),
        ("agent:@a/b", ("agent", "@a/b", None, None, True)),
        ("gmail.read", ("connector", None, None, None, False)),
        ("watches.manage", ("manage", None, None, None, False)),
    ],
)
def test_a_grant_knows_its_parts(id, parts):
    grant = Grant(id=id)
    assert (grant.family, grant.address, grant.operation, grant.pin, grant.published) == parts


def test_versions_sort_by_semantic_precedence():
    ordered = ["1.0.0-2", "1.0.0-rc", "1.0.0-rc.2", "1.0.0-rc.10", "1.0.0+build", "1.2.0", "1.10.0"]
    assert sorted(ordered[3:] + ordered[:3], key=version_order) == ordered


def test_instructions_must_be_there_under_their_own_name():
    assert "Rename agent.md" in problems(agent, files={"AGENT.md": None, "agent.md": "x"})[0]
    assert "is empty" in problems(agent, files={"AGENT.md": " \n"})[0]
    assert "Front matter with tools" in problems(agent, files={"AGENT.md": "---\ntools: []\n---\nx"})[0]
    assert agent(files={"AGENT.md": "---\ntitle: x\n---\ntools: none"}).instructions.endswith("none")


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.integers(0, 999), ANY_JSON)
def test_any_value_anywhere_is_either_refused_in_words_or_survives_storage(position, value):
    files = with_one_value_replaced({"terminus.json": RELEASE_NOTES, "wakeful.json": POLICY}, position, value)
    try:
        loaded = agent(files=files)
    except Problems as error:
        assert all(problem.place and problem.message.endswith((".", "?")) for problem in error.problems)
    else:
        assert Agent.model_validate_json(loaded.model_dump_json()) == loaded
