"""A real `wakeful serve`, with the same face as the emulated stack, so that one test body drives either."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx2
import pytest

from tests.support.model_server import ModelServer
from tests.support.programs import wakeful
from tests.support.site import Site

TOKEN = "the-owners-token"


@dataclass
class Served:
    process: subprocess.Popen
    url: str
    model: ModelServer
    site: Site
    token: str = TOKEN

    def tick(self):
        """`serve` keeps its own time."""

    def wakeful(self, *arguments, **options):
        signed_in = {
            "WAKEFUL_URL": self.url,
            "WAKEFUL_TOKEN": self.token,
            "WAKEFUL_ALLOW_HOSTS": self.site.host,
        }
        return wakeful(*arguments, env=signed_in, **options)


@contextmanager
def serving(data, model, site, port=0, command=(sys.executable, "-m", "wakeful"), **environ):
    environ = {**os.environ, **model.environ, "WAKEFUL_ALLOW_HOSTS": site.host, **environ}
    arguments = [*command, "serve", "--port", str(port), "--data", str(data)]
    environ["WAKEFUL_OWNER_TOKEN"] = TOKEN
    with subprocess.Popen(arguments, env=environ, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(word for word in process.stdout.readline().split() if word.startswith("http"))
            yield Served(process, url, model, site)
        finally:
            process.terminate()


@pytest.fixture
def served(tmp_path, model_server, site):
    with serving(tmp_path / "served", model_server, site) as served:
        yield served


def api_of(deployment):
    """For a `Served` or a `Stack`."""
    headers = {"Authorization": f"Bearer {deployment.token}"}
    return httpx2.Client(base_url=deployment.url, headers=headers, timeout=90)


def eventually(look, seconds=240):
    """What `look` gives once that is true. Other processes are at work, and their clocks cannot be moved."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.25)
    return found
