import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.manifest.folders import agent, problems
from wakeful.engine.file_tools import file_tools
from wakeful.errors import Invalid
from wakeful.manifest.reading.duration import format_duration, parse_duration
from wakeful.manifest.rules.policy import (
    Budgets,
    Limits,
    Policy,
    in_scope,
    limits,
    loosenings,
    needs_approval,
    parse_policy,
    scopes_of,
)
from wakeful.manifest.tools.grants import ARGUMENTS
from wakeful.net import Net
from wakeful.tools.code import GRANTS, code_tool
from wakeful.tools.web import WebSettings, web_tools

WEB = "service:@terminus/web"
seeded = settings(derandomize=True, deadline=None, database=None)


def budgets(**given):
    return parse_policy({"budgets": given})


def scope(grant, **kinds):
    return parse_policy({"scopes": {grant: kinds}})


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("15m", 900), ("1h30m", 5400), ("1.5h", 5400), ("0", 0), ("300ms", 0.3), ("1ns", 0.001)],
)
def test_durations_read_as_go_writes_them(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "15", "-1m", "1d", "m", "1e3s", "9" * 19 + "h"])
def test_anything_else_is_no_duration(text):
    with pytest.raises(Invalid):
        parse_duration(text)


@seeded
@given(st.integers(0, 10**12))
def test_a_duration_reads_back_as_it_was_written(milliseconds):
    assert parse_duration(format_duration(milliseconds / 1000)) == milliseconds / 1000


def test_a_sliver_of_time_left_is_not_stored_as_no_limit():
    stored = Policy(budgets=Budgets(timeout=1e-9)).model_dump_json()
    assert limits([Policy.model_validate_json(stored)]).timeout > 0


def test_the_first_policy_sets_the_limits_and_later_ones_only_tighten():
    assert (
        limits([]) == limits([Policy()]) == Limits(timeout=900, tokens=10**6, max_turns=50, max_tool_calls=50)
    )
    author = budgets(timeout="1h", tokens=0, usd_per_run=1)
    installer = budgets(timeout=0, tokens=5, max_turns=99, usd_per_run=0.25, usd_per_month=3)
    expected = Limits(timeout=3600, tokens=5, max_turns=50, usd_per_run=0.25, usd_per_month=3)
    assert limits([author, installer]) == expected


@pytest.mark.parametrize(
    ("grant", "kind", "allowed", "inside", "outside"),
    [
        (
            WEB,
            "domains",
            "Acme.com",
            ["acme.com", "WWW.acme.com."],
            ["notacme.com", "acme.com.evil.test", ""],
        ),
        (WEB, "domains", "faß.de", ["xn--fa-hia.de"], ["fass.de", "evil.test/.faß.de"]),
        ("github.read", "repos", "Acme/App", ["acme/app"], ["acme/app2", "acme/app/../x", "acme/*"]),
        ("github.read", "repos", "acme/*", ["acme/app"], ["acme2/app", "acme/.."]),
        ("slack.write", "channels", "#General", ["general"], ["general-2"]),
    ],
)
def test_a_scope_holds_what_it_names_and_nothing_that_looks_like_it(grant, kind, allowed, inside, outside):
    policies = [scope(grant, **{kind: [allowed]})]
    assert [value for value in inside + outside if in_scope(policies, grant, kind, value)] == inside


def test_scopes_of_several_policies_intersect():
    policies = [
        scope(WEB, domains=["acme.com", "b.org"]),
        Policy(),
        scope(WEB, domains=["docs.acme.com", "c.org"]),
    ]
    assert scopes_of(policies, WEB) == {"domains": ["docs.acme.com"]}
    assert scopes_of([*policies, scope(WEB, domains=[])], WEB) == {"domains": []}
    assert scopes_of(policies, "github.read") == {}


@pytest.mark.parametrize("grant", [f"{WEB}#web_fetch", "watches.manage"])
def test_operations_and_watches_fall_under_the_scope_of_the_service(grant):
    assert not in_scope([scope(WEB, domains=["acme.com"])], grant, "domains", "other.org")


def test_an_approval_names_a_function_or_a_whole_tool():
    policies = [Policy(), Policy(approvals=("service:@a/b", "write_file"))]
    assert needs_approval(policies, "service:@a/b#op", "b_op")
    assert needs_approval(policies, "", "write_file")
    assert not needs_approval(policies, "", "read_file")


def test_each_loosening_is_put_in_words_and_no_tightening_is():
    tight = parse_policy(
        {
            "budgets": {"timeout": "5m", "usd_per_month": 10},
            "scopes": {WEB: {"domains": ["a.com"]}, "github.read": {"repos": ["a/b"]}},
            "deny": ["bash", 'write_file("*.env")'],
            "approvals": ["slack.write"],
        }
    )
    loose = parse_policy({"scopes": {WEB: {"domains": ["a.com", "b.com"]}}, "deny": ["write_file()"]})
    assert loosenings(tight, loose) == [
        "The timeout limit goes from 5m to 15m.",
        "The usd_per_month limit goes from $10 to none.",
        f"{WEB} may also reach the domains b.com.",
        "github.read is no longer kept to the repos a/b.",
        "bash is no longer denied.",
        "slack.write no longer waits for approval.",
    ]
    assert loosenings(loose, tight) == ["write_file() is no longer denied."]


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ({"budgets": {"timeout": 15}}, 'budgets.timeout: "15" is not a duration'),
        ({"budgets": {"tokens": -1}}, "Use 0 or more"),
        ({"budgets": {"max_turn": 1}}, 'Did you mean "max_turns"?'),
        ({"scopes": {"github.read": {"repo": ["a/b"]}}}, 'Use "repos"'),
        ({"scopes": {"github.read": {"repos": ["app"]}}}, "repos[0]"),
        ({"scopes": {"github.write": {"repos": ["a/b"]}}}, "is not a tool that this policy covers"),
        ({"scopes": {WEB: {"domains": ["https://acme.com"]}}}, "Write only the name"),
        ({"scopes": {WEB: {"domains": ["*.acme.com"]}}}, "It covers subdomains"),
        ({"deny": ["bash(rm *)"]}, "with the glob in quotes"),
        ({"deny": ["bash"]}, "is not a function that this policy covers"),
        ({"deny": ['write_file(file="x")']}, "It takes path, content"),
        ({"approvals": ["write_fil"]}, 'Did you mean "write_file"?'),
        ({"approvals": ["slack_post_message"]}, "is not a tool or a function"),
        ({"output_schema": {"type": "objekt"}}, "is not a JSON Schema"),
        ({"output_schema": {"items": {"$ref": "other.json"}}}, "is not a part of this schema"),
    ],
)
def test_a_policy_that_would_guard_nothing_is_refused(policy, said):
    (problem,) = problems(agent, policy, tools=[WEB, "github.read"])
    assert problem.startswith("wakeful.json: ")
    assert said in problem


def test_the_arguments_that_are_checked_offline_are_those_of_the_real_tools():
    tools = [*file_tools(), *web_tools(Net(), WebSettings(), {}), *(code_tool(id, None) for id in GRANTS)]
    assert {tool.name: tuple(tool.parameters["properties"]) for tool in tools}.items() <= ARGUMENTS.items()


def test_a_rule_for_a_connector_is_checked_offline_by_function_and_argument():
    policy = {"deny": ['github_get_fil(repo="a/*")', 'github_get_file(repository="a/*")']}
    function, argument = problems(agent, policy, tools=["github.read"])
    assert 'Did you mean "github_get_file"?' in function
    assert "It takes repo, path, ref" in argument


def test_a_policy_may_name_the_tools_of_an_agent_that_gets_the_work():
    policy = {"deny": ["bash"], "approvals": ["slack.write"], "scopes": {WEB: {"domains": ["a.com"]}}}
    policy["approvals"] += ["agent:@a/b", "write_file"]
    places = [warning.split(": ")[1] for warning in agent(policy, tools=["agent:@a/b"]).warnings]
    assert places == [f"scopes.{WEB}", "deny[0]", "approvals[0]"]
