import pytest

from tests.support.model_server import Reply, calls
from tests.support.services import agent_with, publish
from tests.support.tools import answer, approvals
from wakeful.engine.signals import cancel
from wakeful.errors import Invalid
from wakeful.registry.people.accounts import invite
from wakeful.runs.chat import say
from wakeful.store.runs import Run, RunMark
from wakeful.store.trees import Tree

HELPER = "agent:@ada/helper"


def skill(world, version, rule):
    text = f"---\nname: tone\ndescription: How we write.\n---\n{rule}\n"
    publish(
        world,
        "tone",
        {"SKILL.md": text, "words.md": "ship", "terminus.json": {"kind": "skill", "version": version}},
    )


def agent(world, slug, *tools, **files):
    publish(
        world,
        slug,
        {"AGENT.md": f"You are {slug}.", "terminus.json": {"kind": "agent", "tools": tools}, **files},
    )


def runs(world):
    """By agent."""
    found = (world.run(mark.run_id) for mark in world.store.all(RunMark.of(world.user.id)))
    return {run.agent.partition("/")[2]: run for run in found}


def test_only_a_skills_name_and_description_are_in_the_prompt_until_it_is_loaded(world, model_server):
    skill(world, "1.2.0", "Never say synergy.")
    skill(world, "2.0.0", "Always say synergy.")
    model_server.queue(
        calls("load_skill", name="tone"),
        calls("read_file", path="/skills/tone/words.md"),
        calls("write_file", path="/skills/tone/words.md", content="x"),
        "Done.",
    )
    run = world.chat(agent_with(world, "skill:@ada/tone@1.2.0"))
    assert "- tone: How we write." in model_server.requests[0].instructions
    assert "synergy" not in str(model_server.requests[0].body)
    loaded, read, written = world.events(run, "tool.finished")
    assert "Never say synergy." in loaded["result"]
    assert "/skills/tone/words.md" in loaded["result"]
    assert (read["result"], written["outcome"]) == ("ship", "failed")


@pytest.mark.parametrize("others", [(), (HELPER,)])
def test_an_approval_for_a_skill_is_refused_since_nothing_would_wait(world, others):
    skill(world, "1.0.0", "Be brief.")
    agent(world, "helper")
    with pytest.raises(Invalid, match="A skill is only text"):
        agent(
            world,
            "writer",
            "skill:@ada/tone",
            *others,
            **{"wakeful.json": {"approvals": ["skill:@ada/tone"]}},
        )


def test_a_child_runs_for_the_same_person_in_its_own_workspace_and_its_usage_counts(world, model_server):
    agent(world, "helper")
    install = agent_with(world, HELPER, files={"style.md": "Short."})
    model_server.queue(
        Reply(
            "",
            calls=[("hand_to_helper", {"task": "Polish it.", "files": ["/agent/style.md"]})],
            tokens=(10, 0),
        ),
        Reply(
            "",
            calls=[
                ("read_file", {"path": "/uploads/style.md"}),
                ("write_file", {"path": "a", "content": "b"}),
            ],
            tokens=(100, 0),
        ),
        lambda asked: Reply("Polished." if "Short." in asked.results[0] else "Lost.", tokens=(100, 0)),
        lambda asked: Reply(asked.results[-1], tokens=(10, 0)),
    )
    parent, child = world.chat(install), runs(world)["helper"]
    assert "Polished." in parent.reply
    assert (child.user, child.parent, parent.usage.total_tokens) == (parent.user, parent.id, 220)
    assert model_server.requests[1].instructions.startswith("You are helper.")
    assert world.workspace(install) == {}
    assert list(world.store.get(Tree.at(install.workspace_of("@ada/helper"))).files) == ["/workspace/a"]


def test_a_child_is_bound_by_its_parents_scopes_rules_and_approvals(world, github, model_server):
    agent(world, "helper", "github.write")
    policy = {
        "scopes": {"github.write": {"repos": ["acme/app"]}},
        "deny": ["github_merge_pull_request"],
        "approvals": ["github.write"],
    }
    model_server.queue(
        calls("hand_to_helper", task="Go."),
        calls("github_create_issue", repo="acme/secret", title="No"),
        calls("github_merge_pull_request", repo="acme/app", number=1, head_sha="a"),
        calls("github_create_issue", repo="acme/app", title="Yes"),
        "Opened.",
        "Done.",
    )
    parent = world.chat(agent_with(world, HELPER, policy=policy))
    assert (parent.status, parent.blocked, github.requests) == ("waiting", True, [])
    assert [event["check"] for event in world.events(runs(world)["helper"], "tool.denied")] == [
        "scope",
        "deny",
    ]
    answer(world, *approvals(world))
    world.drain()
    assert (world.run(parent).reply, [item["title"] for item in github.items]) == ("Done.", ["Yes"])


def test_a_scope_on_one_operation_binds_a_child_that_has_the_whole_service(world, site, model_server):
    agent(world, "helper", "service:@terminus/web")
    fetch = "service:@terminus/web#web_fetch"
    model_server.queue(
        calls("hand_to_helper", task="Go."), calls("web_fetch", url=site.url("/")), "No.", "No."
    )
    world.chat(agent_with(world, HELPER, fetch, policy={"scopes": {fetch: {"domains": ["acme.example"]}}}))
    assert [event["check"] for event in world.events(runs(world)["helper"], "tool.denied")] == ["scope"]
    assert site.requests == []


def test_a_child_has_only_what_is_left_of_the_budget(world, model_server):
    agent(world, "helper", **{"wakeful.json": {"budgets": {"tokens": 0}}})
    step = Reply("", calls=[("list_files", {})], tokens=(4000, 0))
    model_server.queue(
        Reply("", calls=[("hand_to_helper", {"task": "Go."})], tokens=(4000, 0)), step, step, step
    )
    parent = world.chat(agent_with(world, HELPER, policy={"budgets": {"tokens": 10_000}}))
    assert (parent.status, runs(world)["helper"].status) == ("token_exceeded", "token_exceeded")
    assert len(model_server.requests) == 3


def test_a_rule_still_binds_functions_that_could_not_keep_their_shared_name(world, model_server):
    agent(world, "helper")
    ada, (world.user, _) = world.user, invite(world.store, "bo")
    agent(world, "helper")
    world.user = ada
    model_server.queue(lambda asked: calls(list(asked.tools)[-1], task="Go."), "Done.")
    run = world.chat(agent_with(world, HELPER, "agent:@bo/helper", policy={"deny": ["hand_to_helper"]}))
    (denied,) = world.events(run, "tool.denied")
    assert (denied["tool"].startswith("hand_to_helper_"), denied["check"]) == (True, "deny")


def test_cancelling_a_parent_cancels_the_child_that_waits(world, model_server):
    agent(world, "helper", **{"wakeful.json": {"approvals": ["write_file"]}})
    model_server.queue(calls("hand_to_helper", task="Go."), calls("write_file", path="a", content="b"))
    parent = world.chat(agent_with(world, HELPER))
    world.store.transact(lambda tx: cancel(tx, parent.id))
    world.drain()
    assert ({run.status for run in runs(world).values()}, approvals(world)) == ({"cancelled"}, [])


@pytest.mark.parametrize(
    ("chain", "said"),
    [
        (("@a/one", "@a/two"), None),
        (("@a/one", "@a/two", "@a/three"), "only 3 times"),
        (("@ada/helper",), "already"),
    ],
)
def test_work_goes_three_deep_at_most_and_never_in_a_circle(world, model_server, chain, said):
    agent(world, "helper")
    model_server.queue(calls("hand_to_helper", task="Go."), "Done.", "Done.")
    run = say(world.store, agent_with(world, HELPER), "Hello.")
    # The registry refuses such closures, so this run is put where none of its own could be.
    world.store.transact(lambda tx: tx.put(tx.need(Run.at(run.id)).but(chain=chain)))
    world.drain()
    assert (said or "Done.") in world.events(run, "tool.finished")[0]["result"]
    assert ("helper" in runs(world)) == (said is None)
