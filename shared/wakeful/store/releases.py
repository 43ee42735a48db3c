"""Releases. A release never changes, so its id can key a cache."""

from wakeful.manifest.agent import Agent
from wakeful.manifest.service import Service
from wakeful.manifest.skill import Skill
from wakeful.ports.folder import FileInfo
from wakeful.store.record import Record


class Release(Record):
    """Has exactly one of `agent`, `service` and `skill`."""

    key_format = "release#{id}", "release"
    read_mostly = True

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
    def published_id(address: str, version: str) -> str:
        return f"{address}@{version}"


class ReleaseMark(Record):
    """A release's line in the history of its address."""

    key_format = "creation#{address}", "release#{number:09}"

    address: str
    number: int
    version: str
    note: str
    by: str  # The handle of whoever published it.
    created_at: float
