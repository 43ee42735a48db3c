"""A record as an item: JSON with a format version and a revision, in a blob when it is large."""

import json
import math
from functools import lru_cache
from typing import cast

from pydantic_core import PydanticSerializationError

from wakeful.errors import WakefulError
from wakeful.ports.blobs import EXPIRING, Blobs
from wakeful.ports.table import EXPIRES_AT, Item, Value
from wakeful.store.record import BaseRecord, R

# A full transaction of items this large still fits DynamoDB's 4 MB.
INLINE_BYTES = 32 * 1024
RECORD_BLOBS = "records/"


def encode(record: BaseRecord, rev: str, blobs: Blobs) -> dict[str, Value]:
    attributes: dict[str, Value] = {"format": record.format, "rev": rev}
    expiry = record.expiry()
    if expiry is not None:
        attributes[EXPIRES_AT] = math.ceil(expiry)
    body = _json(record)
    if len(body) <= INLINE_BYTES:
        attributes["body"] = body.decode()
    else:
        attributes["blob"] = key = f"{'' if expiry is None else EXPIRING}{RECORD_BLOBS}{rev}"
        blobs.put(key, body)
    return attributes


def decode(kind: type[R], item: Item, blobs: Blobs) -> R:
    stored_format = int(item.attributes["format"])
    if blob := blob_of(item):
        return parse(kind, stored_format, blobs.get(blob))
    read = _parse_once if kind.read_mostly else parse
    return cast(R, read(kind, stored_format, str(item.attributes["body"])))


def parse(kind: type[R], stored_format: int, body: str | bytes) -> R:
    if stored_format > kind.format:
        raise WakefulError(f"A {kind.__name__} was stored by a newer Wakeful. Upgrade this one to read it.")
    if stored_format < kind.format:
        body = json.dumps(kind.upgrade(json.loads(body), stored_format))
    return kind.model_validate_json(body)


_parse_once = lru_cache(maxsize=64)(parse)


def blob_of(item: Item | None) -> str | None:
    return str(item.attributes["blob"]) if item and "blob" in item.attributes else None


def _json(record: BaseRecord) -> bytes:
    try:
        return record.stored_json()
    except PydanticSerializationError:
        # JSON from outside can hold half of a surrogate pair, which UTF-8 cannot.
        return json.dumps(record.model_dump(by_alias=True), ensure_ascii=False).encode(errors="replace")
