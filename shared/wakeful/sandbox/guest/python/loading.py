"""Tells the host about each path just before the program uses it, so that the host can load the file.

Audit events cover every way to open or change a file. The few functions that raise none are wrapped. A
program that gets around this sees an empty folder, or zeros in place of its own files, and nothing else.
"""

import _sqlite3
import functools
import os
import posix
import posixpath
import stat
import sys
from collections.abc import Callable
from typing import Any

import wit_world  # type: ignore[import-not-found]

# What each event needs of its first paths, in the words of `program.Use`.
EVENTS = {
    **dict.fromkeys(("open", "os.truncate"), ("content",)),
    **dict.fromkeys(("os.chdir", "os.mkdir", "os.remove", "os.utime"), ("name",)),
    **dict.fromkeys(("os.listdir", "os.scandir", "os.rmdir"), ("folder",)),
    **dict.fromkeys(("os.rename", "os.link"), ("folder", "folder")),
    "sqlite3.connect": (),
}
SQLITE_ATTACH = 24
TOP_FOLDERS = ("/workspace", "/tmp", "/uploads", "/deliveries", "/agent", "/skills")

listed: set[str] = set()
opened: dict[int, str] = {}  # The path of each folder from `os.open`, since it may serve as a `dir_fd`.


def absolute(path: Any, dir_fd: int | None = None) -> str | None:
    """None for a descriptor, or for something that the operation itself will refuse."""
    try:
        base = os.getcwd() if dir_fd is None else opened.get(dir_fd, "/")  # noqa: PTH109
        return (
            posixpath.join(base, os.fsdecode("." if path is None else path)).encode(errors="replace").decode()
        )
    except (TypeError, OSError):
        return None


def need(path: Any, use: str) -> None:
    if whole := absolute(path):
        folder = posixpath.normpath(whole).lstrip("/").partition("/")[0]
        if (use == "content" or folder not in listed) and wit_world.need(whole, use):
            listed.add(folder)


def need_database(name: Any) -> None:
    """SQLite opens its files without Python, so they are loaded by their names."""
    from urllib.parse import unquote, urlsplit

    if (path := os.fsdecode(name)) not in ("", ":memory:"):
        path = unquote(urlsplit(path).path) if path.startswith("file:") else path
        for ending in ("", "-journal", "-wal"):
            need(path + ending, "content")


def authorize(action: int, name: str | None, *_: object) -> int:
    """Sees each `ATTACH`. If the file's name is a parameter or an expression, it could be any database."""
    if action == SQLITE_ATTACH:
        if name is None:
            for folder, _folders, names in (each for top in TOP_FOLDERS for each in os.walk(top)):
                for each in names:
                    need(f"{folder}/{each}", "content")
        else:
            need_database(name)
    return 0


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in EVENTS:
        return
    if event == "sqlite3.connect":
        need_database(arguments[0])
        for folder in (
            "/workspace",
            "/tmp",
        ):  # Even an unseen ATTACH must not take a stored file for a new one.
            need(folder, "folder")
    for path, use in zip(arguments, EVENTS[event], strict=False):
        need(path, use)


@functools.wraps(_sqlite3.connect)
def connect(*args: Any, **kwargs: Any) -> Any:
    connection = connect.__wrapped__(*args, **kwargs)
    _sqlite3.Connection.set_authorizer(connection, authorize)
    return connection


class Listing:
    """Wraps a function such as `os.stat`. It is no Python function, so it does not become a method either."""

    def __init__(self, original: Callable[..., Any]) -> None:
        self.original, self.__name__ = original, original.__name__

    def __call__(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        need(path, "name")
        return self.original(path, *args, **kwargs)


class Opening(Listing):
    """Wraps `os.open`, whose audit event leaves out `dir_fd`."""

    def __call__(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        whole = absolute(path, kwargs.get("dir_fd"))
        need(whole, "content")
        descriptor = self.original(path, *args, **kwargs)
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            opened[descriptor] = whole or "/"
            need(whole, "folder")
        return descriptor


def install() -> None:
    sys.addaudithook(audit)
    vars(_sqlite3).update(connect=connect)
    for name in ("stat", "lstat", "access", "readlink", "open"):
        wrapper = (Opening if name == "open" else Listing)(original := getattr(os, name))
        for module in (os, posix):  # The import system uses `posix`.
            setattr(module, name, wrapper)
        for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if original in supporting:
                supporting.add(wrapper)
