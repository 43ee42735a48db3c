"""Telling the keepers of an agent that a package which it uses was withdrawn."""

from functools import partial

from wakeful.notify.inbox import notify
from wakeful.registry.publishing.catalogue import packages_used
from wakeful.remedies import Remedy
from wakeful.store.creations import Creation, Keeper
from wakeful.store.due import Claim
from wakeful.store.registry_jobs import ReportWithdrawal
from wakeful.store.store import DAY, Store
from wakeful.store.transaction import Transaction
from wakeful.store.users import Handle

USERS_AT_A_TIME = 10


def report_withdrawal(store: Store, claim: Claim[ReportWithdrawal]) -> None:
    """Reads every user's creations. Withdrawals are too rare to be worth an index."""
    address = claim.job.address
    creation = store.get(Creation.at(address))
    if creation is None or not creation.withdrawn:
        return store.transact(lambda tx: tx.finish(claim))
    text = (
        f"{address}, which this agent uses, was withdrawn. Nobody can install the agent, and its installs "
        "get no updates, until you publish a release that does without it."
    )

    def tell(maintainer: Keeper, tx: Transaction) -> None:
        tx.hold(claim)
        occasion = f"withdrawn:{address}:{maintainer.address}:{tx.now // DAY:.0f}"
        remedy = Remedy("clone", maintainer.address)
        notify(tx, maintainer.user, maintainer.address, "update", text, once=occasion, remedy=remedy)

    def finish(tx: Transaction) -> None:
        tx.finish(claim)
        if page.next:
            tx.plan(claim.job.but(after=page.next))

    page = store.page(Handle.of(), claim.job.after, USERS_AT_A_TIME)
    for handle in page.items:
        for maintainer in store.all(Keeper.of(handle.user)):
            if address in packages_used(store, maintainer.address):
                store.transact(partial(tell, maintainer))
    return store.transact(finish)
