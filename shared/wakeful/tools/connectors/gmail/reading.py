"""The functions of `gmail.read`. Under a scope, a message is seen only if it has an allowed label."""

import html
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from email import policy
from email.utils import getaddresses, quote
from typing import Annotated, Any

from pydantic import Field

from wakeful import charsets
from wakeful.engine.files import MAX_FILE_BYTES
from wakeful.errors import Forbidden, Invalid, NotFound
from wakeful.ports.clock import iso
from wakeful.tools.connectors.answers import from_base64
from wakeful.tools.connectors.connector import Cursor, Json, Text
from wakeful.tools.services.api import Api, clip, segment

READERS = 4  # Gmail refuses many requests at once for one person.
MAX_BODY = 30_000
MAX_ATTACHMENT_ANSWER = MAX_FILE_BYTES * 4 // 3 + 10_000  # The largest file, as base64 inside JSON.


def at(*parts: str) -> str:
    return "/gmail/v1/users/me/" + "/".join(map(segment, parts))


class Labels:
    def __init__(self, api: Api) -> None:
        self.names: dict[str, str] = {each["id"]: each["name"] for each in api.get(at("labels"))["labels"]}
        self.allowed = {id: name for id, name in self.names.items() if api.allows(name, id)}
        self._scoped = api.scoped

    def id_of(self, label: str) -> str:
        for id, name in self.allowed.items():
            if label.strip().lower() in (id.lower(), name.lower()):
                return id
        raise NotFound(f"Gmail has no label {label!r}. It has {', '.join(self.allowed.values()) or 'none'}.")

    def allows(self, message: Json) -> bool:
        return not self._scoped or not self.allowed.keys().isdisjoint(message.get("labelIds", ()))

    def check(self, message: Json) -> Json:
        if not self.allows(message):
            raise Forbidden(
                f"This message has none of the allowed labels: {', '.join(self.allowed.values())}."
            )
        return message


def list_labels(api: Api) -> Json:
    """List the labels of the mailbox."""
    return {"labels": list(Labels(api).allowed.values())}


def search_messages(
    api: Api,
    query: Annotated[
        str, Field(description="As in Gmail's search box: `from:ada is:unread newer_than:2d`.")
    ] = "",
    label: Text | None = None,
    limit: Annotated[int, Field(ge=1, le=50)] = 20,
    cursor: Cursor = None,
) -> Json:
    """Find messages, newest first, with the sender, subject and first words of each."""
    labels = Labels(api)
    if label is None and api.scoped:
        if len(labels.allowed) != 1:
            raise Invalid(
                f"Give a `label` to search in. You may use: {', '.join(labels.allowed.values()) or 'none'}."
            )
        label = next(iter(labels.allowed))
    # The label goes beside the query and not into it, where an OR could undo it.
    within = labels.id_of(label) if label else None
    found = api.get(
        at("messages"),
        q=query or None,
        labelIds=within,
        maxResults=limit,
        pageToken=cursor,
        includeSpamTrash=within in ("SPAM", "TRASH") or None,
    )

    def fetch_headers(entry: Json) -> Any:
        try:
            return api.get(at("messages", entry["id"]), format="metadata")
        except NotFound:  # The message was deleted after the search.
            return None

    with ThreadPoolExecutor(READERS) as pool:
        messages = [m for m in pool.map(fetch_headers, found.get("messages", ())) if m and labels.allows(m)]
    listed = [_summary(m, labels) | {"snippet": html.unescape(m.get("snippet", ""))} for m in messages]
    return {"messages": listed, "next": found.get("nextPageToken")}


def get_message(api: Api, id: Text) -> Json:
    """Read a message."""
    labels = Labels(api)
    return _full_message(api, labels.check(api.get(at("messages", id), format="full")), labels)


def get_thread(api: Api, thread_id: Text) -> Json:
    """Read the messages of a conversation, oldest first."""
    labels, messages = Labels(api), api.get(at("threads", thread_id), format="full")["messages"]
    shown = [message for message in messages if labels.allows(message)] or [labels.check(messages[0])]
    return {"messages": [_full_message(api, message, labels) for message in shown]}


def get_attachment(api: Api, id: Text, filename: Text) -> Json:
    """Fetch an attachment of the message `id` as a read-only file, and get its path."""
    message = Labels(api).check(api.get(at("messages", id), format="full"))
    part = next((part for part in _parts(message["payload"]) if _filename(part) == filename), None)
    if part is None:
        raise NotFound(f"This message has no attachment {filename!r}.")
    content = _content(api, message, part)
    return {"path": api.keep(filename, content), "size": len(content), "type": part.get("mimeType")}


def headers_of(part: Json) -> dict[str, str]:
    return {header["name"].lower(): header["value"] for header in part.get("headers", ())}


def decode_words(text: str) -> str:
    """Decodes RFC 2047's encoded words, such as `=?UTF-8?Q?Gr=C3=BC=C3=9Fe?=`."""
    try:
        return str(policy.default.header_factory("subject", text))
    except UnicodeError:  # A word that decodes to half a character must not make the mailbox unreadable.
        return text


def _people(header: str) -> str:
    """Names are decoded after the header is split, and quoted, so that a name cannot pass for an address."""
    people = getaddresses([header]) if "=?" in header else []
    shown = (f'"{quote(decode_words(name))}" <{to}>' if name else to for name, to in people if to)
    return ", ".join(shown) or header


def _filename(part: Json) -> str:
    return decode_words(part.get("filename", ""))


def _summary(message: Json, labels: Labels) -> Json:
    headers = headers_of(message["payload"])
    return {
        "id": message["id"],
        "thread_id": message["threadId"],
        "date": iso(int(message["internalDate"]) / 1000),
        **{name: _people(headers.get(name, "")) for name in ("from", "to", "cc")},
        "subject": decode_words(headers.get("subject", "")),
        "labels": [labels.allowed[id] for id in message.get("labelIds", ()) if id in labels.allowed],
        "unread": "UNREAD" in message.get("labelIds", ()) or None,
    }


def _full_message(api: Api, message: Json, labels: Labels) -> Json:
    parts = list(_parts(message["payload"]))
    plain, marked_up = (
        [part for part in parts if part.get("mimeType") == kind and not part.get("filename")]
        for kind in ("text/plain", "text/html")
    )
    body = "\n".join(_text(api, message, part) for part in plain).strip()
    if not body and marked_up:
        from wakeful.documents.markdown import main_content

        body = "\n".join(main_content(_text(api, message, part), "") for part in marked_up)
    attachments = [_filename(part) for part in parts if part.get("filename")]
    return _summary(message, labels) | {"body": clip(api.scrub(body), MAX_BODY), "attachments": attachments}


def _parts(part: Json) -> Iterator[Json]:
    yield part
    for inner in part.get("parts", ()):
        yield from _parts(inner)


def _content(api: Api, message: Json, part: Json) -> bytes:
    body = part.get("body", {})
    if "attachmentId" in body:  # Gmail also stores a long text body as an attachment.
        path = at("messages", message["id"], "attachments", body["attachmentId"])
        body = api.read(api.send("GET", path, max_bytes=MAX_ATTACHMENT_ANSWER))
    return from_base64(body.get("data", ""), "`data`")


def _text(api: Api, message: Json, part: Json) -> str:
    declared = charsets.declared_charset(headers_of(part).get("content-type", ""))
    return charsets.decode(_content(api, message, part), declared, "replace").replace("\r\n", "\n")


FUNCTIONS = (list_labels, search_messages, get_message, get_thread, get_attachment)
