"""Which of a user's monthly caps are used up. `engine/budgets.py` is what stops runs at them."""

from collections.abc import Iterator
from dataclasses import dataclass

from wakeful.manifest.rules.policy import limits
from wakeful.registry.people.credits import CREDITS_PER_USD, balance
from wakeful.registry.publishing.packages import agent_release
from wakeful.store.installs import Install, InstallMark
from wakeful.store.spend import spent
from wakeful.store.store import Store
from wakeful.store.users import User


@dataclass(frozen=True)
class UsedUpCap:
    install: str | None  # None for the user's allowance.
    usd: float
    left: float


def used_up_caps(store: Store, user: User, share: float = 1) -> Iterator[UsedUpCap]:
    """With `share`, the caps of which at least that part is spent."""
    if user.allowance is not None:
        month = balance(store, user)
        if (month.spent + (month.left or 0)) * share <= month.spent:
            yield UsedUpCap(None, user.allowance / CREDITS_PER_USD, (month.left or 0) / CREDITS_PER_USD)
    for mark in store.all(InstallMark.of(user.id)):
        if (usd := spent(store, user.id, mark.install)) and (install := store.get(Install.at(mark.install))):
            policies = [agent_release(store, install.release)[1].policy, *filter(None, [install.policy])]
            if 0 < (budget := limits(policies).usd_per_month) * share <= usd:
                yield UsedUpCap(install.id, budget, max(budget - usd, 0))
