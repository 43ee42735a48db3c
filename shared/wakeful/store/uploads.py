"""What a person sends that may be too large for a request: it goes straight to a blob, of a stated size."""

import re

from wakeful.errors import NotFound, TooLarge
from wakeful.ports.blobs import TRANSFER, BlobMissing, Transfer
from wakeful.store.store import Store

MAX_UPLOAD_BYTES = 55 * 2**20  # The largest package, with room for its archive's own records.
UPLOAD_SECONDS = 900


def begin_upload(store: Store, user: str, size: int) -> tuple[str, Transfer]:
    if size > MAX_UPLOAD_BYTES:
        raise TooLarge(f"An upload may have {MAX_UPLOAD_BYTES >> 20} MB at most.")
    upload = store.new_token()
    return upload, store.blobs.upload(_key(user, upload), size, UPLOAD_SECONDS)


def read_upload(store: Store, user: str, upload: str, max_bytes: int = MAX_UPLOAD_BYTES) -> bytes:
    try:
        if re.fullmatch("[0-9a-f]{24}", upload):
            return store.blobs.get(_key(user, upload), max_bytes)
    except BlobMissing:
        pass
    raise NotFound(f"There is no upload {upload!r}. It is kept for a day after its content was sent.")


def delete_uploads(store: Store, user: str) -> None:
    store.blobs.delete_under(_key(user, ""))


def _key(user: str, upload: str) -> str:
    return f"{TRANSFER}uploads/{user}/{upload}"
