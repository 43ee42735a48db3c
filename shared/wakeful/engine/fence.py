"""Outside data reaches a model only inside a fence."""

import hashlib
import json
import re

_FENCED = re.compile(r'<(data-[0-9a-f]{16}) source=(?!"summary").*?</\1>', re.DOTALL)


def fence(source: str, text: str) -> str:
    """The tag is a hash of the text, so the text cannot hold the tag that would close it.

    The same text always gets the same tag, which keeps prompts stable for providers' caches.
    """
    tag = "data-" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
    return f"<{tag} source={json.dumps(source)}>\n{text}\n</{tag}>"


def withhold(text: str, notice: str) -> str:
    """Replaces each fenced block with `notice`, except the block that holds a conversation's summary."""
    return _FENCED.sub(notice, text)
