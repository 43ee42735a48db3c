"""Credits that move between users as the price of an agent."""

from wakeful.store.record import Record


class Purchase(Record):
    """A user pays for an agent once, however often they install it."""

    key_format = "user#{user}", "purchase#{address}"

    user: str
    address: str
    credits: int
    created_at: float


class Ledger(Record):
    """The credits that a user paid and earned in one month."""

    key_format = "user#{user}", "ledger#{month}"

    user: str
    month: str
    paid: int = 0
    earned: int = 0
