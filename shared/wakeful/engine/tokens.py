"""Estimates tokens without a tokenizer, and cuts text to fit."""

from wakeful.ports.model import AssistantMessage, Message

IMAGE_TOKENS = 1000
MESSAGE_TOKENS = 4


def estimate(text: str) -> int:
    """About four ASCII characters make a token, and so does one character of Chinese or Japanese."""
    extra_bytes = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return (len(text) + extra_bytes * 3 // 2 + 3) // 4


def estimate_message(message: Message) -> int:
    if isinstance(message, AssistantMessage):
        rest = estimate(message.commentary) + sum(estimate(c.name + c.arguments) for c in message.calls)
    else:
        rest = IMAGE_TOKENS * len(message.images)
    return MESSAGE_TOKENS + estimate(message.text) + rest


def fitting(text: str, tokens: int) -> int:
    """How many of the text's first characters fit."""
    length = min(len(text), max(tokens, 0) * 4)
    while (used := estimate(text[:length])) > tokens and length:
        length = min(length - 1, length * max(tokens, 0) // used)
    return length


def cut(text: str, tokens: int, remedy: str = "") -> str:
    """Takes out the middle. The end stays, since it holds an error's cause and a fence's closing tag."""
    if estimate(text) <= tokens:
        return text
    head = fitting(text, tokens * 3 // 4)
    tail = fitting(text[: -tokens - 1 : -1], tokens // 4)
    notice = f"[Cut: {len(text) - head - tail:,} of {len(text):,} characters are left out here.{remedy}]"
    return f"{text[:head]}\n{notice}\n{text[len(text) - tail :]}"
