from wakeful.engine.signals import decide
from wakeful.engine.supervisor import Supervisor
from wakeful.engine.tool import Effect, Tool
from wakeful.manifest.rules.policy import Policy
from wakeful.store.runs import Answer, Approval


def tool(name, run, effect=Effect.OUTSIDE, **more):
    """`run` takes the arguments and the call."""
    return Tool(name, f"The {name} tool.", {"type": "object"}, run, effect, **more)


def recorder(world, name, effect=Effect.OUTSIDE, **more):
    """Gives every run a tool, and returns the list of the arguments that it was called with."""
    seen = []
    world.tools.append(tool(name, lambda arguments, _: seen.append(arguments) or "Sent.", effect, **more))
    return seen


def tighten(world, install, **policy):
    """Sets the installer's own policy, which may name the test's tools."""
    install = install.but(policy=Policy.model_validate(policy))
    world.store.transact(lambda tx: tx.put(install))
    return install


def approvals(world):
    return list(world.store.all(Approval.of(world.user.id)))


def answer(world, approval, approved=True, reason=None, **more):
    decide(world.store, world.user.id, approval.id, Answer(approved=approved, reason=reason, **more))


def assert_paired(asked):
    """Providers refuse a request in which a call has no result, or more than one."""
    called = [item["call_id"] for item in asked.items if item.get("type") == "function_call"]
    answered = [item["call_id"] for item in asked.items if item.get("type") == "function_call_output"]
    assert called == answered


def end_parallel_calls_last_first(monkeypatch):
    """Threads may end in any order. This is the one that is furthest from the order of the calls."""
    supervise_all = Supervisor.supervise_all

    def last_first(self, works, *arguments, **options):
        for index in reversed(range(len(works))):
            [(_, result)] = supervise_all(self, [works[index]], *arguments, **options)
            yield index, result

    monkeypatch.setattr(Supervisor, "supervise_all", last_first)
