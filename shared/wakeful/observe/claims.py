"""Records which process owns which journal, so that two CLIs in one folder are not confused."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Lock
from typing import Literal, get_args

from wakeful.observe.processes import Process, find_in_folder

ProofKind = Literal["folder-and-start", "arguments", "pid-file", "open-handle"]  # The weakest is first.

START_WINDOW = 60.0
BLIND_START_WINDOW = 10.0  # With --pid, since an unnamed CLI may have come and gone unseen.


class Claims:
    def __init__(self, *, sees_all: bool) -> None:
        self.sees_all = sees_all
        self._lock = Lock()
        self._processes: Sequence[Process] = ()
        self._held: dict[Path, tuple[int, ProofKind]] = {}

    def set_processes(self, processes: Sequence[Process]) -> None:
        with self._lock:
            self._processes = processes
            alive = {process.pid for process in processes}
            # A journal whose process has ended stays claimed: only a proof stronger than timing can take it.
            for path, (pid, _) in self._held.items():
                if pid not in alive:
                    self._held[path] = (0, "folder-and-start")

    def take(self, journal: Path, pid: int, proof: ProofKind) -> bool:
        """Claims a journal. Fails if another process holds it with an equal or stronger proof."""
        strength = get_args(ProofKind).index
        with self._lock:
            holder, held_by = self._held.get(journal, (pid, proof))
            if holder != pid and strength(proof) <= strength(held_by):
                return False
            self._held[journal] = (pid, max(proof, held_by, key=strength))
            return True

    def release(self, journal: Path, pid: int) -> None:
        with self._lock:
            if self._held.get(journal, (0,))[0] == pid:
                self._held[journal] = (0, "folder-and-start")

    def is_held_by_another(self, journal: Path, pid: int) -> bool:
        with self._lock:
            return self._held.get(journal, (pid,))[0] not in (pid, 0)

    def begun_by(self, process: Process, began: Mapping[Path, float]) -> Path | None:
        """The journal in `began` that only this process can have started, or None if there is any doubt."""
        if not (began and process.cwd):
            return None
        # With --pid, a CLI that was not named is not observed, but it may still have begun the journal.
        unnamed = [] if self.sees_all else find_in_folder(process.executable_name, process.cwd)
        with self._lock:
            proven = {path: pid for path, (pid, proof) in self._held.items() if proof != "folder-and-start"}
            rivals = [
                other
                for other in {each.pid: each for each in (*unnamed, *self._processes)}.values()
                if (other.executable_name, other.cwd) == (process.executable_name, process.cwd)
                and other.pid not in (process.pid, *proven.values())
            ]
        starts = [each.started for each in (process, *rivals)]

        def before_the_next_start(cli: Process) -> list[Path]:
            end = min([cli.started + START_WINDOW, *(start for start in starts if start > cli.started)])
            return [path for path, at in began.items() if cli.started <= at < end and path not in proven]

        mine = before_the_next_start(process)
        if len(mine) != 1 or not (self.sees_all or began[mine[0]] - process.started < BLIND_START_WINDOW):
            return None
        for rival in rivals:
            could_have = 0 <= began[mine[0]] - rival.started < START_WINDOW
            if could_have and not set(before_the_next_start(rival)) - set(mine):
                return None
        return mine[0]
