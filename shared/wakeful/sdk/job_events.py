"""What a job's `on_trigger` is given."""

import json
from datetime import datetime
from typing import Any

from pydantic import Field

from wakeful.engine.fence import fence
from wakeful.errors import Invalid
from wakeful.ports.data import Data

MAX_CHARACTERS = 100_000  # Of `format_for_agent`.


class JobEvent(Data):
    trigger: str  # The trigger's name.
    run_id: str  # The job's run.
    dry_run: bool = False  # If so, the SDK only shows its effects. The job must hold back any of its own.

    def format_for_agent(self) -> str:
        """The event for a prompt, inside a fence that marks it as data and that it cannot close."""
        text = json.dumps(self._shown(), ensure_ascii=False)
        cut = text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}… [cut]"
        return "\n" + fence(type(self).__name__, cut) + "\n"

    def _shown(self) -> Any:
        return self.model_dump(
            mode="json", exclude={"trigger", "run_id", "dry_run", "payload"}, exclude_none=True
        )


class ScheduleEvent(JobEvent):
    slot: datetime  # The time that this wake is for.
    missed: int  # Earlier slots that passed while the platform was down.


class WatchEvent(JobEvent):
    url: str
    before: str
    after: str
    difference: str
    number: float | None = None  # With a condition.
    previous: float | None = None

    def _shown(self) -> Any:
        return self.model_dump(include={"url", "difference", "number", "previous"}, exclude_none=True)


class Delivery(Data):
    id: str
    received_at: datetime
    media_type: str
    headers: dict[str, str]  # Only those that name the kind of event, in lower case.
    body: bytes  # Text is in UTF-8, and a form has become JSON.

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def data(self) -> Any:
        """The body, parsed as JSON."""
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            raise Invalid(f"The delivery {self.id} is not JSON. Read its `text` or `body`.") from None


class WebhookEvent(JobEvent):
    deliveries: tuple[Delivery, ...]  # Oldest first. There is one, unless the trigger coalesces.

    @property
    def data(self) -> Any:
        """The JSON of the latest delivery."""
        return self.deliveries[-1].data

    def _shown(self) -> Any:
        return [{**delivery.headers, "body": _content(delivery)} for delivery in self.deliveries]


def _content(delivery: Delivery) -> Any:
    try:
        return delivery.data
    except Invalid:
        return delivery.text


class _ProviderEvent(JobEvent):
    payload: dict[str, Any] = Field(repr=False)  # All that the provider sent.


class GitHubEvent(_ProviderEvent):
    repo: str  # owner/name
    sender: str
    url: str


class GitHubIssueEvent(GitHubEvent):
    number: int
    title: str
    body: str
    author: str
    labels: tuple[str, ...]


class GitHubPullRequestEvent(GitHubIssueEvent):
    base: str
    head: str
    head_sha: str
    draft: bool
    merged: bool


class GitHubCommentEvent(GitHubEvent):
    number: int  # Of the issue or pull request.
    title: str
    on_pull_request: bool
    body: str


class GitHubPushEvent(GitHubEvent):
    branch: str
    before: str
    after: str
    messages: tuple[str, ...]  # Of its commits.


class SlackMessageEvent(_ProviderEvent):
    channel: str  # An id, as is `user`.
    user: str
    text: str
    ts: str
    thread_ts: str | None = None


class AttioRecord(Data):
    id: str
    url: str | None = None
    values: dict[str, Any] = {}  # By the slug of each attribute, as they were when the job ran.


class AttioRecordEvent(_ProviderEvent):
    object: str
    record: AttioRecord
    actor_type: str | None = None  # Such as "workspace-member", or "api-token" for a program's own write.
    attribute_id: str | None = None  # The one that changed, for an update.
