"""A provider, and the `Terminal` that it is given. Each calls the other, so they share a module.

The observer checks each proof itself. A provider cannot bind a journal by merely saying so.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, get_args

from wakeful.errors import Forbidden
from wakeful.observe.binding import Bound, Identity, NotBound, Outcome, Proof, Unavailable
from wakeful.observe.claims import START_WINDOW, Claims, ProofKind
from wakeful.observe.files import FileHandle, FileLocation, Files
from wakeful.observe.follow import MAX_HEAD_BYTES, Opener, head
from wakeful.observe.manifest import Capability, Folder, Manifest
from wakeful.observe.processes import Process, RunningProcess
from wakeful.observe.record import Record, parse
from wakeful.observe.session import Session, WaitReason

_FILE_CLOCK_SLACK = 0.05  # A file's times come from a coarser clock than a process's.


class Provider(Protocol):
    def matches_foreground(self, process: Process) -> bool:
        """Must be cheap and have no side effects. Called only for the executables that the manifest names."""

    def observe(self, terminal: "Terminal") -> Outcome:
        """Finds the process's journal. Called about once a second, since a CLI can change sessions."""

    def identify(self, record: Record) -> Identity | None:
        """Called with each of a journal's first records, until it returns an identity."""

    def map_record(self, record: Record, session: Session) -> None:
        """Publishes the events that a record stands for. Most records have none."""


@dataclass(frozen=True)
class Plugin:
    """What an entry point in the group `wakeful.observe` names. The entry point's name is the id."""

    manifest: Manifest
    provider: Provider


def identify(provider: Provider, opener: Opener) -> Identity | None:
    return next(filter(None, map(provider.identify, head(opener))), None)


class Terminal:
    """All that a provider sees of a terminal: its foreground process, files, and ways to prove a journal."""

    def __init__(self, plugin: Plugin, running: RunningProcess, claims: Claims) -> None:
        self.process = running.process
        self.files = Files(plugin.manifest.folders, running)
        # If the system hides a process's working directory, it hides the open files too.
        self.capabilities = frozenset(get_args(Capability)) - (
            set() if self.process.cwd else {"process-observation"}
        )
        self._plugin, self._running, self._claims = plugin, running, claims
        self._proofs: set[Proof] = set()

    def held_open(self, folder: Folder) -> Proof | None:
        """The journal that the process has open for writing. Of several, the one written last."""
        for journal in self.files._held_open(folder):
            identity = self._identity(journal)
            if not (identity and identity.subagent):
                return self._prove(journal, "open-handle")
        return None

    def named_in_arguments(self, journals: Iterable[FileHandle]) -> Proof | None:
        """The journal whose session id is one of the process's arguments, or follows the `=` in one."""
        words = {word.rpartition("=")[2] for word in self.process.arguments}
        for journal in journals:
            if (identity := self._identity(journal)) and identity.session_id in words:
                return self._prove(journal, "arguments")
        return None

    def named_in_pid_file(self, pid_file: FileHandle, journals: Iterable[FileHandle]) -> Proof | None:
        """The journal whose name is a value in `<pid>.json`, if that was written in this process's life."""
        content, path = self.files.read_json(pid_file), self.files._location(pid_file).path
        if content and path.stem == str(self.process.pid) and self.written_since_start(pid_file):
            for journal in journals:
                if self.files._location(journal).path.stem in content.fields.values():
                    return self._prove(journal, "pid-file")
        return None

    def begun_at_start(self, journals: Iterable[FileHandle]) -> Proof | None:
        """The journal that began in the process's folder as it started, if no other CLI can have begun it."""
        handles, began = {}, {}
        for journal in journals:
            if journal.modified < self.process.started - START_WINDOW:
                continue
            identity = self._identity(journal)
            if identity and identity.began and not identity.subagent and identity.cwd == self.process.cwd:
                path = self.files._location(journal).path
                handles[path], began[path] = journal, identity.began
        found = self._claims.begun_by(self.process, began)
        if found and self._can_have_written(found):
            return self._prove(handles[found], "folder-and-start")
        return None

    def written_since_start(self, file: FileHandle) -> bool:
        return file.modified >= self.process.started - _FILE_CLOCK_SLACK

    def bind(
        self,
        proof: Proof | None,
        *,
        session_id: str = "",
        waiting: WaitReason | None = None,
        busy: bool | None = None,
    ) -> Outcome:
        """`session_id` overrides the journal's own. `waiting` and `busy` come from outside the journal."""
        if proof is None:
            return NotBound()
        location = self._proven(proof)
        identity = self._identity(proof.journal)
        if session_id:
            identity = replace(identity or Identity(session_id), session_id=session_id)
        if identity is None:
            return Unavailable("malformed-observation") if _is_garbled(location) else NotBound()
        mapping = self._plugin.manifest.mapping_for(identity.version)
        if mapping is None:
            return Unavailable("unsupported-provider-version", f"version {identity.version}")
        return Bound(proof, identity, mapping, waiting, busy)

    def _can_have_written(self, journal: Path) -> bool:
        """A process that has written fewer bytes than a journal holds cannot be its author."""
        try:
            size = journal.stat().st_size
        except OSError:
            return False
        written = self._running.bytes_written()
        return self._claims.sees_all if written is None else size <= written

    def _proven(self, proof: Proof) -> FileLocation:
        if proof not in self._proofs:
            raise Forbidden("That proof was not made by this terminal.")
        return self.files._location(proof.journal)

    def _prove(self, journal: FileHandle, kind: ProofKind) -> Proof:
        proof = Proof(journal, kind)
        self._proofs.add(proof)
        return proof

    def _identity(self, journal: FileHandle) -> Identity | None:
        return identify(self._plugin.provider, self.files._location(journal).open)


def _is_garbled(location: FileLocation) -> bool:
    """A new journal may not identify itself yet, but its first complete line must be a JSON object."""
    try:
        with location.open() as stream:
            line = stream.readline(MAX_HEAD_BYTES)
    except OSError:
        return False
    return line.endswith(b"\n") and parse(line) is None
