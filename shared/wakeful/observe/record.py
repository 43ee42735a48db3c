"""One JSON object from a journal. Another program wrote it, so no field is sure to be there or well typed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from wakeful import charsets


@dataclass(frozen=True)
class Record:
    """Each accessor gives an empty value for a field that is missing or of another type."""

    fields: Mapping[str, Any]

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return value if isinstance(value, str) else ""

    def flag(self, key: str) -> bool:
        return self.fields.get(key) is True

    def child(self, key: str) -> "Record":
        value = self.fields.get(key)
        return Record(value if isinstance(value, dict) else {})

    def children(self, key: str) -> list["Record"]:
        value = self.fields.get(key)
        return [Record(each) for each in value if isinstance(each, dict)] if isinstance(value, list) else []

    def instant(self, key: str) -> float | None:
        """An ISO time, as seconds since the epoch."""
        try:
            instant = datetime.fromisoformat(self.text(key)).timestamp()
        except (ValueError, OverflowError, OSError):
            return None
        return instant if 0 <= instant < 2**35 else None


def parse(line: bytes) -> Record | None:
    try:
        value = json.loads(charsets.decode(line, "utf-8", "replace"))
    except (ValueError, RecursionError):
        return None
    return Record(value) if isinstance(value, dict) else None
