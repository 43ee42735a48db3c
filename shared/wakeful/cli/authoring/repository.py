"""The Git repository whose top folder is being pushed.

Only the top folder's name differs from one checkout to the next, so no other folder needs recognising.
"""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path


def fingerprints(folder: Path) -> list[str]:
    """Digests of the repository's `origin` and of its first commit, in that order, of those that it has."""
    if not (folder / ".git").exists():
        return []
    # The same repository is reached as https://token@host/name.git and as git@host:name.
    origin = re.sub(
        r"^(\w+://)?([^@/]*@)?|(\.git)?/*$", "", _git(folder, "config", "remote.origin.url") or ""
    )
    first_commit = _git(folder, "rev-list", "--max-parents=0", "HEAD")
    names = filter(None, [origin.replace(":", "/").lower(), first_commit])
    return [hashlib.sha256(name.encode()).hexdigest()[:24] for name in names]


def is_fresh_checkout(folder: Path) -> bool:
    """Whether the folder has no changes and no commits of its own."""
    own_commit = _git(folder, "rev-list", "--max-count=1", "--branches", "--not", "--remotes")
    return own_commit == "" and _git(folder, "status", "--porcelain") == ""


def _git(folder: Path, *arguments: str) -> str | None:
    """None if Git is missing or fails."""
    if (git := shutil.which("git")) is None:
        return None
    done = subprocess.run([git, *arguments], cwd=folder, capture_output=True, text=True, errors="replace")
    return None if done.returncode else done.stdout.strip()
