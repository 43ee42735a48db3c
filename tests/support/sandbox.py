from contextlib import closing
from dataclasses import replace
from threading import Event

import pytest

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
    files = {
        path if path.startswith("/") else f"/workspace/{path}": File(
            data.encode() if isinstance(data, str) else data
        )
        for path, data in (given or {}).items()
    }
    return CodeRequest(language, code, files, replace(LIMITS, **limits))


def run(sandbox, language, code, given=None, /, **limits):
    return sandbox.run(code_request(language, code, given, **limits), Event())
