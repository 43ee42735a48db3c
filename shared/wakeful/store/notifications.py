"""A user's inbox."""

from typing import Literal

from wakeful.remedies import Remedy
from wakeful.store.record import Expiring, Job, Ref, Span

Topic = Literal["reply", "failure", "approval", "pause", "watch", "budget", "update", "channel"]


class Notification(Expiring):
    id: str  # The same on every channel and every attempt.
    user: str
    agent: str
    topic: Topic
    text: str
    created_at: float
    install: str | None = None
    run_id: str | None = None  # The link leads to the run if there is one, and else to the install.
    remedy: Remedy | None = None

    @staticmethod
    def of(user: str) -> Span["Notification"]:
        return Span(Notification, f"inbox#{user}", "notification#")

    @property
    def ref(self) -> Ref["Notification"]:
        return self.of(self.user).at(self.id)


class Told(Expiring):
    """Records that the user was notified of an event, so that they are notified only once."""

    user: str
    occasion: str

    @staticmethod
    def at(user: str, occasion: str) -> Ref["Told"]:
        return Ref(Told, f"inbox#{user}", f"told#{occasion}")

    @property
    def ref(self) -> Ref["Told"]:
        return self.at(self.user, self.occasion)


class Announce(Job):
    """A notification is in the inbox, and has yet to be given to the user's channels."""

    kind = "notify.announce"

    user: str
    notification: str

    @property
    def ref(self) -> Ref["Announce"]:
        return Ref(Announce, f"announce#{self.notification}", "due")
