"""The format of a request and of its outcome: a line of JSON that lists the files, then their contents."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, cast

from wakeful.ports.sandbox import CodeRequest, File, Limits, Outcome

FORMAT = 1


def pack(header: Mapping[str, object], files: Mapping[str, bytes]) -> bytes:
    sizes = {path: len(data) for path, data in files.items()}
    return b"".join(
        [json.dumps({**header, "format": FORMAT, "sizes": sizes}).encode(), b"\n", *files.values()]
    )


def unpack(packed: bytes) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Raises ValueError for anything that `pack` did not make."""
    at = packed.index(b"\n") + 1
    match json.loads(packed[:at]):
        case {"format": int(version), "sizes": dict(sizes), **header} if version == FORMAT:
            files = {}
            for path, size in sizes.items():
                if not isinstance(size, int) or size < 0:
                    raise ValueError("a size is not a whole number")
                files[path], at = packed[at : at + size], at + size
            if at == len(packed):
                return cast(dict[str, Any], header), files
    raise ValueError("the header does not fit the contents")


def pack_request(request: CodeRequest) -> bytes:
    times = {path: file.modified_at for path, file in request.files.items()}
    header = {
        "language": request.language,
        "code": request.code,
        "limits": asdict(request.limits),
        "times": times,
    }
    return pack(header, {path: file.data for path, file in request.files.items()})


def unpack_request(packed: bytes) -> CodeRequest:
    header, contents = unpack(packed)
    files = {path: File(data, header["times"][path]) for path, data in contents.items()}
    return CodeRequest(header["language"], header["code"], files, Limits(**header["limits"]))


def pack_outcome(outcome: Outcome) -> bytes:
    return pack({name: value for name, value in vars(outcome).items() if name != "written"}, outcome.written)
