"""Triggers for the webhooks of GitHub, Slack and Attio. Each lets through only the events that it names."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from wakeful.errors import Invalid, NotFound
from wakeful.manifest.reading.problems import shown, suggestion
from wakeful.manifest.rules.scopes import covers, scope_error
from wakeful.sdk.calls import toolbox
from wakeful.sdk.job_events import (
    AttioRecord,
    AttioRecordEvent,
    GitHubCommentEvent,
    GitHubIssueEvent,
    GitHubPullRequestEvent,
    GitHubPushEvent,
    JobEvent,
    SlackMessageEvent,
)
from wakeful.sdk.triggers import Trigger, Wake
from wakeful.tools.connectors.answers import FieldTypes, Malformed, checked

E = TypeVar("E", bound=JobEvent)
Json = dict[str, Any]
Headers = Mapping[str, str]
_WRITTEN_BY_A_PERSON = (None, "file_share", "thread_broadcast", "me_message")  # Slack's subtypes.
# The fields of a delivery that this module looks into. The event's own model checks the others.
_TYPES: FieldTypes = {
    **dict.fromkeys(("repository", "issue", "comment", "pull_request", "base", "head", "sender"), Json),
    **dict.fromkeys(("event", "id", "actor"), Json),
    **dict.fromkeys(("commits", "labels", "events"), list[Json]),
    **dict.fromkeys(("full_name", "ref"), str),
    "user": Json | None,
    "body": str | None,
}


class GitHubTriggers:
    """`repo` is "owner/name" or "owner/*". Left out, it is any that sends to the URL."""

    def on_pull_request_opened(self, *, repo: str | None = None) -> Trigger[GitHubPullRequestEvent]:
        def pick(sent: Json) -> Json | None:
            return _pull_request(sent) if sent["action"] == "opened" else None

        return _github(GitHubPullRequestEvent, "pull_request", repo, pick)

    def on_pull_request_merged(self, *, repo: str | None = None) -> Trigger[GitHubPullRequestEvent]:
        def pick(sent: Json) -> Json | None:
            merged = sent["action"] == "closed" and sent["pull_request"]["merged"]
            return _pull_request(sent) if merged else None

        return _github(GitHubPullRequestEvent, "pull_request", repo, pick)

    def on_issue_opened(self, *, repo: str | None = None) -> Trigger[GitHubIssueEvent]:
        def pick(sent: Json) -> Json | None:
            return _issue(sent["issue"]) if sent["action"] == "opened" else None

        return _github(GitHubIssueEvent, "issues", repo, pick)

    def on_comment(self, *, repo: str | None = None, starting_with: str = "") -> Trigger[GitHubCommentEvent]:
        """A new comment on an issue or a pull request, unless a bot wrote it."""

        def pick(sent: Json) -> Json | None:
            issue, comment = sent["issue"], sent["comment"]
            text = comment["body"] or ""
            wanted = sent["action"] == "created" and text.lstrip().startswith(starting_with)
            if not wanted or sent["sender"].get("type") == "Bot":
                return None
            about = {
                "number": issue["number"],
                "title": issue["title"],
                "on_pull_request": "pull_request" in issue,
            }
            return about | {"body": text, "url": comment["html_url"]}

        return _github(GitHubCommentEvent, "issue_comment", repo, pick)

    def on_push(self, *, repo: str | None = None, branch: str | None = None) -> Trigger[GitHubPushEvent]:
        """Commits pushed to a branch. Tags and deleted branches do not count."""

        def pick(sent: Json) -> Json | None:
            pushed = sent["ref"].removeprefix("refs/heads/")
            if pushed == sent["ref"] or sent["deleted"] or branch not in (None, pushed):
                return None
            span = {"before": sent["before"], "after": sent["after"], "url": sent["compare"]}
            return span | {"branch": pushed, "messages": [commit["message"] for commit in sent["commits"]]}

        return _github(GitHubPushEvent, "push", repo, pick)


class SlackTriggers:
    """`channel` is a name or an id. What bots and apps post never counts, so a job cannot wake itself."""

    def on_message(self, *, channel: str | None = None) -> Trigger[SlackMessageEvent]:
        """A new message or reply. Edits, joins and other notices do not count."""
        return _slack("message", channel)

    def on_mention(self, *, channel: str | None = None) -> Trigger[SlackMessageEvent]:
        """A message that mentions the app."""
        return _slack("app_mention", channel)


class AttioTriggers:
    """`object` is a slug, such as "deals". Attio sends only ids, so the toolbox reads the record."""

    def on_record_created(self, *, object: str) -> Trigger[AttioRecordEvent]:
        return _attio("record.created", object)

    def on_record_updated(self, *, object: str) -> Trigger[AttioRecordEvent]:
        """One for each attribute that changed, also when the job itself changed it."""
        return _attio("record.updated", object)

    def on_record_deleted(self, *, object: str) -> Trigger[AttioRecordEvent]:
        """The record has only its id."""
        return _attio("record.deleted", object)


def _trigger(provider: str, kind: type[E], pick: Callable[[Json, Headers], Iterable[Json]]) -> Trigger[E]:
    def read(wake: Wake) -> Iterator[E]:
        for delivery in wake.deliveries:
            try:
                sent = delivery.data
            except Invalid:
                continue
            try:
                for fields in pick(checked(sent, _TYPES), delivery.headers) if isinstance(sent, dict) else ():
                    yield kind.model_validate({**fields, **wake.common, "payload": sent})
            except (Malformed, ValidationError) as error:
                why = error if isinstance(error, Malformed) else f"`{error.errors()[0]['loc'][0]}` is invalid"
                raise Invalid(
                    f"The delivery {delivery.id} is not in the form that {provider} documents: {why}."
                ) from None

    return Trigger(provider.lower(), {"webhook": {}}, read, provider=True)


def _github(kind: type[E], name: str, repo: str | None, pick: Callable[[Json], Json | None]) -> Trigger[E]:
    if repo is not None and (problem := scope_error("repos", repo)):
        raise Invalid(f"repo: {problem}")

    def events(sent: Json, headers: Headers) -> Iterator[Json]:
        if headers.get("x-github-event") == name:
            source = sent["repository"]["full_name"]
            if (repo is None or covers("repos", repo, source)) and (fields := pick(sent)):
                yield fields | {"repo": source, "sender": _login(sent.get("sender"))}

    return _trigger("GitHub", kind, events)


def _login(user: Json | None) -> str:
    return str(user["login"]) if user else "ghost"  # What GitHub calls an account that was deleted.


def _issue(issue: Json) -> Json:
    return {
        "number": issue["number"],
        "title": issue["title"],
        "body": issue["body"] or "",
        "author": _login(issue["user"]),
        "labels": [label["name"] for label in issue.get("labels") or ()],
        "url": issue["html_url"],
    }


def _pull_request(sent: Json) -> Json:
    pull = sent["pull_request"]
    refs = {"base": pull["base"]["ref"], "head": pull["head"]["ref"], "head_sha": pull["head"]["sha"]}
    return _issue(pull) | refs | {"draft": bool(pull.get("draft")), "merged": bool(pull.get("merged"))}


def _slack(name: str, channel: str | None) -> Trigger[SlackMessageEvent]:
    wanted, ids = (channel or "").removeprefix("#"), _Ids("Slack", "channel", slack_channels)

    def is_wanted(channel_id: str) -> bool:
        # A channel's name has no capitals, and an id has nothing else.
        return channel is None or channel_id == (wanted if wanted.isupper() else ids.of(wanted.lower()))

    def events(sent: Json, _: Headers) -> Iterator[Json]:
        event = sent["event"] if sent.get("type") == "event_callback" else {}
        by_a_person = event.get("subtype") in _WRITTEN_BY_A_PERSON and not {"bot_id", "app_id"} & event.keys()
        if (
            event.get("type") == name
            and by_a_person
            and "edited" not in event
            and is_wanted(event["channel"])
        ):
            yield {"text": "", **event}

    return _trigger("Slack", SlackMessageEvent, events)


def _attio(name: str, slug: str) -> Trigger[AttioRecordEvent]:
    slug, ids = str(slug), _Ids("Attio", "object", attio_objects)

    def events(sent: Json, _: Headers) -> Iterator[Json]:
        for event in sent.get("events", ()):
            if event["event_type"] == name and event["id"]["object_id"] == ids.of(slug):
                record_id = event["id"]["record_id"]
                gone = name == "record.deleted"
                found = {} if gone else toolbox.attio.get_record(object=slug, record_id=record_id)
                yield {
                    "object": slug,
                    "record": AttioRecord(id=record_id, url=found.get("url"), values=found.get("values", {})),
                    "actor_type": (event.get("actor") or {}).get("type"),
                    "attribute_id": event["id"].get("attribute_id"),
                }

    return _trigger("Attio", AttioRecordEvent, events)


class _Ids:
    """Providers' events name things by id. A name is looked up once, and an unknown one fails the run."""

    def __init__(self, provider: str, noun: str, look_up: Callable[[], dict[str, str]]) -> None:
        self._provider, self._noun, self._look_up = provider, noun, look_up
        self._ids: dict[str, str] = {}

    def of(self, name: str) -> str:
        if name not in self._ids:
            self._ids = self._look_up()
        if name not in self._ids:
            hint = suggestion(name, self._ids)
            raise NotFound(
                f"{self._provider} has no {self._noun} {shown(name)} that this account can see.{hint}"
            )
        return self._ids[name]


def slack_channels() -> dict[str, str]:
    """The id of each channel, by its name."""
    found: dict[str, str] = {}
    cursor = None
    while True:
        page = toolbox.slack.list_channels(cursor=cursor)
        found |= {channel["name"]: channel["id"] for channel in page["channels"]}
        if not (cursor := page.get("next")):
            return found


def attio_objects() -> dict[str, str]:
    """The id of each object, by its slug."""
    return {o["api_slug"]: o["object_id"] for o in toolbox.attio.list_objects()["objects"] if "api_slug" in o}
