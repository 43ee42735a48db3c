"""Installing a published agent, and an installer's own policy and model."""

from collections.abc import Mapping
from typing import Any

from wakeful.errors import Refused
from wakeful.manifest.agent import Agent, check_policy
from wakeful.manifest.known import Known
from wakeful.manifest.models import check_model_id
from wakeful.manifest.rules.policy import in_scope, limits, parse_policy, scopes_of
from wakeful.registry import revisions
from wakeful.registry.installing.closure import Closure, check_names, closure_of
from wakeful.registry.installing.indexes import put_install
from wakeful.registry.installing.terms import NOTICE
from wakeful.registry.installing.updates import advance, agree, align, is_at_pin, moved, next_closure
from wakeful.registry.publishing.catalogue import current_closure, release_of
from wakeful.store.connections import missing_connections
from wakeful.store.installs import Install, InstallMark, Source
from wakeful.store.registry_jobs import Refresh
from wakeful.store.releases import Release
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.users import User

# An installer's `policy`, `model` and `pinned`. An absent key is unchanged, and None removes the value.
Choices = Mapping[str, Any]


def installed(store: Store, user: User, address: str, source: Source = "published") -> Install | None:
    mark = store.get(InstallMark.for_agent(user.id, address, source))
    return store.get(Install.at(mark.install)) if mark else None


def install(
    store: Store,
    known: Known,
    user: User,
    address: str,
    choices: Choices,
    *,
    terms: str | None = None,
    accept_notice: bool = False,
) -> Install:
    """A user has one install of an agent. Installing again keeps it, and only with `terms` updates it."""
    if (found := installed(store, user, address)) and (terms is None or is_at_pin(found)):
        return configure(store, known, found, choices)
    closure = current_closure(store, address, found.pinned if found else None)
    chosen = check_choices(choices, closure.agent, closure.tools, known)
    if closure.observed and not accept_notice and not (found and found.observed_after):
        raise Refused(f'{address} is observed. {NOTICE} To agree, send "accept_notice": true.')
    agree(store, user, closure, terms)
    install_id = store.new_id("inst")

    def change(tx: Transaction) -> Install:
        mark = tx.get(InstallMark.for_agent(tx.need(user.ref).id, address, "published"))
        new = Install(
            id=install_id, user=user.id, agent=address, release="", created_at=tx.now, source="published"
        )
        made = moved(tx, tx.need(Install.at(mark.install)) if mark else new, closure, consented=True)
        tx.plan(Refresh(install=made.id))
        return put_install(tx, made.but(**chosen))

    made = store.transact(change)
    align(store, made.id)
    return made


def configure(
    store: Store, known: Known, install: Install, choices: Choices, revision: str | None = None
) -> Install:
    closure = closure_of(store, install)
    chosen = check_choices(choices, closure.agent, closure.tools, known)
    if "pinned" in choices:
        chosen["pinned"] = _checked_pin(store, install, choices["pinned"])

    def change(tx: Transaction) -> Install:
        held = tx.need(install.ref)
        revisions.check(revision, revisions.of_install(held), f"The install of {held.agent}")
        tx.put(changed := held.but(**chosen))
        if changed.pinned == held.pinned:
            return changed
        tx.plan(Refresh(install=install.id))  # It aligns the triggers if this request dies before it has.
        return advance(store, tx, changed)

    configured = store.transact(change) if chosen else install
    if configured.release != install.release:
        align(store, install.id)
    return configured


def patched_policy(install: Install, patch: dict[str, Any]) -> dict[str, Any]:
    """The installer's policy, as it is written, after a JSON merge patch (RFC 7396)."""

    def merge(old: object, changes: dict[str, Any]) -> dict[str, Any]:
        merged = dict(old) if isinstance(old, dict) else {}
        for key, value in changes.items():
            if value is None:
                merged.pop(key, None)
            else:
                merged[key] = merge(merged.get(key), value) if isinstance(value, dict) else value
        return merged

    return merge(install.policy and install.policy.written(), patch)


def missing(store: Store, user: str, closure: Closure) -> list[str]:
    """The connections that the agent or its sub-agents need, and the user has not made."""
    grants = (grant.id for _, agent in closure.agents.values() for grant in agent.manifest.tools)
    return missing_connections(store, user, [(grant, closure.tools.get(grant)) for grant in grants])


def overruled(install: Install, agent: Agent) -> list[str]:
    """A warning for each value of the installer's policy that is ignored, being looser than the agent's."""
    if (own := install.policy) is None:
        return []
    both = [agent.policy, own]
    held, asked = dict(limits(both)), (*own.budgets, ("approval_timeout", own.approval_timeout))
    names = [name for name, value in asked if value is not None and value != held[name]]
    for grant in own.scopes:
        for kind, entries in scopes_of([own], grant).items():
            if not all(in_scope(both, grant, kind, entry) for entry in entries):
                names.append(f"the {kind} of {grant}")
    return [f"Your policy cannot loosen {name}, so the agent's own limit holds." for name in names]


def _checked_pin(store: Store, install: Install, version: str | None) -> str | None:
    if install.source != "published":
        raise Refused("Only an install of a published agent can be pinned or unpinned.")
    if version and not is_at_pin(pinned := install.but(pinned=version)):
        release_of(store, install.agent, version)
        if (held := next_closure(store, pinned)[1]) and held.problem:
            raise Refused(f"{install.agent} {version} cannot be used. {held.problem}")
    return version


def check_choices(
    choices: Choices, agent: Agent, tools: Mapping[str, Release], known: Known
) -> dict[str, Any]:
    chosen: dict[str, Any] = dict.fromkeys(choices.keys() & {"policy", "model"})
    if written := choices.get("policy"):
        chosen["policy"] = policy = parse_policy(written, "policy")
        check_policy(policy, agent.manifest.tools, known, "policy")
        check_names(policy, agent.manifest, tools, "policy")
    if (model := choices.get("model")) is not None:
        chosen["model"] = agent.manifest.models.choose(check_model_id(model, known))
    return chosen
