"""Removes the reasoning that some models put at the start of their text, in tags such as `<think>`."""

import re

_OPENING_TAGS = ("<think>", "<thinking>", "<thought>", "<reasoning>")
_SPACE = re.compile(r"\s*")
_LONE_CLOSING_TAG = "\n</think>\n"


class ReasoningFilter:
    """Takes a text in pieces, which may split a tag. A tag later in the text is part of the reply."""

    def __init__(self) -> None:
        self.closing_tag: str | None = None  # Set while inside reasoning.
        self._held = ""
        self._had_reasoning = self._in_reply = False

    def feed(self, piece: str) -> str:
        """The part of the text that can be shown now."""
        if self._in_reply:
            return piece
        text, self._held, at = self._held + piece, "", 0
        while True:  # Bedrock wraps each piece of reasoning in its own pair of tags.
            if self.closing_tag:
                if (end := text.find(self.closing_tag, at)) < 0:
                    self._held = text[at:][-len(self.closing_tag) :]
                    return ""
                at, self.closing_tag = end + len(self.closing_tag), None
            at = space.end() if (space := _SPACE.match(text, at)) else at
            if not (tag := next((tag for tag in _OPENING_TAGS if text.startswith(tag, at)), None)):
                break
            at, self.closing_tag, self._had_reasoning = at + len(tag), tag.replace("<", "</"), True
        indent, rest = "" if self._had_reasoning else text[:at], text[at:]
        self._in_reply = not any(tag.startswith(rest) for tag in _OPENING_TAGS)
        self._held = "" if self._in_reply else rest
        return indent + rest if self._in_reply else indent

    def flush(self) -> str:
        """What was held back because it could have become a tag."""
        return "" if self.closing_tag else self._held


def without_reasoning(text: str) -> str | None:
    """None if the text ends inside its reasoning."""
    before, lone_tag, after = text.partition(_LONE_CLOSING_TAG)
    if lone_tag and "<think>" not in before:  # Some chat templates put the opening tag in the prompt.
        return after.lstrip("\n")
    filter = ReasoningFilter()
    reply = filter.feed(text) + filter.flush()
    return None if filter.closing_tag else reply
