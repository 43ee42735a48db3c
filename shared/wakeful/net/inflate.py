"""Reads a body without ever holding more than the cap, however well it was compressed."""

import zlib
from collections.abc import Iterable

from wakeful.errors import Invalid, TooLarge


def check_size(size: int, max_bytes: int, host: str) -> None:
    if size > max_bytes:
        raise TooLarge(f"The answer from {host} is larger than the limit of {max_bytes:,} bytes.")


def unwanted_compression(host: str) -> Invalid:
    return Invalid(f"{host} compressed its answer in a way that was not asked for.")


def read_body(chunks: Iterable[bytes], content_encoding: str, max_bytes: int, host: str) -> bytes:
    received = bytearray()
    for chunk in chunks:
        received += chunk
        check_size(len(received), max_bytes, host)
    body = bytes(received)
    codings = [coding.strip() for coding in content_encoding.lower().split(",")]
    for coding in reversed(codings) if body else ():
        if coding in ("br", "zstd", "compress") or len(codings) > 3:
            raise unwanted_compression(host)
        if coding in ("gzip", "x-gzip", "deflate"):
            try:
                body = _inflate(body, max_bytes + 1)
            except zlib.error:
                raise Invalid(f"The compressed answer from {host} is damaged.") from None
            check_size(len(body), max_bytes, host)
    return body


def _inflate(data: bytes, limit: int) -> bytes:
    gzip = b"\x1f\x8b"
    # Some servers send "deflate" without the zlib header that the name promises.
    has_header = data.startswith(gzip) or (data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0)
    inflated = bytearray()
    for _ in range(1000):  # A gzip file may be several in a row.
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32 if has_header else -zlib.MAX_WBITS)
        inflated += inflater.decompress(data, limit - len(inflated))
        data = inflater.unused_data
        if len(inflated) >= limit or (inflater.eof and not data.startswith(gzip)):
            return bytes(inflated)
        if not inflater.eof:
            break
    raise zlib.error
