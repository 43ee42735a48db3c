"""Reads a journal as it grows, through partial lines, truncation and replacement."""

from collections.abc import Callable, Iterator
from hashlib import blake2b
from typing import BinaryIO

from wakeful.observe.record import Record, parse

MAX_LINE_BYTES = 16 * 1024 * 1024
MAX_HEAD_BYTES = 2 * 1024 * 1024
_MARK_BYTES = 512

Opener = Callable[[], BinaryIO]


def head(opener: Opener) -> Iterator[Record]:
    """A journal's first records, up to MAX_HEAD_BYTES."""
    left = MAX_HEAD_BYTES
    try:
        with opener() as stream:
            while left and (line := stream.readline(left)):
                left -= len(line)
                if record := parse(line):
                    yield record
    except OSError:
        return


class Follower:
    """Reopens the file for each read, and recognises it by its content, not by its inode."""

    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._offset = 0
        self._first = self._last = b""  # The first and last bytes that have been read.
        self._in_long_line = False
        self._seen: set[bytes] = set()
        self._rereading = False

    def was_rewritten(self) -> bool:
        """True once the content has been replaced, and the new first line is complete."""
        try:
            with self._opener() as stream:
                if self._is_intact(stream):
                    return False
                stream.seek(0)
                first = stream.readline(MAX_LINE_BYTES)
        except OSError:
            return False
        return first.endswith(b"\n") or len(first) == MAX_LINE_BYTES

    def rewind(self) -> None:
        self._offset, self._first, self._last = 0, b"", b""
        self._in_long_line, self._rereading = False, True

    def read(self, *, final: bool = False) -> Iterator[tuple[str, Record]]:
        """Each new record, with a stable key. With `final`, a last line needs no newline.

        A rewritten file gives nothing until `rewind`, because it may belong to another session.
        """
        try:
            stream = self._opener()
        except OSError:
            return  # It is being replaced, or is gone for good.
        with stream:
            for line in self._lines(stream, final) if self._is_intact(stream) else ():
                digest = blake2b(line.strip(), digest_size=8).digest()
                # A rewritten journal often starts with what was already published.
                self._rereading = self._rereading and digest in self._seen
                self._seen.add(digest)
                if not self._rereading and (record := parse(line)):
                    yield f"{self._offset}:{digest.hex()}", record

    def _lines(self, stream: BinaryIO, final: bool) -> Iterator[bytes]:
        stream.seek(self._offset)
        while line := stream.readline(MAX_LINE_BYTES):
            ended = line.endswith(b"\n")
            too_long = self._in_long_line or (not ended and len(line) == MAX_LINE_BYTES)
            if not (ended or too_long or final):
                return
            self._offset += len(line)
            self._first = (self._first + line[:_MARK_BYTES])[:_MARK_BYTES]
            self._last = (self._last + line[-_MARK_BYTES:])[-_MARK_BYTES:]
            self._in_long_line = too_long and not ended
            if not too_long:
                yield line

    def _is_intact(self, stream: BinaryIO) -> bool:
        first = stream.read(len(self._first))
        stream.seek(self._offset - len(self._last))
        return (first, stream.read(len(self._last))) == (self._first, self._last)
