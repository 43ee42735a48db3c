"""An agent folder under the dev page: kept loaded as it changes, and changed from the page."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from wakeful.atomic import save
from wakeful.dev.agent import DevAgent
from wakeful.errors import NotFound, Refused, WakefulError
from wakeful.manifest.agent import POLICY, Manifest
from wakeful.manifest.packages.package import MANIFEST, Package, read_folder
from wakeful.manifest.reading.edit import remove_value, set_value
from wakeful.manifest.reading.problems import Problem, Problems, shown
from wakeful.manifest.triggers import Trigger, check_trigger_name
from wakeful.registry import revisions

BLANK = b'{\n  "kind": "agent"\n}\n'
Change = Callable[[bytes, Manifest], bytes]


class Workbench:
    def __init__(self, agent: DevAgent) -> None:
        self.agent = agent
        self.revision = 0  # Counts the loads, so that the page can tell that there was one.
        self.problems: Sequence[Problem] = ()  # Of the folder as it is. The last good version still runs.
        self._loaded: str | None = None
        self._lock = threading.RLock()
        self._copied: dict[str, int] = {}  # For each run, the last event that the journal has.
        self._under_way: set[str] = set()
        self.refresh()

    def refresh(self) -> None:
        """Loads the folder if it has changed."""
        with self._lock:
            try:
                if (digest := read_folder(self.agent.folder).digest) == self._loaded and not self.problems:
                    return
                self.agent.reload()
                self.agent.arm()
                self._loaded, self.problems = digest, ()
            except Problems as error:
                self.problems = error.problems
            except (WakefulError, OSError) as error:
                self.problems = [Problem("", str(error))]
            self.revision += 1

    def keep_up(self) -> None:
        """Brings the workspace's folder and the journal up to date."""
        self.agent.mirror.sync()
        with self._lock:
            while not self.agent.started.empty():
                self._under_way.add(self.agent.started.get())
            for run_id in sorted(self._under_way):
                self._copied[run_id], over = self.agent.copy_events(run_id, self._copied.get(run_id, 0))
                if over:
                    self._under_way.discard(run_id)

    def set_model(self, model: str) -> None:
        """The page's choice also ends the one made with --model."""
        with self._lock:
            self._edit(lambda data, _: set_value(data, ["models", "default"], model))
            self.agent.model, self._loaded = None, None
            self.refresh()

    def add_tool(self, tool: str, when: str | None) -> None:
        entry = {"id": tool, "when": when} if when else tool

        def change(data: bytes, manifest: Manifest) -> bytes:
            if manifest.tools:
                return set_value(data, ["tools", len(manifest.tools)], entry)
            return set_value(data, ["tools"], [entry])

        self._edit(change)

    def remove_tool(self, tool: str) -> None:
        def change(data: bytes, manifest: Manifest) -> bytes:
            if tool not in (ids := [grant.id for grant in manifest.tools]):
                raise NotFound(f"{MANIFEST} has no tool {shown(tool)}.")
            return remove_value(data, ["tools", ids.index(tool)])

        self._edit(change)

    def trigger(self, name: str) -> Trigger:
        """As the folder has it now, even if the watch on the folder has not noticed an edit yet."""
        self.refresh()
        return _find_trigger(self.agent.agent.manifest, name)

    def add_trigger(self, name: str, definition: Mapping[str, Any], refinement: Mapping[str, Any]) -> None:
        def change(data: bytes, manifest: Manifest) -> bytes:
            if check_trigger_name(name) in manifest.triggers:
                raise Refused(f"There is a trigger {shown(name)} already. Choose another name.")
            return set_value(data, ["triggers", name], definition)

        self._edit(change, lambda data, _: _merge(data, ["triggers", name], {}, refinement))

    def change_trigger(
        self, name: str, patch: Mapping[str, Any], refinement: Mapping[str, Any], revision: str | None
    ) -> None:
        """`patch` is for terminus.json, and `refinement` for wakeful.json."""

        def change(data: bytes, manifest: Manifest) -> bytes:
            return _merge(data, ["triggers", name], _find_trigger(manifest, name, revision).written(), patch)

        def refine(data: bytes, manifest: Manifest) -> bytes:
            old = manifest.triggers[name].definition.refinement.written()
            return _merge(data, ["triggers", name], old, refinement)

        self._edit(change, refine)

    def remove_trigger(self, name: str, revision: str | None) -> None:
        def change(data: bytes, manifest: Manifest) -> bytes:
            _find_trigger(manifest, name, revision)
            return remove_value(data, ["triggers", name])

        self._edit(change, change)

    def _edit(self, change: Change, change_policy: Change = lambda data, _: data) -> None:
        """Changes terminus.json and wakeful.json. Nothing is written unless the folder would load with it."""
        with self._lock:
            self.refresh()
            if self.problems:
                raise Refused(
                    "The folder has problems, which the page lists. Mend them in your editor first."
                )
            files, changed = read_folder(self.agent.folder).files, {}
            for name, blank, edit in ((MANIFEST, BLANK, change), (POLICY, b"{}\n", change_policy)):
                before = files.get(name, blank)
                if (after := edit(before, self.agent.agent.manifest)) != before:
                    changed[name] = after
            self.agent.check(Package({**files, **changed}))
            for name, data in changed.items():
                save(self.agent.folder / name, data)
            self.refresh()


def trigger_revision(trigger: Trigger) -> str:
    return revisions.revision_of(trigger.written() | trigger.definition.refinement.written())


def _find_trigger(manifest: Manifest, name: str, revision: str | None = None) -> Trigger:
    if (trigger := manifest.triggers.get(name)) is None:
        raise NotFound(f"{MANIFEST} has no trigger {shown(name)}.")
    revisions.check(revision, trigger_revision(trigger), f"The trigger {shown(name)}")
    return trigger


def _merge(data: bytes, path: list[str], old: object, patch: object) -> bytes:
    """Applies a JSON merge patch. The values that it does not change keep their spelling and their layout."""
    if old == patch:
        return data
    if patch is None:
        return remove_value(data, path)
    if not (isinstance(old, Mapping) and isinstance(patch, Mapping)):
        return set_value(data, path, patch)
    for key, value in patch.items():
        data = _merge(data, [*path, key], old.get(key), value)
    return data
