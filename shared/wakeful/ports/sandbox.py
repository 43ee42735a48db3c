"""Runs a program that a model wrote, on a copy of some files, and reports what changed.

These are dataclasses because the sandbox's Lambda function does not include pydantic.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Literal, Protocol

Language = Literal["bash", "python", "javascript"]
# Why a program was aborted. `shell` means a limit of the shell itself, which it names on standard error.
# `changed` means that another run replaced or deleted a file before this program had read it.
AbortReason = Literal[
    "time", "memory", "output", "files", "folder_size", "file_size", "path", "shell", "stopped", "changed"
]
Progress = Callable[[str], None]

WORKSPACE = "/workspace"
WRITABLE = (WORKSPACE, "/tmp")
# Only files are stored, so an empty file of this name stands for an empty folder. Programs never see it.
EMPTY_FOLDER = ".empty-folder"
FAILED = "The sandbox failed, and no file was changed"


def is_writable(path: str) -> bool:
    """Whether an absolute, normalised path is inside a writable folder."""
    return path.startswith(tuple(f"{folder}/" for folder in WRITABLE))


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_bytes: int
    output_bytes: int
    files: int  # This limit and `folder_bytes` apply to each writable folder separately.
    folder_bytes: int
    file_bytes: int
    path_bytes: int


@dataclass(frozen=True)
class File:
    """Says where a file's content is, so that a sandbox fetches only the files that a program opens."""

    size: int
    shebang: str | None  # The first line if it starts with `#!`, and otherwise empty. None if not known.
    blob: str
    member: str | None = None  # If set, the blob is a zip, and this is the file's name in it.
    modified_at: float | None = None


@dataclass(frozen=True)
class CodeRequest:
    language: Language
    code: str
    files: Mapping[str, File]  # By absolute path. Files outside WRITABLE are read-only.
    limits: Limits
    fetch: Callable[[str], bytes]  # Gives a blob's content, or raises NotFound.


@dataclass(frozen=True)
class Outcome:
    """If the program was aborted, nothing is written or deleted."""

    status: int
    stdout: str
    stderr: str
    abort_reason: AbortReason | None = None
    written: Mapping[str, bytes] = field(default_factory=dict)
    deleted: Sequence[str] = ()
    loaded: Sequence[str] = ()  # The writable files whose content the program may have read.


class Sandbox(Protocol):
    def prepare(self, language: Language, progress: Progress = ...) -> None:
        """Builds the engines that the language needs, if they are missing. Reports each slow step."""

    def run(self, request: CodeRequest, stopped: Event) -> Outcome:
        """Raises Unavailable if the sandbox itself fails. Whatever the program does is an Outcome."""
