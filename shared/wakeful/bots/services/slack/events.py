"""Reading Slack's events and presses."""

import html
import re
from collections.abc import Mapping
from typing import Any

from wakeful.bots.kind import BotMessage, RemoteFile
from wakeful.store.bots import ChatAddress

_WRITTEN_BY_PEOPLE = (None, "file_share", "thread_broadcast")  # Other subtypes are edits, joins and the like.


def read(document: Any, account: str) -> BotMessage | None:
    if document.get("type") == "block_actions":
        return _press(document)
    event = document.get("event", {})
    if event.get("type") not in ("message", "app_mention") or not _is_from_a_person(event, account):
        return None
    chat, thread, text = event["channel"], event.get("thread_ts") or event["ts"], event.get("text") or ""
    text, mentions = re.subn(rf"<@{re.escape(account)}(\|[^>]*)?>[:,]? ?", "", text)
    addressed = bool(mentions) or event["type"] == "app_mention" or event.get("channel_type") == "im"
    if not addressed and thread == event["ts"]:
        return None
    return BotMessage(
        id=f"{chat}:{event['ts']}",  # Not the event's id: a mention comes as two events.
        sender=event["user"],
        address=ChatAddress(chat=chat, thread=thread),
        threads=(f"{chat}:{thread}",),
        position=float(event["ts"]),
        addressed=addressed,
        text=_as_typed(text).strip(),
        quoted="\n\n".join(_as_typed(shared.get("text", "")) for shared in event.get("attachments", ())),
        files=tuple(
            RemoteFile(name=file.get("name") or "file", ref=file.get("url_private", ""))
            for file in event.get("files", ())
        ),
    )


def _is_from_a_person(event: Mapping[str, Any], account: str) -> bool:
    by_a_bot = event.get("bot_id") or event.get("user") in (None, account, "USLACKBOT")
    return not by_a_bot and event.get("subtype") in _WRITTEN_BY_PEOPLE


def _press(document: Mapping[str, Any]) -> BotMessage:
    action, user, posted = document["actions"][0], document["user"], document.get("message", {})
    container = document.get("container", {})
    chat, ts = (
        container.get("channel_id") or document["channel"]["id"],
        container.get("message_ts") or posted["ts"],
    )
    thread = posted.get("thread_ts") or container.get("thread_ts") or ts
    return BotMessage(
        id=f"{chat}:{ts}:{user['id']}:{action['value']}:{action.get('action_ts')}",
        sender=user["id"],
        sender_name=user.get("username"),
        address=ChatAddress(chat=chat, thread=thread),
        threads=(f"{chat}:{thread}",),
        pressed=action["value"],
        card=f"{chat}:{ts}",
    )


def text_of(message: Mapping[str, Any]) -> str:
    """Monitoring apps put an alert's text in attachments."""
    shared = (each.get("text") or each.get("fallback", "") for each in message.get("attachments", ()))
    return _as_typed(" ".join(filter(None, [message.get("text"), *shared])))


def _as_typed(text: str) -> str:
    """Undoes the markup that Slack puts around links, and its escaping."""

    def link(found: re.Match[str]) -> str:
        url, _, label = found[1].partition("|")
        return url.removeprefix("mailto:") if url.endswith(label) else f"{label} ({url})"

    return html.unescape(re.sub(r"<((?:https?|mailto):[^>]*)>", link, text))
