"""Watching the agent CLIs in a person's terminals. These names are all that a provider needs."""

from wakeful.observe.binding import Bound, Identity, NotBound, Outcome, Unavailable
from wakeful.observe.files import FileHandle
from wakeful.observe.manifest import API_VERSION, Folder, Manifest, MappingVersion
from wakeful.observe.processes import Process
from wakeful.observe.provider import Plugin, Provider, Terminal
from wakeful.observe.record import Record
from wakeful.observe.session import Session

__all__ = [
    "API_VERSION",
    "Bound",
    "FileHandle",
    "Folder",
    "Identity",
    "Manifest",
    "MappingVersion",
    "NotBound",
    "Outcome",
    "Plugin",
    "Process",
    "Provider",
    "Record",
    "Session",
    "Terminal",
    "Unavailable",
]
