import posixpath
from contextlib import closing
from dataclasses import replace
from threading import Event

import pytest

from wakeful.ports.folder import shebang_of
from wakeful.ports.sandbox import CodeRequest, File
from wakeful.sandbox.local import ProcessSandbox
from wakeful.tools.code import LIMITS


@pytest.fixture(scope="session")
def sandbox():
    with closing(ProcessSandbox()) as made:
        made.prepare("bash")
        yield made


def code_request(language, code, given=None, /, **limits):
    """A relative path is in the workspace."""
    blobs, files = {}, {}
    for path, content in (given or {}).items():
        blobs[key := f"files/{len(blobs)}"] = data = content.encode() if isinstance(content, str) else content
        files[posixpath.join("/workspace", path)] = File(len(data), shebang_of(data), key)
    return CodeRequest(language, code, files, replace(LIMITS, **limits), blobs.__getitem__)


def run(sandbox, language, code, given=None, /, **limits):
    return sandbox.run(code_request(language, code, given, **limits), Event())
