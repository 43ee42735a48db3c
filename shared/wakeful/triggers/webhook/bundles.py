"""The deliveries of one wake: as its prompt shows them, and as files that hold them all."""

import mimetypes
from collections.abc import Iterator, Sequence

from wakeful.engine.fence import fence
from wakeful.errors import NotFound
from wakeful.ports.clock import iso
from wakeful.ports.data import Data
from wakeful.store.deliveries import Payload
from wakeful.store.runs import Run
from wakeful.store.store import Store
from wakeful.store.trees import StoredFile, Tree, save_file
from wakeful.triggers.wakes import PROMPT_CHARACTERS, Wake

INDEX = "/deliveries/index.jsonl"
PREVIEW_CHARACTERS = 1000


class Delivered(Data):
    """A line of the index. It has either the `body` or the `file` that holds it."""

    id: str
    received_at: str
    media_type: str
    headers: dict[str, str]
    body: str | None = None
    file: str | None = None


def bundle(store: Store, payloads: Sequence[Payload], by_hand: bool = False) -> Wake:
    lines = [_line(number, payload) for number, payload in enumerate(payloads, 1)]
    files = {line.file: p.file for line, p in zip(lines, payloads, strict=True) if line.file and p.file}
    index = "".join(line.model_dump_json(exclude_none=True) + "\n" for line in lines)
    files[INDEX] = save_file(store, INDEX, index.encode())
    what = "one delivery" if len(lines) == 1 else f"{len(lines):,} deliveries, given here oldest first"
    return Wake(
        run_id=store.new_id("run"),
        why=f"It is a webhook, and {'was fired by hand with' if by_hand else 'received'} {what}.",
        cause={"deliveries": str(len(lines)), **({"by": "hand"} if by_hand else {})},
        data="\n\n".join(_shown(store, payloads, lines)),
        files=files,
    )


def deliveries_of(store: Store, run: Run) -> list[tuple[Delivered, bytes]]:
    """What a webhook's wake is about, oldest first, each with its body. Empty for any other run."""
    if "deliveries" not in run.cause:
        return []
    tree = store.get(Tree.at(run.conversation_id))
    if tree is None or INDEX not in tree.files:
        raise NotFound("The deliveries of this run are no longer kept.")
    return [
        (line, store.blobs.get(tree.files[line.file].blob) if line.file else (line.body or "").encode())
        for line in read_index(store, tree.files[INDEX])
    ]


def read_index(store: Store, index: StoredFile) -> list[Delivered]:
    return list(map(Delivered.model_validate_json, store.blobs.get(index.blob).splitlines()))


def _line(number: int, payload: Payload) -> Delivered:
    if payload.binary:
        extension = mimetypes.guess_extension(payload.media_type) or ".bin"
    else:
        extension = next(
            (f".{kind}" for kind in ("json", "xml") if payload.media_type.endswith(kind)), ".txt"
        )
    return Delivered(
        id=payload.id,
        received_at=iso(payload.received_at),
        media_type=payload.media_type,
        headers=payload.headers,
        body=payload.text,
        file=f"/deliveries/{number:04}{extension}" if payload.file else None,
    )


def _shown(store: Store, payloads: Sequence[Payload], lines: Sequence[Delivered]) -> Iterator[str]:
    room = PROMPT_CHARACTERS
    for number, (payload, line) in enumerate(zip(payloads, lines, strict=True), 1):
        label, text = f"Delivery {number}, received {line.received_at}", payload.text or ""
        if payload.binary:
            label += f", is not text. Its {payload.size:,} bytes are in {line.file}"
        elif payload.file and len(text := store.blobs.get(payload.file.blob).decode()) > room - 500:
            label += f", has {payload.size:,} bytes. Read it whole in {line.file}. It begins"
            text = text[:PREVIEW_CHARACTERS]
        # The sender chose the headers too, so they stand inside the fence.
        head = "".join(f"{n}: {v}\n" for n, v in {"content-type": line.media_type, **line.headers}.items())
        shown = f"{label}:\n" + fence("webhook", f"{head}\n{text}".rstrip("\n"))
        if (room := room - len(shown)) < 0 and number > 1:
            yield (
                f"Deliveries {number:,} to {len(lines):,} do not fit here. Read them in {INDEX}, "
                "which has one line for each delivery of this wake."
            )
            return
        yield shown
