"""The functions of `gmail.send`. Under a scope, it can only answer messages that have an allowed label."""

import mimetypes
import posixpath
import re
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import getaddresses
from typing import Annotated

from pydantic import Field

from wakeful.errors import Invalid
from wakeful.tools.connectors.connector import Json, Text, pick
from wakeful.tools.connectors.gmail.reading import Labels, at, decode_words, headers_of
from wakeful.tools.services.api import Api

# One bare address, so that a deny rule and a person who approves see just who gets the message.
_ADDRESS = r"^[A-Za-z0-9.!#$%&'*+/^_`{|}~=-]+@[A-Za-z0-9.-]+$"
Address = Annotated[str, Field(pattern=_ADDRESS, max_length=254)]
Recipients = Annotated[list[Address], Field(min_length=1, max_length=50)]
Copies = list[Address] | None
Paths = Annotated[list[str] | None, Field(description="Paths of files to attach.")]


def send_message(
    api: Api,
    to: Recipients,
    subject: str,
    body: Text,
    cc: Copies = None,
    bcc: Copies = None,
    attachments: Paths = None,
) -> Json:
    """Send a new message, in plain text."""
    return _send(api, _compose(api, {"To": to, "Cc": cc, "Bcc": bcc}, subject, body, attachments))


def create_draft(
    api: Api,
    to: Recipients,
    subject: str,
    body: Text,
    cc: Copies = None,
    bcc: Copies = None,
    attachments: Paths = None,
) -> Json:
    """Save a new message as a draft, for the person to send."""
    return _save(api, _compose(api, {"To": to, "Cc": cc, "Bcc": bcc}, subject, body, attachments))


def reply(api: Api, id: Text, body: Text, reply_all: bool = False, attachments: Paths = None) -> Json:
    """Answer the message `id`, in its conversation."""
    return _send(api, *_compose_reply(api, id, body, reply_all, attachments))


def draft_reply(api: Api, id: Text, body: Text, reply_all: bool = False, attachments: Paths = None) -> Json:
    """Save an answer to the message `id` as a draft, for the person to send."""
    return _save(api, *_compose_reply(api, id, body, reply_all, attachments))


def _compose_reply(
    api: Api, id: str, body: str, reply_all: bool, paths: list[str] | None
) -> tuple[EmailMessage, str]:
    original = api.get(at("messages", id), format="metadata")
    if api.scoped:
        Labels(api).check(original)
    headers = headers_of(original["payload"])
    own = "SENT" in original.get("labelIds", ())
    to = _addresses(headers.get("to") if own else headers.get("reply-to") or headers.get("from"))
    if not to:
        raise Invalid("This message has no address to answer.")
    others = _addresses(headers.get("to"), headers.get("cc")) if reply_all else []
    if others:
        known = {address.lower() for address in (*to, api.get(at("profile"))["emailAddress"])}
        others = [address for address in others if address.lower() not in known]
    subject = headers.get("subject", "")
    subject = subject if decode_words(subject).lower().startswith("re:") else f"Re: {subject}"
    message = _compose(api, {"To": to, "Cc": others}, subject, body, paths)
    if answered := _ids(headers.get("message-id"))[:1]:
        message["In-Reply-To"] = answered[0]
        message["References"] = " ".join([*_ids(headers.get("references"))[-20:], *answered])
    return message, original["threadId"]


def _compose(
    api: Api, recipients: dict[str, Sequence[str] | None], subject: str, body: str, paths: list[str] | None
) -> EmailMessage:
    # At the usual width, a long message id would be folded into encoded words and break the thread.
    message = EmailMessage(SMTP.clone(max_line_length=998, cte_type="7bit"))
    try:
        for name, addresses in recipients.items():
            if addresses:
                message[name] = ", ".join(addresses)
        message["Subject"] = " ".join(subject.split())
        message.set_content(body, cte="base64")
    except (ValueError, LookupError, AttributeError):
        raise Invalid("An address, the subject or the text holds something that mail cannot carry.") from None
    for path in paths or ():
        kind, _, subtype = (mimetypes.guess_type(path)[0] or "application/octet-stream").partition("/")
        name = " ".join(posixpath.basename(path).split())
        message.add_attachment(api.call.files.read(path), maintype=kind, subtype=subtype, filename=name)
    return message


def _send(api: Api, message: EmailMessage, thread_id: str | None = None) -> Json:
    sent = api.json("POST", at("messages", "send"), _raw(message, thread_id))
    return {"sent": True, **pick(sent, "id"), "to": message["To"], "cc": message["Cc"]}


def _save(api: Api, message: EmailMessage, thread_id: str | None = None) -> Json:
    saved = api.json("POST", at("drafts"), {"message": _raw(message, thread_id)})
    return {"sent": False, "draft_id": saved["id"], "to": message["To"], "cc": message["Cc"]}


def _raw(message: EmailMessage, thread_id: str | None) -> Json:
    thread = {"threadId": thread_id} if thread_id else {}
    return {"raw": urlsafe_b64encode(message.as_bytes()).decode(), **thread}


def _addresses(*headers: str | None) -> list[str]:
    found = (address for header in filter(None, headers) for _, address in getaddresses([header]))
    return list(dict.fromkeys(address for address in found if re.fullmatch(_ADDRESS, address)))


def _ids(header: str | None) -> list[str]:
    return re.findall(r"<[!-;=?-~]{1,900}>", header or "")


FUNCTIONS = (send_message, create_draft, reply, draft_reply)
