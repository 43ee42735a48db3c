"""Skills: what a model may use, and how far. Each is a grant with its scope."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wakeful.errors import Invalid
from wakeful.manifest.tools.grants import WEB, scope_kinds

Names = str | Iterable[str]


@dataclass(frozen=True)
class Skill:
    grants: tuple[str, ...]
    scope: tuple[str, ...] | None = None  # None does not narrow the grants.


class Skills:
    @staticmethod
    def web(*, domains: Names | None = None) -> Skill:
        """Search the web and read public pages. A domain covers its subdomains."""
        return Skill((WEB,), None if domains is None else names(domains))

    @staticmethod
    def slack(*, channel: Names, write: bool = True, upload: bool = False) -> Skill:
        """Read and post in these channels, each a name or an id. With `upload`, also share files there."""
        return Skill(("slack.read", *["slack.write"] * write, *["slack.upload"] * upload), names(channel))

    @staticmethod
    def attio(*, object: Names, write: bool = True) -> Skill:
        """Read and write the records of these objects, such as "deals"."""
        return Skill(("attio.read", "attio.write")[: 1 + write], names(object))

    @staticmethod
    def github(*, repos: Names, write: bool = False) -> Skill:
        """Read these repositories, each "owner/name" or "owner/*"."""
        return Skill(("github.read", "github.write")[: 1 + write], names(repos))

    @staticmethod
    def gmail(*, write: bool = False, organize: bool = False) -> Skill:
        """Read mail. With `write`, draft and send it. With `organize`, label, archive and mark it as read."""
        return Skill(("gmail.read", *["gmail.send"] * write, *["gmail.organize"] * organize))

    @staticmethod
    def service(address: str, *, operations: Names | None = None) -> Skill:
        """A published service, "@publisher/slug": all of it, or only these operations."""
        whole = f"service:{address}"
        return Skill((whole,) if operations is None else tuple(f"{whole}#{o}" for o in names(operations)))


def names(given: Names) -> tuple[str, ...]:
    return (str(given),) if isinstance(given, str) else tuple(map(str, given))


def combine(skills: Sequence[Skill]) -> tuple[tuple[str, ...], dict[str, dict[str, list[str]]]]:
    """The grants and their scopes. Skills add up: each allows what it would allow alone."""
    reach: dict[str, list[str] | None] = {}
    for skill in skills:
        if not isinstance(skill, Skill):
            raise Invalid(f"skills: {skill!r} is no skill. Make one with a call, such as Skills.web().")
        for grant in skill.grants:
            before = reach.get(grant, [])
            reach[grant] = None if before is None or skill.scope is None else [*before, *skill.scope]
    grants = tuple(grant for grant in reach if "#" not in grant or grant.partition("#")[0] not in reach)
    if unscoped := [grant for grant, scope in reach.items() if scope is not None and not scope_kinds(grant)]:
        raise Invalid(f"skills: {unscoped[0]} is not a grant that takes a scope.")
    return grants, {g: {scope_kinds(g)[0]: scope} for g, scope in reach.items() if scope is not None}
