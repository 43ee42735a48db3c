"""Makes threads take turns to import, since Wakeful loads its heavy modules on first use, on any thread.

Python locks each module by itself. When two threads enter one package through different modules, each can
hold a lock that the other needs. Python then raises a deadlock error, or hands over a half-loaded module.
"""

import sys
from importlib import _bootstrap
from threading import RLock
from typing import Any

# An import that began before this module was loaded has not taken its turn. A thread that waits for such an
# import would block all others for ever, so after this long they go ahead under Python's own locks.
MAX_WAIT_SECONDS = 20

_turn = RLock()
# Python calls this function for every module that is not loaded yet, and has no public hook for this.
_find_and_load = vars(_bootstrap)["_find_and_load"]


def serialize_imports() -> None:
    vars(_bootstrap)["_find_and_load"] = _load_in_turn


def _load_in_turn(name: str, *rest: Any) -> Any:
    """Other people's imports take no turn, since a plug-in or a job may block while it is imported."""
    caller = sys._getframe().f_back  # None on a thread of native code.
    importer = caller and caller.f_globals.get("__name__")
    ours = any(str(module).partition(".")[0] == "wakeful" for module in (name, importer))
    held = ours and _turn.acquire(timeout=MAX_WAIT_SECONDS)
    try:
        return _find_and_load(name, *rest)
    finally:
        if held:
            _turn.release()
