"""All that a JavaScript program can ask of its host. The program may forge any of these calls."""

import errno
import hashlib
import hmac
import json
import os
import posixpath
import time
import zlib
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from wakeful.ports.sandbox import is_writable
from wakeful.sandbox.program import Program, Use, abort, demand_input, need, write_all

CHUNK_BYTES = 2**20
OPEN_MODES = {"w": "wb", "a": "ab", "x": "xb"}


class HostCalls:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.root = Path(program.root).resolve()
        self.reading = False

    def answer(self, request: str, data: bytes = b"") -> bytes | str:
        """Takes `[name, *arguments]` as JSON. Gives bytes as they are, and all else as JSON."""
        name, *arguments = json.loads(request)
        try:
            value = getattr(self, f"do_{name}")(data, *arguments)
        except OSError as error:  # The error's own text would reveal the host's path.
            number = error.errno or errno.EIO
            return json.dumps({"code": errno.errorcode[number], "error": os.strerror(number).lower()})
        except MemoryError:
            abort("memory")
        except (ValueError, TypeError, KeyError, OverflowError, zlib.error) as error:
            return json.dumps({"error": str(error)})
        return value if isinstance(value, bytes) else json.dumps({"value": value})

    def real(self, path: str, *, writing: bool = False, use: Use = "name") -> Path:
        """The host's path for one of the program's paths. Refuses a link that leads out of the root."""
        path = posixpath.normpath("/" + path.lstrip("/"))
        found = self.root / path[1:]
        if not Path(os.path.realpath(found)).is_relative_to(self.root):
            raise OSError(errno.ENOENT, path)
        if writing and not is_writable(path):
            raise OSError(errno.EROFS, path)
        need(self.program, path, use)
        return found

    def do_boot(self, _: bytes) -> dict[str, Any]:
        return {"argv": self.program.argv, "env": self.program.env, "cwd": self.program.cwd}

    def do_input(self, _: bytes) -> bytes:
        if not self.reading:
            self.reading = True
            demand_input()
        return os.read(0, CHUNK_BYTES)

    def do_output(self, data: bytes, descriptor: int) -> None:
        write_all(2 if descriptor == 2 else 1, data)

    def do_print(self, _: bytes, descriptor: int, text: str) -> None:
        self.do_output(text.encode(errors="replace"), descriptor)

    def do_exit(self, _: bytes, status: int) -> None:
        os._exit(status & 255)

    def do_exhausted(self, _: bytes) -> None:
        abort("memory")

    def do_sleep(self, _: bytes, milliseconds: float) -> None:
        time.sleep(milliseconds / 1000)

    def do_read(self, _: bytes, path: str) -> bytes:
        return self.real(path, use="content").read_bytes()

    def do_write(self, data: bytes, path: str, mode: str) -> None:
        with self.real(path, writing=True, use="content").open(OPEN_MODES[mode]) as file:
            file.write(data)

    def do_stat(self, _: bytes, path: str) -> dict[str, Any]:
        found = self.real(path).stat()
        return {"size": found.st_size, "mode": found.st_mode, "mtimeMs": found.st_mtime * 1000}

    def do_list(self, _: bytes, path: str) -> list[tuple[str, bool]]:
        return sorted((entry.name, entry.is_dir()) for entry in self.real(path, use="folder").iterdir())

    def do_mkdir(self, _: bytes, path: str) -> None:
        self.real(path, writing=True).mkdir()

    def do_rmdir(self, _: bytes, path: str) -> None:
        self.real(path, writing=True, use="folder").rmdir()

    def do_unlink(self, _: bytes, path: str) -> None:
        self.real(path, writing=True).unlink()

    def do_rename(self, _: bytes, old: str, new: str) -> None:
        self.real(old, writing=True, use="folder").replace(self.real(new, writing=True, use="folder"))

    def do_encode(self, _: bytes, text: str, encoding: str) -> bytes:
        return text.encode(_codec(encoding), "replace")

    def do_decode(self, data: bytes, encoding: str, strict: bool) -> str:
        return data.decode(_codec(encoding), "strict" if strict else "replace")

    def do_random(self, _: bytes, size: int) -> bytes:
        return os.urandom(size)

    def do_hash(self, data: bytes, algorithm: str) -> bytes:
        return hashlib.new(_algorithm(algorithm), data).digest()

    def do_hmac(self, data: bytes, algorithm: str, key: str) -> bytes:
        return hmac.digest(bytes.fromhex(key), data, _algorithm(algorithm))

    def do_deflate(self, data: bytes, window_bits: int) -> bytes:
        return zlib.compress(data, wbits=window_bits)

    def do_inflate(self, data: bytes, window_bits: int) -> bytes:
        inflater = zlib.decompressobj(window_bits)
        inflated = inflater.decompress(data, self.program.memory_bytes // 2)
        if not inflater.eof:
            raise ValueError("the compressed data is cut short, or too large")
        return inflated

    def do_zone(self, _: bytes, name: str, milliseconds: float) -> tuple[str, str | None]:
        there = datetime.fromtimestamp(milliseconds / 1000, ZoneInfo(name))
        return there.strftime("%z"), there.tzname()


def _codec(encoding: str) -> str:
    return {"utf8": "utf-8", "utf16le": "utf-16-le", "latin1": "latin-1"}[encoding]


def _algorithm(name: str) -> str:
    spelled = name.lower().replace("sha3-", "sha3_").replace("-", "")
    if spelled not in hashlib.algorithms_guaranteed:
        raise ValueError(f"Digest method not supported: {name}")
    return spelled
