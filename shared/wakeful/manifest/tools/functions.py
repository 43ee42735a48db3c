"""Function names: legal for every provider, distinct within a run, and the same from one run to the next."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from wakeful.manifest.known import Known
from wakeful.manifest.reading.problems import KeyPath, Problem, Problems, place_of, shown, suggestion
from wakeful.manifest.rules.deny import DenyRule
from wakeful.manifest.rules.policy import Policy
from wakeful.manifest.service import Service
from wakeful.manifest.tools.grants import Grant, built_in_functions, function_patterns, whole

MAX_LENGTH = 64
SEARCH = "search_functions"  # What a large service has in the prompt, in place of its operations.

# The names of each function's arguments, or None if they are not known.
Functions = Mapping[str, Collection[str] | None]


def function_name(*words: str) -> str:
    """The readable name, which may be too long or shared. `distinct` resolves both."""
    return re.sub(r"[^A-Za-z0-9_]+", "_", "_".join(words))


def service_function(grant: Grant, operation: str) -> tuple[str, str]:
    """The readable name of an operation, and its identity: the id that would grant it alone."""
    return function_name(str(grant.address).partition("/")[2], operation), f"{whole(grant.id)}#{operation}"


def distinct(wanted: Sequence[tuple[str, str]], grants: Sequence[Grant] = ()) -> list[str]:
    """A unique name for each (readable name, identity), which no built-in function has either.

    Functions that share a name all get a hash of their identity as a suffix. If the first kept the name, a
    deny rule could come to mean another function when the order of the grants changes.
    """
    names = [name for name, _ in wanted]
    claims = Counter([*built_in_functions(names, (grant.id for grant in grants)), *names])
    return [
        name if claims[name] == 1 and len(name) <= MAX_LENGTH else _with_hash(name, identity)
        for name, identity in wanted
    ]


def check_service_names(
    policy: Policy, grants: Sequence[Grant], services: Mapping[str, Service], place: str
) -> None:
    """Refuses a rule or an approval for an operation that a service lacks. `services` is by `Grant.id`."""
    known = [grant for grant in grants if grant.id in services and not services[grant.id].manifest.mcp]
    wanted = [
        service_function(grant, operation)
        for grant in known
        for operation in (
            [grant.operation] if grant.operation else [*services[grant.id].operation_ids, SEARCH]
        )
    ]
    check_function_names(policy, grants, known, dict.fromkeys(distinct(wanted, grants)), place)


def check_function_names(
    policy: Policy, grants: Sequence[Grant], known: Sequence[Grant], functions: Functions, place: str
) -> None:
    """Checks the policy against `functions`, which the grants in `known` give. Other grants' names pass."""
    prefixes = tuple(service_function(grant, "")[0] for grant in known)
    others = function_patterns([grant for grant in grants if grant not in known], Known())

    def faults(at: KeyPath, rule: DenyRule) -> Iterator[Problem]:
        if rule.tool in functions:
            takes = functions[rule.tool]
            for key in (key for key, _ in rule.globs if key and takes is not None and key not in takes):
                why = f"{rule.tool} has no argument {shown(key)}. It takes {', '.join(takes or ['none'])}."
                yield Problem(place_of(place, at), why)
        elif rule.tool.startswith(prefixes) and not any(fnmatchcase(rule.tool, glob) for glob in others):
            hint = suggestion(rule.tool, list(functions)) or " Correct it, or remove it."
            yield Problem(place_of(place, at), f"The service has no function {shown(rule.tool)}.{hint}")

    found = [p for n, text in enumerate(policy.deny) for p in faults(("deny", n), DenyRule.parse(text))]
    found += [p for n, name in enumerate(policy.approvals) for p in faults(("approvals", n), DenyRule(name))]
    if found:
        raise Problems(found)


def _with_hash(name: str, identity: str) -> str:
    suffix = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:8]
    return f"{name[: MAX_LENGTH - len(suffix) - 1]}_{suffix}"
