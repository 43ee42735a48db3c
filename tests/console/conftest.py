import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.api import api  # noqa: F401
from tests.support.browser import chromium, hosted, tabs  # noqa: F401

MANIFEST = """{
    "kind": "agent",
    "models": {"default":   "openai:gpt-5.6-luna"},
    "triggers": {
        "plan": { "schedule": { "every": "Monday", "at": "9:00", "timezone": "user" } },
        "deploys": { "webhook": {} }
    }
}
"""


@dataclass
class Dev:
    folder: Path
    url: str

    @property
    def manifest(self):
        return (self.folder / "terminus.json").read_text()

    @property
    def journal(self):
        lines = (self.folder / ".terminus/dev/agent/journal.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]


@contextmanager
def running_dev(folder, model_server, port=0, stop=signal.SIGTERM):
    """The real `wakeful dev`, on a folder that was laid out by hand."""
    folder.mkdir()
    (folder / "AGENT.md").write_text("Be brief.")
    (folder / "terminus.json").write_text(MANIFEST)
    command = [sys.executable, "-m", "wakeful", "dev", folder, "--port", str(port)]
    environment = os.environ | model_server.environ | {"WAKEFUL_ALLOW_HOSTS": "127.0.0.1:*"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Dev(folder, process.stdout.readline().split()[-1])
        finally:
            process.send_signal(stop)
    assert process.returncode == 0


@pytest.fixture
def dev(tmp_path, model_server):
    with running_dev(tmp_path / "notes", model_server) as running:
        yield running


@pytest.fixture
def tab(hosted, tabs):  # noqa: F811
    """The owner's, signed in by a link."""
    tab = tabs()
    tab.page.goto(hosted.owner.post("/v1/me/sign-in-link")["url"])
    tab.sees("No agents yet")
    return tab
