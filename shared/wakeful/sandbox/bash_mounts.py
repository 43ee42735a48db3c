"""Mounts the call's folders in bashkit so that each file operation first calls `need`.

bashkit's Python API has no such hook. But it exports a file system as a versioned table of C functions, and
imports one again, so the table's entries are wrapped on the way. bashkit still does every operation itself.
"""

import ctypes
import os
from typing import Any

from bashkit import FileSystem

from wakeful.ports.sandbox import WRITABLE
from wakeful.sandbox.program import Program, Use, abort, need

CAPSULE = b"bashkit.FileSystem.v1"
# The table's entries in order, with what each needs of its first paths. Two more follow, which free memory.
OPERATIONS: dict[str, tuple[Use, ...]] = {
    "read_file": ("content",),
    "write_file": ("content",),
    "append_file": ("content",),
    "mkdir": ("name",),
    "remove": ("folder",),
    "stat": ("name",),
    "read_dir": ("folder",),
    "exists": ("name",),
    "rename": ("folder", "folder"),
    "copy": ("content", "content"),
    "symlink": ("folder", "folder"),
    "read_link": ("name",),
    "chmod": ("folder",),  # The loader could add no placeholder to a folder that has become read-only.
}
Table = ctypes.c_void_p * (len(OPERATIONS) + 2)
# An operation takes the file system and then at most five words. A path is two: its address and its length.
# On x86-64 and ARM64 all six travel in registers, so one signature can pass on the arguments of any.
Operation = ctypes.CFUNCTYPE(ctypes.c_uint32, *[ctypes.c_size_t] * 6)

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_in_use: list[object] = []  # bashkit keeps bare pointers to these until the process ends.


class Handle(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32),
        ("reserved", ctypes.c_uint32),
        ("instance", ctypes.c_void_p),
        ("retain", ctypes.c_void_p),
        ("release", ctypes.c_void_p),
        ("table", ctypes.POINTER(Table)),
    )


def plain_mount(program: Program, folder: str) -> FileSystem:
    """Shows placeholders as they are, so it must not be used to read or write a file's content."""
    return FileSystem.real(program.root + folder, writable=folder in WRITABLE)


def loading_mount(program: Program, folder: str) -> FileSystem:
    capsule = plain_mount(program, folder).to_capsule()
    handle = Handle.from_address(_capsule_pointer(capsule, CAPSULE))
    table = Table(*handle.table.contents)
    for index, uses in enumerate(OPERATIONS.values()):
        _in_use.append(wrapped := _wrap(Operation(table[index] or 0), program, folder, uses))
        table[index] = ctypes.cast(wrapped, ctypes.c_void_p)
    _in_use.append(table)
    handle.table = ctypes.pointer(table)
    return FileSystem.from_capsule(capsule)


def _wrap(original: Any, program: Program, folder: str, uses: tuple[Use, ...]) -> Any:
    def operation(*words: int) -> int:
        # ctypes would turn an exception into a result that bashkit takes for success.
        try:
            for index, use in enumerate(uses):
                path = "" if use == "folder" else os.fsdecode(ctypes.string_at(*words[2 * index + 1 :][:2]))
                need(program, f"{folder}/{path}", use)
            return int(original(*words))
        except MemoryError:
            abort("memory")
        except BaseException:
            os._exit(70)

    return Operation(operation)
