"""An install's triggers: what each is, what it has pending, and what has happened to it."""

from typing import Any, Literal, TypeVar

from wakeful.manifest.triggers import Trigger
from wakeful.ports.data import Data
from wakeful.ports.queue import QueueName
from wakeful.store.deliveries import Payload
from wakeful.store.marks import UNMARKED, UNTRACKED, Marks
from wakeful.store.record import Expiring, Job, Record, Ref, Timed
from wakeful.store.trigger_jobs import TriggerJob

J = TypeVar("J", bound=TriggerJob)


class Roster(Record):
    """What applies to all of an install's triggers, and outlives the removal of any of them."""

    key_format = "triggers#{install}", "roster"

    install: str
    armed: bool = True  # False where triggers fire only by hand, as in `wakeful dev`.
    switches: dict[str, bool] = {}  # The installer's choices, by name.
    own: tuple[str, ...] = ()  # The names of the triggers that the agent made.


class Streak(Data):
    """Failed runs in a row. Their end times are kept, so the order in which they settle does not matter."""

    failed: dict[str, float] = {}  # By run id.
    since: tuple[float, str] = (0, "")  # The end and id of the last success, or when a pause was ended.


class InstalledTrigger(Record):
    key_format = "triggers#{install}", "trigger#{name}"
    read_mostly = True
    id: str  # A trigger that is removed and added again gets a new one, unless it was a `RemovedWebhook`.
    install: str
    name: str
    trigger: Trigger
    own: bool = False  # The agent made it, and no release knows of it.
    enabled: bool = True
    armed: bool = True
    paused: str | None = None  # The reason for the pause.
    anchor: float = 0  # The time from which a schedule's interval counts.
    streak: Streak = Streak()
    failed_polls: int = 0
    succeeded_at: float | None = None
    needs: str | None = None  # The connection that its latest run or poll failed for.
    met_at: float = 0  # When its expectation was last met, or began to count.
    overdue: bool = False  # Its expectation was missed, and the installer has been told.
    replied: tuple[str, ...] = ()  # The ids of its last runs whose reply was not silent.
    endpoint: str | None = None  # The digest of its URL's secret.
    marks: Marks = UNTRACKED  # If it is `own`: those of the runs that made and edited it.

    @property
    def prompt_marks(self) -> Marks:
        return self.marks if self.own else UNMARKED

    @property
    def switched_on(self) -> bool:
        """True during a pause too, which is why a paused webhook still takes deliveries."""
        return self.enabled and self.armed

    @property
    def live(self) -> bool:
        """Whether it fires by itself."""
        return self.switched_on and self.paused is None

    @property
    def deadline(self) -> float | None:
        """None while nothing is expected, and once the installer has been told."""
        expect = self.trigger.expect
        return self.met_at + expect.overdue_after if expect and self.live and not self.overdue else None

    def job(self, job_type: type[J], **fields: Any) -> J:
        return job_type(trigger_id=self.id, install=self.install, name=self.name, **fields)

    @property
    def failures(self) -> int:
        return max(len(self.streak.failed), self.failed_polls)


class Slot(TriggerJob):
    """A schedule's next slot."""

    kind = "trigger.slot"
    key_format = "trigger#{trigger_id}", "slot"
    lease_seconds = 0

    instant: float


class Deadline(TriggerJob):
    """When a trigger's expectation will have been missed."""

    kind = "trigger.deadline"
    key_format = "trigger#{trigger_id}", "deadline"
    lease_seconds = 0


class Poll(TriggerJob):
    """The next time that a trigger, such as a watch, looks at the outside."""

    kind = "trigger.poll"
    key_format = "trigger#{trigger_id}", "poll"
    lease_seconds = 120
    punctual = False

    def queue(self) -> QueueName:
        return "watch"


class ManualPoll(Poll):
    """A poll that a person asked for. Everybody who asks before it ends is given its outcome."""

    kind = "trigger.manual_poll"
    key_format = "trigger#{trigger_id}", "manual_poll"

    occurrence_id: str  # The line of history that it will write.
    dry_run: bool = False

    @property
    def outcome(self) -> Ref["Occurrence"]:
        return Occurrence.of(self.trigger_id).at(self.occurrence_id.partition("_")[2])


class PollRequests(Expiring):
    """A user's requests for a manual poll, one entry each. An entry counts for as long as its poll exists."""

    key_format = "user#{user}", "poll_requests"

    user: str
    polls: tuple[ManualPoll, ...] = ()


class Sweep(Job):
    """Cleans up after a removed trigger: cancels its wakes, and deletes its deliveries and its history."""

    kind = "trigger.sweep"
    key_format = "trigger#{trigger_id}", "sweep"

    trigger_id: str
    keep_history: bool = False  # The trigger may come back. Each line of history expires by itself.


class OpenWake(Record):
    """A wake that has not settled, whether it queues, runs or waits for a person."""

    key_format = "trigger#{trigger_id}", "wake#{run_id}"

    trigger_id: str
    run_id: str


class Reading(Data):
    """What a watch compares: the page's visible text or the pattern's match, and the number in that match."""

    text: str
    number: float | None = None


class FeedMemory(Data):
    """What a watch knows of a feed. `watch.entries` makes the digests."""

    seen: tuple[str, ...] = ()  # Oldest first.
    shared: tuple[str, ...] = ()  # Those that several entries had at once, and that so identify none.
    waiting: tuple[dict[str, Any], ...] = ()  # New entries that the last poll had no room to deliver.


class WatchMemory(Record):
    key_format = "trigger#{trigger_id}", "memory"
    trigger_id: str
    baseline: Reading
    latest: Reading | None = None  # None while it equals the baseline.
    validators: dict[str, str] = {}  # The headers that ask whether the page still gives `latest`.
    reported: Reading | None = None  # It becomes the baseline once `run_id` has dealt with it.
    run_id: str | None = None
    reader: int = 1  # The version of the page reader that took the baseline. See `watch.pages.READER`.
    links: tuple[str, ...] = ()  # The lines with links that `latest` adds, each with the links' addresses.
    feed: FeedMemory | None = None  # Takes the place of the readings once the page has been a feed.


class MailMemory(Record):
    key_format = "trigger#{trigger_id}", "mail"

    trigger_id: str
    cursor: dict[str, Any]  # A `mail.cursor.MailCursor`, which only polls need to import.


Outcome = Literal["woke", "missed", "skipped", "dropped", "recorded", "found", "quiet", "failed", "filtered"]


class Occurrence(Timed):
    """A line in a trigger's history: what became of a slot, a delivery or a poll."""

    key_format = "occurrences#{trigger_id}", "occurrence#{age_order}"

    trigger_id: str
    id: str
    outcome: Outcome
    detail: str
    run_id: str | None = None
    count: int = 1  # One line stands for the early slots of a long outage.
    dry_run: bool = False
    match: str | None = None
    number: float | None = None
    group: str | None = None  # What `group_by` gave for its delivery.
    payload: Payload | None = None  # Of a filtered delivery, which no run holds.
    body: str | None = None  # The start of that payload's text.

    @property
    def age_order(self) -> str:
        """An id without its prefix, so that slots, polls and deliveries sort together by age."""
        return self.id.partition("_")[2]
