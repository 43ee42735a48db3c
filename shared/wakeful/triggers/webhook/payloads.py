"""Reading a delivery's body into what the agent is given."""

import codecs
import json
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from wakeful.errors import Invalid, TooLarge

MAX_BYTES = 4 * 2**20
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:+-]+)""", re.I)
_XML_CHARSET = re.compile(rb"""\s*<\?xml[^>]{0,200}?encoding\s*=\s*["']([\w.-]+)""")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FORM = "application/x-www-form-urlencoded"


@dataclass(frozen=True)
class Body:
    media_type: str
    content: str | bytes  # Bytes, if it is not text.
    document: Any = None  # Its value, if it is JSON.


def check_size(raw: bytes) -> None:
    if len(raw) > MAX_BYTES:
        raise _too_large()


def read_body(raw: bytes, headers: Mapping[str, str]) -> Body:
    """Raises Invalid for a broken encoding. Text that is not the JSON it claims to be stays as it came."""
    check_size(raw)
    content_type = headers.get("content-type", "")
    media_type = re.split(r"[^a-z0-9.+/-]", content_type.strip().lower()[:100])[0]
    data = _inflated(raw, headers.get("content-encoding", ""))
    if media_type == "multipart/form-data":
        return _form(_parts(data, content_type))
    charset = _charset(data, content_type)
    text = _text(data, charset, media_type)
    if text is None:
        return Body(media_type or "application/octet-stream", data)
    document = _json(text)
    if media_type != _FORM:
        return Body(media_type or ("text/plain" if document is None else "application/json"), text, document)
    # `curl -d` calls whatever it sends a form.
    if document is not None or not re.match(r"[^\s=<]+=", text):
        return Body("text/plain" if document is None else "application/json", text, document)
    return _form(_fields(text, charset))


def _too_large() -> TooLarge:
    return TooLarge(f"A delivery may have {MAX_BYTES >> 20} MiB once it is inflated. Send a link instead.")


def _inflated(raw: bytes, coding: str) -> bytes:
    if not coding.strip():
        return raw
    from wakeful.net.inflate import read_body as inflate

    try:
        return inflate([raw], coding, MAX_BYTES, "the sender")
    except TooLarge:
        raise _too_large() from None
    except Invalid:
        raise Invalid("The body is not the gzip or deflate that Content-Encoding must name.") from None


def _charset(data: bytes, content_type: str) -> str | None:
    """By its byte order mark, its header or its XML declaration. A name that is unknown counts as none."""
    if marked := next((name for mark, name in _MARKS if data.startswith(mark)), None):
        return marked
    if stated := _CHARSET.search(content_type):
        name = stated[1]
    elif (declared := _XML_CHARSET.match(data)) and not declared[1].lower().startswith(b"utf"):
        name = declared[1].decode()
    else:
        return None
    from w3lib.encoding import resolve_encoding

    codec = "utf-8" if name.lower() in ("utf-8", "utf8") else resolve_encoding(name)
    try:
        # Python also has codecs that are no charsets, and some of those take minutes over a few megabytes.
        return codec if codec and codec not in ("punycode", "idna") and "a".encode(codec) else None
    except (LookupError, UnicodeError):
        return None


def _text(data: bytes, charset: str | None, media_type: str) -> str | None:
    strict = charset is not None or media_type.endswith(("json", "xml"))
    try:
        text = data.decode(charset or "utf-8")
    except UnicodeError:
        if strict:
            raise Invalid(
                f"The body is not valid {charset or 'utf-8'}. Name its charset in Content-Type."
            ) from None
        if not (media_type.startswith("text/") or media_type == _FORM):
            return None
        text = data.decode("cp1252", "replace")
    return None if "\0" in text and not strict else text


def _json(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip()[:1] in ("{", "[") else None
    except (ValueError, RecursionError):
        return None


def _fields(text: str, charset: str | None) -> list[tuple[str, str]]:
    text = text.rstrip("\r\n")
    try:
        return parse_qsl(text, keep_blank_values=True, encoding=charset or "utf-8", errors="strict")
    except UnicodeError:
        return parse_qsl(text, keep_blank_values=True, encoding="cp1252")


def _parts(data: bytes, content_type: str) -> Iterable[tuple[str, Any]]:
    from email import message_from_bytes
    from email.utils import collapse_rfc2231_value

    broken = Invalid("The body is not the multipart form that Content-Type names. Check its boundary.")
    try:
        message = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode(errors="replace") + data)
        parts = [part for part in message.walk() if not part.is_multipart()]
    except (RecursionError, TypeError, ValueError):
        raise broken from None
    if not message.is_multipart():
        raise broken
    for part in parts:
        content = part.get_payload(decode=True)
        assert isinstance(content, bytes)
        try:
            name = collapse_rfc2231_value(part.get_param("name", "", "content-disposition"))
            filename = part.get_filename()
        except (TypeError, ValueError):  # As `email` does on a malformed RFC 2231 parameter.
            raise broken from None
        text = _text(content, _charset(content, str(part.get("content-type", ""))), part.get_content_type())
        value = {"text": text} if text is not None else {"base64": b64encode(content).decode()}
        yield name, text if text is not None and not filename else {"filename": filename, **value}


def _form(fields: Iterable[tuple[str, Any]]) -> Body:
    """As JSON. GitHub and Slack wrap theirs in a lone field, which is unwrapped."""
    values: dict[str, list[Any]] = {}
    for name, value in fields:
        values.setdefault(name, []).append(value)
    form = {name: given[0] if len(given) == 1 else given for name, given in values.items()}
    inner = form.get("payload") if len(form) == 1 else None
    if isinstance(inner, str) and (document := _json(inner)) is not None:
        return Body("application/json", inner, document)
    return Body("application/json", json.dumps(form, ensure_ascii=False), form)
