"""What a Python program asks of the platform: a model's answer, or one call of a tool.

Each is a run of an unpublished install. An install's id comes from what it holds, so programs that run at
the same time never change each other's tools.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from wakeful.engine.answers import reject_output
from wakeful.engine.one_call import outcome_of
from wakeful.engine.signals import requeue
from wakeful.engine.start import MAX_MESSAGE_CHARACTERS, NewRun
from wakeful.engine.stops import End
from wakeful.errors import Invalid, NotFound, Refused
from wakeful.manifest.agent import INSTRUCTIONS, POLICY, Agent, Manifest, load_agent
from wakeful.manifest.known import Known
from wakeful.manifest.models import check_model_id
from wakeful.manifest.packages.package import MANIFEST, Package
from wakeful.manifest.reading.problems import Problems, shown, suggestion
from wakeful.manifest.rules.policy import check_policy_names, parse_policy
from wakeful.manifest.tools.connectors import CONNECTORS
from wakeful.manifest.tools.grants import WEB, WORKSPACE_FUNCTIONS, function_patterns, functions_of
from wakeful.ports.data import Data
from wakeful.registry.installing.unpublished import install_unpublished, package_of
from wakeful.store import programs
from wakeful.store.conversations import Checkpoint, Turn
from wakeful.store.installs import Install
from wakeful.store.log import Entry, Reminded, RunFinished, ToolFinished
from wakeful.store.runs import Run
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.trees import StoredFile, Tree

Name = Annotated[
    str, Field(pattern=r"^[^@\s\x00-\x1f][^\x00-\x1f]{0,79}$", description="As Activity shows it.")
]
_NEVER_GRANTED = set(WORKSPACE_FUNCTIONS) - {"read_file"}
# A program has no files, so a problem is placed at the argument that it came from.
_ARGUMENTS = {
    f"{MANIFEST}: tools": "skills",
    f"{MANIFEST}: ": "",
    f"{POLICY}: ": "policy.",
    INSTRUCTIONS: "instructions",
}

# FastAPI warns of a body whose model is built only on first use.
_REQUEST_BODY = ConfigDict(extra="forbid", defer_build=False)


class Question(Data):
    model_config = _REQUEST_BODY

    name: Name
    instructions: str
    message: str = Field(max_length=MAX_MESSAGE_CHARACTERS)
    tools: tuple[str, ...] = Field((), description="Ids of connectors and services, as in terminus.json.")
    policy: dict[str, Any] = Field({}, description="As in wakeful.json.")
    run_policy: dict[str, Any] = Field({}, description="Tightens `policy`, for this run only.")
    model: str | None = None


class Operation(Data):
    model_config = _REQUEST_BODY

    name: Name
    service: str = Field(description="web, a built-in connector, or @publisher/slug.")
    operation: str
    arguments: dict[str, Any] = {}


class Signature(Data):
    """What an operation takes."""

    operation: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Programs:
    """Builds the runs that one user's programs ask for."""

    store: Store
    known: Known
    user: str
    closure: Callable[[Manifest], Mapping[str, str]]  # The releases behind its published tools.

    def asking(self, question: Question) -> NewRun:
        if not question.message.strip():
            raise Invalid("The prompt is empty.")
        if not question.instructions.strip():
            raise Invalid("The instructions are empty. Write some, or leave them out.")
        model = None if question.model is None else check_model_id(question.model, self.known)
        tools = sorted(set(question.tools))
        install, agent = self.install(
            programs.AGENT, question.name, question.instructions, tools, question.policy
        )
        run_policy = parse_policy(question.run_policy, "")
        functions = function_patterns(agent.manifest.tools, self.known) - _NEVER_GRANTED
        check_policy_names(run_policy, [grant.id for grant in agent.manifest.tools], functions, "")
        return replace(self._new_run(install, question.message), model=model, policies=[run_policy])

    def calling(self, call: Operation) -> NewRun:
        grant, function = grant_of(call.service, call.operation)
        install, _ = self.install(programs.TOOLBOX, call.name, "Makes one call.", [grant])
        new = self._new_run(install, json.dumps(call.arguments))
        return replace(new, title=f"{call.service}.{call.operation}", cause={"function": function})

    def install(
        self,
        kind: str,
        name: str,
        instructions: str,
        tools: list[str],
        policy: Mapping[str, Any] | None = None,
    ) -> tuple[Install, Agent]:
        package, agent = load_program(self.known, instructions, {"tools": tools}, policy or {})
        for grant in agent.manifest.tools:
            if grant.family not in ("connector", "service"):
                raise Invalid(f"A program can grant connectors and services, and {grant.id} is neither.")
        try:
            closure = self.closure(agent.manifest)
        except Problems as error:
            message = " ".join(problem.message for problem in error.problems)
            raise NotFound(message, error.problems[0].remedy) from None
        install_id = kind + _digest(self.user, name, package.digest)[:24]
        return install_unpublished(self.store, self.user, install_id, name, package, agent, closure), agent

    def _new_run(self, install: Install, text: str) -> NewRun:
        """Its workspace is its conversation's own folder, so no run reads what another left."""
        run_id = self.store.new_id("run")
        return NewRun(run_id, install, text, temporary=True, workspace="conv" + run_id.removeprefix("run"))


def load_program(
    known: Known, instructions: str, manifest: Mapping[str, Any], policy: Mapping[str, Any]
) -> tuple[Package, Agent]:
    package = package_of(instructions, manifest, policy)
    try:
        return package, load_agent(package, known)
    except Problems as error:
        raise Problems(replace(p, place=_as_argument(p.place)) for p in error.problems) from None


def is_built_in(service: str) -> bool:
    """Whether it is the web tools or a connector, rather than a published service."""
    return service == "web" or service in CONNECTORS


def grants_of(service: str) -> tuple[str, ...]:
    if service.startswith("@") and "#" not in service:
        return (f"service:{service}",)
    if not is_built_in(service):
        names = ["web", *CONNECTORS]
        raise NotFound(
            f"There is no service {shown(service)}.{suggestion(service, names)} "
            f'Use {", ".join(names)}, or toolbox["@publisher/slug"] for a published one.'
        )
    return (WEB,) if service == "web" else tuple(CONNECTORS[service].grants)


def grant_of(service: str, operation: str) -> tuple[str, str]:
    """The grant for an operation, and its function's name. That is empty if the grant has only the one."""
    grants = grants_of(service)
    if not is_built_in(service):
        return f"{grants[0]}#{operation}", ""
    offered = {name.removeprefix(f"{service}_"): grant for grant in grants for name in functions_of(grant)}
    if operation not in offered:
        hint = suggestion(operation, offered) or f" It has {', '.join(offered)}."
        raise NotFound(f"{service} has no operation {shown(operation)}.{hint}")
    return offered[operation], f"{service}_{operation}"


def whole_result(store: Store, run: Run) -> str | StoredFile:
    """The result of a toolbox call. An attachment, or a result too long for the log, is in a file."""
    outcome = outcome_of(store, run.id) if run.install.startswith(programs.TOOLBOX) else None
    if isinstance(outcome, ToolFinished) and outcome.dry_run:
        return json.dumps({"dry_run": True, "summary": outcome.result})
    if not isinstance(outcome, ToolFinished) or outcome.outcome != "done":
        raise NotFound(f"{run.id} is no toolbox call that has succeeded.")
    tree = store.get(Tree.at(run.conversation_id))
    files = tree.files.items() if tree else ()
    kept = (file for path, file in files if path.startswith("/results/"))
    return next(kept, outcome.result)


def reject(store: Store, run_id: str, reason: str, repair: bool = False) -> Run:
    """Fails a run whose answer met the schema, but not the program's own validators.

    With `repair`, the answer is sent back to the model instead, unless it has already had its one repair.
    """

    def change(tx: Transaction) -> Run:
        run = tx.need(Run.at(run_id))
        if not (run.install.startswith(programs.AGENT) and run.status == "success"):
            raise Refused(
                "Only the answer to a program's question can be rejected, once the run has succeeded."
            )
        entries = list(store.all(Entry.of(run.id)))
        last = entries[-1].but(seq=entries[-1].seq + 1, at=tx.now)
        repaired = any(isinstance(entry.event, Reminded) for entry in entries)
        verdict = reject_output(reason, repaired) if repair else End("failed", reason)
        if isinstance(verdict, Reminded):
            # The worker rebuilds the messages from the log, and the checkpoint would repeat them.
            tx.delete(tx.need(Checkpoint.at(run.conversation_id)).ref)
            tx.put(last.but(event=verdict))
            return requeue(tx, run)
        outcome = {"status": "failed", "reply": None, "error": verdict.error}
        tx.put(run := run.but(**outcome, output=None))
        if turn := tx.get(Turn.of(run.conversation_id).at(run.id)):
            tx.put(turn.but(**outcome))
        end = RunFinished.model_validate(run, from_attributes=True)
        tx.put(last.but(event=end))
        return run

    return store.transact(change)


def _as_argument(place: str) -> str:
    start = next((start for start in _ARGUMENTS if place.startswith(start)), None)
    return place if start is None else _ARGUMENTS[start] + place.removeprefix(start)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
