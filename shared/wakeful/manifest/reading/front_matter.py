"""The block between two `---` lines at the top of a Markdown file."""

import re
from dataclasses import dataclass
from typing import Any

_BLOCK = re.compile(r"(\s*+---[ \t]*\n)(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.S | re.M)


@dataclass(frozen=True)
class FrontMatter:
    text: str
    first_line: int
    body: str

    def has(self, key: str) -> bool:
        """Needs no YAML parser, so it also works on a block that is broken."""
        return re.search(rf"""^["']?{key}["']?[ \t]*:""", self.text, re.M) is not None

    def parse(self, place: str) -> Any:
        from wakeful.manifest.reading.yaml_text import parse_yaml

        return parse_yaml(self.text, place, self.first_line)


def front_matter(text: str) -> FrontMatter | None:
    found = _BLOCK.match(text)
    return FrontMatter(found[2], found[1].count("\n") + 1, text[found.end() :]) if found else None
