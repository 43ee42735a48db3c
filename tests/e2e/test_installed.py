"""The README's ways to install, each outside the checkout and with none of the development packages."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from tests.support.model_server import calls
from tests.support.programs import require
from tests.support.served import serving

ROOT = Path(__file__).parents[2]
UV = ROOT / ".tools/uv/bin/uv"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_can_init_validate_dev_and_serve(tmp_path, model_server, site, source):
    git = [require("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    copy = tmp_path / "source"
    for name in run(*git, "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if not name.startswith("tests/") and (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    if source == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=copy)
        [package] = copy.glob("dist/*.whl")
    else:
        for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
            run(*git, *step, cwd=copy)
        package = f"git+{copy.as_uri()}"
    run(UV, "venv", "--no-project", "--python", sys.executable, tmp_path / "venv")
    run(UV, "pip", "install", "--python", tmp_path / "venv", "-c", ROOT / "requirements/dev.txt", package)
    shutil.rmtree(copy)

    wakeful, options = (
        tmp_path / "venv/bin/wakeful",
        {"cwd": tmp_path, "env": os.environ | model_server.environ},
    )
    run(wakeful, "init", "agent", "mine", **options)
    assert json.loads(run(wakeful, "validate", "mine", "--json", **options))["valid"]
    model_server.queue(calls("read_file", path="AGENT.md"), "Read.")
    assert run(wakeful, "dev", "mine", "--prompt", "Hi.", **options) == "Read.\n"
    with serving(tmp_path / "data", model_server, site, command=[wakeful]) as served:
        for route in ("/healthz", "/openapi.json", "/sign-in"):
            assert httpx2.get(served.url + route, timeout=60).status_code == 200
