"""The registry's due rows. Planning one again starts it over."""

from wakeful.store.installs import Install
from wakeful.store.record import Job, Ref, Span


class Refresh(Job):
    """Brings an install up to the current releases, and its triggers into line with it."""

    kind = "registry.refresh"

    install: str

    @property
    def ref(self) -> Ref["Refresh"]:
        return Ref(Refresh, f"refresh#{self.install}", "due")


class Spread(Job):
    """Plans a `Refresh` for each install that uses `address`, continuing from the install `after`."""

    kind = "registry.spread"

    address: str
    after: str | None = None

    @property
    def ref(self) -> Ref["Spread"]:
        return Ref(Spread, f"spread#{self.address}", "due")


class Rezone(Job):
    """A user's time zone has changed, and their schedules must follow."""

    kind = "registry.rezone"

    user: str

    @property
    def ref(self) -> Ref["Rezone"]:
        return Ref(Rezone, f"rezone#{self.user}", "due")


class Retire(Job):
    """Deletes an unpublished release that its install has left, once no run reads it."""

    kind = "registry.retire"

    install: str
    release: str

    @property
    def ref(self) -> Ref["Retire"]:
        return Ref(Retire, f"retire#{self.release}", "due")


class EraseInstall(Job):
    kind = "registry.erase_install"

    install: Install  # A copy, since the install's own record is already deleted.
    last_pass: bool = False

    @staticmethod
    def of(user: str) -> Span["EraseInstall"]:
        return Span(EraseInstall, f"erase#{user}", "install#")

    @property
    def ref(self) -> Ref["EraseInstall"]:
        return self.of(self.install.user).at(self.install.id)


class EraseUser(Job):
    """Deletes a user's data. A visitor's is planned in advance, and each message postpones it."""

    kind = "registry.erase_user"

    user: str

    @property
    def ref(self) -> Ref["EraseUser"]:
        return Ref(EraseUser, f"erase#{self.user}", "user")
