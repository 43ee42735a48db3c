"""Rewrites a folder of another revision of the format, for `validate --fix`."""

import re
from typing import Any

from wakeful import charsets
from wakeful.manifest.agent import INSTRUCTIONS, MOVED_KEYS
from wakeful.manifest.packages.package import MANIFEST, Package, kind_of
from wakeful.manifest.reading.edit import remove_value, set_value
from wakeful.manifest.reading.front_matter import FrontMatter, front_matter
from wakeful.manifest.reading.problems import place_of, refuse
from wakeful.manifest.reading.text import decode, parse_json


def rewritten(package: Package) -> dict[str, bytes]:
    """The changed files. Saved in this order, an interrupted fix can be finished by a second run."""
    manifest = package.files.get(MANIFEST, b"{}\n")
    written = parse_json(manifest, MANIFEST)
    source = package.files.get(INSTRUCTIONS, b"")
    block = front_matter(decode(source, INSTRUCTIONS))
    keys = [key for key in (*MOVED_KEYS, "terminus_version") if block and block.has(key)]
    if not isinstance(written, dict) or not (keys or "terminus_version" in written):
        return {}
    if "kind" not in written:
        manifest = set_value(manifest, ["kind"], kind_of(package))
    manifest = remove_value(manifest, ["terminus_version"])
    if not block or not keys:
        return {MANIFEST: manifest}
    front = block.parse(INSTRUCTIONS)
    for key in MOVED_KEYS:
        if isinstance(front, dict) and front.get(key) is not None:
            value = _merged(written.get(key), _current_form(key, front[key]), (key,))
            manifest = manifest if value == written.get(key) else set_value(manifest, [key], value)
    return {MANIFEST: manifest, INSTRUCTIONS: _saved_like(source, _without(block, keys))}


def _current_form(key: str, value: Any) -> Any:
    if key == "models" and isinstance(value, str):
        return {"default": value}
    if key == "tools" and isinstance(value, str):
        return value.replace(",", " ").split()
    if key == "triggers" and isinstance(value, list):
        names = [str(entry["name"]) for entry in value if isinstance(entry, dict) and "name" in entry]
        if len(set(names)) != len(value):
            raise refuse(
                f"{INSTRUCTIONS}: triggers", "Give each trigger a `name` of its own, and run this again."
            )
        return {
            name: {k: v for k, v in e.items() if k != "name"} for name, e in zip(names, value, strict=True)
        }
    return value


def _merged(kept: Any, moved: Any, path: tuple[str, ...]) -> Any:
    if kept is None or kept == moved:
        return moved
    if isinstance(kept, list) and isinstance(moved, list):
        return kept + [entry for entry in moved if entry not in kept]
    if isinstance(kept, dict) and isinstance(moved, dict) and len(path) == 1:
        return kept | {key: _merged(kept.get(key), value, (*path, key)) for key, value in moved.items()}
    raise refuse(
        place_of(INSTRUCTIONS, path),
        f"{MANIFEST} has another value for this. Remove one, and run this again.",
    )


def _without(block: FrontMatter, keys: list[str]) -> str:
    """AGENT.md without these keys. The rest of its front matter is kept as written."""
    entry = rf"""^["']?(?:{"|".join(keys)})["']?[ \t]*:.*\n(?:(?:[ \t\]}}-].*|#.*|)\n)*"""
    rest = re.sub(entry, "", block.text, flags=re.M)
    return f"---\n{rest}---\n{block.body}" if rest.strip() else block.body.lstrip("\n")


def _saved_like(source: bytes, text: str) -> bytes:
    crlf = "\r\n" in charsets.decode(source)
    return charsets.encode_like(source, text.replace("\n", "\r\n") if crlf else text)
