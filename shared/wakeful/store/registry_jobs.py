"""The registry's due rows. Planning one again starts it over."""

from wakeful.store.installs import Install
from wakeful.store.record import Job


class Refresh(Job):
    """Brings an install up to the current releases, and its triggers into line with it."""

    kind = "registry.refresh"
    key_format = "refresh#{install}", "due"

    install: str


class Spread(Job):
    """Plans a `Refresh` for each install that uses `address`, continuing from the install `after`."""

    kind = "registry.spread"
    key_format = "spread#{address}", "due"

    address: str
    after: str | None = None


class RefreshTrials(Job):
    """A draft was saved or deleted, or a maintainer left. These users' trials of the draft must follow."""

    kind = "registry.refresh_trials"
    key_format = "trials#{address}", "due#{id}"

    address: str
    id: str
    users: tuple[str, ...]


class ReportWithdrawal(Job):
    """Tells whoever keeps an agent that uses `address`, continuing from the user with the handle `after`."""

    kind = "registry.report_withdrawal"
    key_format = "withdrawal#{address}", "due"

    address: str
    after: str | None = None


class Rezone(Job):
    """A user's time zone has changed, and their schedules must follow."""

    kind = "registry.rezone"
    key_format = "rezone#{user}", "due"

    user: str


class Retire(Job):
    """Deletes an unpublished release that its install has left, once no run reads it."""

    kind = "registry.retire"
    key_format = "retire#{release}", "due"

    install: str
    release: str


class EraseInstall(Job):
    kind = "registry.erase_install"
    key_format = "erase#{install.user}", "install#{install.id}"

    install: Install  # A copy, since the install's own record is already deleted.
    last_pass: bool = False


class EraseUser(Job):
    """Deletes a user's data. A visitor's is planned in advance, and each message postpones it."""

    kind = "registry.erase_user"
    key_format = "erase#{user}", "user"

    user: str
