"""What is published, as anybody who is signed in finds it."""

from wakeful.errors import Invalid, NotFound
from wakeful.manifest.agent import POLICY
from wakeful.manifest.packages.package import Kind
from wakeful.manifest.reading.problems import Problems, shown
from wakeful.manifest.tools.grants import Grant
from wakeful.registry.installing.closure import Closure, Find, check_names, fitting, resolve
from wakeful.store.creations import CatalogueEntry, Creation
from wakeful.store.reader import Page
from wakeful.store.releases import Release
from wakeful.store.store import Store


def published(store: Store, address: str) -> Creation:
    """A creation with only a draft is private, so it gets the same error as an unused address."""
    creation = store.get(Creation.at(address))
    if creation and creation.withdrawn:
        raise NotFound(f"{address} was withdrawn by its publisher.")
    if creation is None or creation.current is None:
        raise NotFound(f"Nothing is published at {shown(address)}. Check the address, or publish it first.")
    return creation


def release_of(store: Store, address: str, version: str | None = None) -> Release:
    """The current release, unless `version` names another."""
    creation = published(store, address)
    release = store.get(Release.at(Release.published_id(address, version or str(creation.current))))
    if release is None:
        raise NotFound(f"{address} has no release {shown(version)}. The current one is {creation.current}.")
    return release


def current_release(store: Store, address: str) -> Release | None:
    try:
        return release_of(store, address)
    except NotFound:
        return None


def finder(store: Store) -> Find:
    return lambda grant: release_of(store, str(grant.address), grant.pin)


def grant_problem(store: Store, grant: Grant) -> str | None:
    """Why a published tool cannot be granted: its release, pin or operation is missing."""
    try:
        fitting(grant, finder(store)(grant))
    except NotFound as error:
        return error.message
    return None


def current_closure(store: Store, address: str, version: str | None = None) -> Closure:
    """What an install of this agent would run on now: this version or the current one, with current tools."""
    release = release_of(store, address, version)
    if release.agent is None:
        kind = "service" if release.service else "skill"
        raise Invalid(f'{address} is a {kind}. Add "{kind}:{address}" to the tools of an agent to use it.')
    try:
        closure = Closure(release, release.agent, resolve(address, release.agent.manifest, finder(store)))
        for _, agent in closure.agents.values():  # A service may have renamed what a rule guards.
            check_names(agent.policy, agent.manifest, closure.tools, POLICY)
    except Problems as error:
        reasons = " ".join(problem.message for problem in error.problems)
        raise Invalid(f"The publisher of {address} has to fix its tools first. {reasons}") from None
    return closure


def install_problem(store: Store, address: str) -> str | None:
    """Why this agent cannot be installed now."""
    try:
        current_closure(store, address)
    except (Invalid, NotFound) as error:
        return error.message
    return None


def packages_used(store: Store, address: str) -> set[str]:
    """The addresses in an agent's tools, and in those of its sub-agents, even if one cannot be resolved."""
    used: set[str] = set()
    waiting = [address]
    while waiting:
        release = current_release(store, waiting.pop())
        for grant in release.agent.manifest.tools if release and release.agent else ():
            if grant.published and (other := str(grant.address)) not in used:
                used.add(other)
                waiting += [other] if grant.family == "agent" else []
    return used


def search(
    store: Store, words: str, kind: Kind | None, after: str | None, limit: int
) -> Page[CatalogueEntry]:
    """The entries whose address, name or description contains every word, sorted by address."""
    wanted = words.casefold().split()
    found: list[CatalogueEntry] = []
    for entry in store.all(CatalogueEntry.of(), after):
        text = f"{entry.address} {entry.listing.name} {entry.listing.description}".casefold()
        if kind in (None, entry.kind) and all(word in text for word in wanted):
            if len(found) == limit:
                return Page(found, found[-1].address)
            found.append(entry)
    return Page(found, None)
