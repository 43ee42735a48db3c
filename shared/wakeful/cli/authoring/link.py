"""A folder's link to its draft: the id in terminus.json, and the revision that the folder last saw."""

import json
from pathlib import Path

from wakeful.atomic import save
from wakeful.manifest.packages.package import MANIFEST, Kind, Package
from wakeful.manifest.reading.edit import set_value
from wakeful.manifest.reading.text import parse_json

SEEN = Path(".terminus", "remote.json")


def linked_id(package: Package) -> str | None:
    manifest = parse_json(package.files.get(MANIFEST, b"{}"), MANIFEST)
    address = manifest.get("id") if isinstance(manifest, dict) else None
    return address if isinstance(address, str) else None


def with_id(package: Package, kind: Kind, address: str) -> Package:
    if linked_id(package) == address:
        return package
    manifest = package.files.get(MANIFEST) or (json.dumps({"kind": kind}, indent=2) + "\n").encode()
    return Package({**package.files, MANIFEST: set_value(manifest, ["id"], address)})


def seen_revision(folder: Path, url: str, address: str) -> str | None:
    """The revision last seen at `url`. If that URL is new to the folder, the last one seen at any URL."""
    seen = _seen(folder).get(address, {})
    return seen.get(url) or next(reversed(seen.values()), None)


def note_revision(folder: Path, url: str, address: str, revision: str) -> None:
    others = {known: seen for known, seen in _seen(folder).get(address, {}).items() if known != url}
    state = folder / SEEN.parent
    state.mkdir(exist_ok=True)
    if not (state / ".gitignore").exists():
        (state / ".gitignore").write_text("*\n")
    save(folder / SEEN, json.dumps({address: {**others, url: revision}}, indent=2).encode())


def _seen(folder: Path) -> dict[str, dict[str, str]]:
    """A damaged file counts as empty. That is safe, since a push then needs --force to replace edits."""
    try:
        written = json.loads((folder / SEEN).read_bytes())
        return {address: {url: str(r) for url, r in seen.items()} for address, seen in written.items()}
    except (FileNotFoundError, ValueError, AttributeError):
        return {}
