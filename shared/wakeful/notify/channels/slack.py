"""A Slack incoming webhook."""

import html
import re
from typing import Any

from wakeful.notify.channel_kind import (
    Attempt,
    ChannelKind,
    FormField,
)
from wakeful.notify.message import Part, utf16_length, without_mentions

MAX_TEXT = 3000  # Slack's limit for one text object.


def fits(part: Part) -> bool:
    return utf16_length(_escaped(part.text)) <= MAX_TEXT


def send(attempt: Attempt) -> None:
    part = attempt.part
    link = {"type": "mrkdwn", "text": f"<{_escaped(part.link)}|Open in Wakeful>", "verbatim": True}
    payload = {
        # Phones show `text`. So do Slack-compatible servers that have no blocks, and those read a bare
        # @name as a mention.
        "text": f"{without_mentions(_escaped(f'{part.title}: {part.text}'))}\n{_escaped(part.link)}",
        "blocks": [
            {"type": "section", "text": _plain(part.text)},
            {"type": "context", "elements": [_plain(part.title), link]},
        ],
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }
    response = attempt.post(attempt.address.to, payload)
    code = re.fullmatch(r"\w+", response.text.strip())  # Such as channel_is_archived.
    attempt.check(response, code and code[0])


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text), "emoji": False}


def _escaped(text: str) -> str:
    """Every mention and disguised link is written between < and >. Slack decodes only these three."""
    return html.escape(text, quote=False)


CHANNEL = ChannelKind("Slack", FormField(label="Incoming webhook URL"), send, fits=fits)
