"""The message that a channel sends, and how a long one is cut to a service's size limit."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

MAX_PARTS = 10
LONGEST_PART = 4096
TRUNCATED = "\n[The rest is behind the link.]"


@dataclass(frozen=True)
class Message:
    id: str
    agent: str
    topic: str
    text: str
    link: str
    created_at: float
    install: str | None = None
    run_id: str | None = None
    reply: str | None = None  # This and `output` are only for a channel that carries the whole reply.
    output: Any = None

    @property
    def body(self) -> str:
        return self.reply or self.text


@dataclass(frozen=True)
class Part:
    title: str
    text: str
    link: str


def in_parts(message: Message, fits: Callable[[Part], bool] | None) -> list[Part]:
    """`fits` measures a part as it would be sent, since escaping makes a text longer.

    The same message always gives the same parts, so a retry can continue in the middle.
    """
    if fits is None:
        return [Part(message.agent, message.body, message.link)]

    def too_long(text: str) -> bool:
        return not fits(Part(f"{message.agent} ({MAX_PARTS}/{MAX_PARTS})", text, message.link))

    pieces: list[str] = []
    rest = message.body.strip() or "(no text)"
    while rest:
        if len(rest) <= LONGEST_PART and not too_long(rest):
            piece, rest = rest, ""
        elif len(pieces) == MAX_PARTS - 1:
            piece, rest = _longest_start(rest, lambda text: too_long(text + TRUNCATED)) + TRUNCATED, ""
        else:
            piece = _longest_start(rest, too_long)
            rest = rest[len(piece) :].lstrip()
        pieces.append(piece)
    return [
        Part(message.agent + (f" ({number}/{len(pieces)})" if len(pieces) > 1 else ""), piece, message.link)
        for number, piece in enumerate(pieces, 1)
    ]


def utf16_length(text: str) -> int:
    """The strictest way in which a service counts characters."""
    return len(text.encode("utf-16-le", "replace")) // 2


def without_mentions(text: str) -> str:
    """Puts an invisible word joiner after each @ that could begin a name, so not in an e-mail address."""
    return re.sub(r"(?<![A-Za-z0-9])@", "@\u2060", text)


def _longest_start(text: str, too_long: Callable[[str], bool]) -> str:
    """The longest start that fits, ended at a line or a word if one is near."""
    size = max(bisect_left(range(1, LONGEST_PART + 1), True, key=lambda n: too_long(text[:n])), 1)
    ends = (text.rfind(gap, size // 2 + 1, size + 1) for gap in ("\n", " "))
    return text[: next((end for end in ends if end > 0), size)]
