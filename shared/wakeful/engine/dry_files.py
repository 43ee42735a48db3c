"""The files of a dry run. It reads the real workspace, and its changes lie over that in an overlay.

The overlay is kept in the tree of the dry run's conversation, so it is exported and deleted with that.
"""

from wakeful.engine.files import WORKSPACE, Files, check_limits, is_under
from wakeful.store.conversations import Conversation
from wakeful.store.transaction import Transaction
from wakeful.store.trees import StoredFile, Tree

SUB_AGENTS = "/sub-agents"  # Where an overlay keeps the files of agents that work was handed to.


class DryFiles(Files):
    def commit(self, tx: Transaction) -> None:
        """Writes only to the overlay. No other run writes there meanwhile, so there are no conflicts."""
        if not self._staged:
            return
        tree = tx.get(Tree.at(self._overlay)) or Tree(scope=self._overlay)
        files, deleted = self._unexpired(tree), set(tree.deleted)
        for path in self._staged:
            if old := files.pop(key := self._prefix(path) + path, None):
                tx.discard(old.blob)
            if path in self._saved:
                files[key] = self._saved[path]
                deleted.discard(key)
            else:
                deleted.add(key)
        for path in {self._scope(path): path for path in self._staged}.values():
            check_limits(self._overlaid(path, files, deleted))
        conversation = tx.store.get(Conversation.at(self._run.install, self._overlay))
        expires_at = conversation.expires_at if conversation else tx.now
        tx.put(tree.but(files=files, deleted=tuple(sorted(deleted)), expires_at=expires_at))

    @property
    def _overlay(self) -> str:
        assert self._run.overlay
        return self._run.overlay

    def _prefix(self, path: str) -> str:
        """Keeps a sub-agent's workspace, and the other files of each of its runs, apart from its parent's."""
        if self._run.parent is None:
            return ""
        return f"{SUB_AGENTS}/{self._run.agent if is_under(path, WORKSPACE) else self._run.id}"

    def _tree(self, path: str) -> dict[str, StoredFile]:
        if (scope := self._scope(path)) not in self._trees:
            tree = self._store.get(Tree.at(self._overlay)) or Tree(scope=self._overlay)
            self._trees[scope] = self._overlaid(path, self._unexpired(tree), set(tree.deleted))
        return self._trees[scope]

    def _overlaid(
        self, path: str, changed: dict[str, StoredFile], deleted: set[str]
    ) -> dict[str, StoredFile]:
        """The tree that holds `path`, as this run sees it."""
        prefix, in_workspace = self._prefix(path), is_under(path, WORKSPACE)
        scope = self._scope(path) if in_workspace or self._run.parent else self._run.forked_from
        real = self._store.get(Tree.at(scope)) if scope else None
        files = {
            p: file
            for p, file in (self._unexpired(real) if real else {}).items()
            if prefix + p not in deleted
        }
        own = {
            key.removeprefix(prefix): file for key, file in changed.items() if key.startswith(f"{prefix}/")
        }
        return files | {
            p: file
            for p, file in own.items()
            if is_under(p, WORKSPACE) == in_workspace and not is_under(p, SUB_AGENTS)
        }
