"""Parses a multipart body, and refuses the shapes on which `email` takes far longer than their size."""

from email import message_from_bytes
from email.message import Message
from itertools import count

from wakeful.errors import Invalid

MAX_PARTS = 10_000
MAX_DEPTH = 4  # Every line is compared with the boundary of each part around it.
MAX_PARAMETERS = 20  # In a Content-* header, which is scanned again for each of them.


def parse_multipart(data: bytes, content_type: str) -> Message:
    numbers = count(1)

    class Part(Message):
        depth = 0

        def attach(self, payload: "Message | str") -> None:
            assert isinstance(payload, Part)
            payload.depth = self.depth + 1
            if payload.depth > MAX_DEPTH or next(numbers) > MAX_PARTS:
                raise Invalid(f"A multipart form may have {MAX_PARTS:,} parts, nested {MAX_DEPTH} deep.")
            super().attach(payload)

        def set_raw(self, name: str, value: str) -> None:
            if name.lower().startswith("content-") and value.count(";") > MAX_PARAMETERS:
                raise Invalid(f"A header of a multipart form may have {MAX_PARAMETERS} parameters.")
            super().set_raw(name, value)

    return message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode(errors="replace") + data, Part)
