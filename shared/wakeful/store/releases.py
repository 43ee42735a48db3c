"""Releases. One never changes, so its id can key a cache."""

from wakeful.manifest.agent import Agent
from wakeful.manifest.service import Service
from wakeful.manifest.skill import Skill
from wakeful.ports.folder import FileInfo
from wakeful.store.record import Record, Ref, Span


class Release(Record):
    """Has exactly one of `agent`, `service` and `skill`."""

    id: str
    address: str
    version: str
    created_at: float
    agent: Agent | None = None
    service: Service | None = None
    skill: Skill | None = None
    files: dict[str, FileInfo]
    blob: str  # The packed folder.

    @staticmethod
    def at(release_id: str) -> Ref["Release"]:
        return Ref(Release, f"release#{release_id}", "release")

    @staticmethod
    def published_id(address: str, version: str) -> str:
        return f"{address}@{version}"

    @property
    def ref(self) -> Ref["Release"]:
        return self.at(self.id)


class ReleaseMark(Record):
    """A release's line in the history of its address."""

    address: str
    number: int
    version: str
    note: str
    by: str  # The handle of whoever published it.
    created_at: float

    @staticmethod
    def of(address: str) -> Span["ReleaseMark"]:
        return Span(ReleaseMark, f"creation#{address}", "release#")

    @property
    def ref(self) -> Ref["ReleaseMark"]:
        return self.of(self.address).at(f"{self.number:09}")
