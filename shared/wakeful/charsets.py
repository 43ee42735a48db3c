"""Turns bytes into text. Files, pages, deliveries and mail are all read here, so they are read alike."""

import json
import re
from contextlib import suppress

_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# Windows-1252 would accept these bytes and garble them: damaged UTF-8, or a word in another alphabet.
_NOT_WESTERN = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80|([\x80-\xff])(?!\1)[\x80-\xff]{3}")


def decode(data: bytes, declared: str | None = None, errors: str = "strict") -> str:
    """The text, without its byte order mark."""
    return data.decode(encoding_of(data, declared), errors).lstrip("\ufeff")


def text_of(data: bytes, declared: str | None = None) -> str | None:
    """Like `decode`, but None for a binary file."""
    try:
        text = decode(data, declared)
    except UnicodeError:
        return None
    return None if "\0" in text[:8192] else text


def encode_like(original: bytes, text: str) -> bytes:
    """`text` in the encoding of `original`, with the same byte order and byte order mark."""
    encoding = encoding_of(original)
    if not original.startswith("".encode(encoding)):  # Python's "utf-16" and "utf-32" write little-endian.
        encoding += "-be"
    mark = "\ufeff" if original.decode(encoding).startswith("\ufeff") else ""
    return (mark + text).encode(encoding)


def encoding_of(data: bytes, declared: str | None = None) -> str:
    """A form of Unicode if the bytes are in one, or else the declared charset, or else Windows-1252."""
    # Loading chardet takes 100 ms and 33 MB, which `validate` and the webhook function cannot spend on UTF-8.
    with suppress(UnicodeDecodeError):
        if "\0" not in data.decode():
            return declared if declared and data.isascii() else "utf-8"
    import chardet

    found = chardet.detect(data, include_encodings=(*_WIDE, "cp1252"), compat_names=False)["encoding"]
    if found in _WIDE or (found and not declared and not _NOT_WESTERN.search(data)):
        return str(found)
    return declared or json.detect_encoding(data)  # chardet takes a few letters of UTF-16 for binary.


def declared_charset(content_type: str, body: bytes = b"") -> str | None:
    """The charset that a Content-Type header names, or else the one that an HTML or XML body names."""
    from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding

    media_type = content_type.partition(";")[0].strip().lower()
    markup = body if not media_type or media_type.endswith(("html", "xml")) else b""
    name = http_content_type_encoding(content_type) or html_body_declared_encoding(markup)
    # Browsers have these two charsets, and Python does not.
    return None if name in ("replacement", "x-user-defined") else name
