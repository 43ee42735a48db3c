"""Which packages an update moves, and what their publishers wrote of it."""

from wakeful.manifest.names import version_order
from wakeful.ports.data import Data
from wakeful.registry.installing.closure import Closure
from wakeful.store.releases import ReleaseMark
from wakeful.store.store import Store

MAX_NOTES = 10  # For each package.


class ReleaseNote(Data):
    version: str
    note: str


class PackageChange(Data):
    address: str
    before: str | None  # None for a package that the update adds.
    after: str
    notes: tuple[ReleaseNote, ...]  # Newest first.


def package_changes(store: Store, old: Closure, new: Closure) -> list[PackageChange]:
    """The agent itself comes first, if it changes."""
    had = {release.id: release for release in (old.release, *old.tools.values())}
    versions = {release.address: release.version for release in had.values()}
    arriving = {
        release.id: release for release in (new.release, *new.tools.values()) if release.id not in had
    }
    return [_change(store, r.address, versions.get(r.address), r.version) for r in arriving.values()]


def _change(store: Store, address: str, before: str | None, after: str) -> PackageChange:
    """An update that skips releases has their notes too. One that goes back has only its own."""
    notes: list[ReleaseNote] = []
    for mark in store.all(ReleaseMark.of(address), reverse=True):
        if notes and (before is None or version_order(mark.version) <= version_order(before)):
            break
        if notes or mark.version == after:
            notes.append(ReleaseNote(version=mark.version, note=mark.note))
        if len(notes) == MAX_NOTES:
            break
    return PackageChange(address=address, before=before, after=after, notes=tuple(notes))
