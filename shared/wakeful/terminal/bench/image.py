"""Builds a task's image."""

import re
import time
from hashlib import sha256

from docker import APIClient

from wakeful.errors import Refused
from wakeful.terminal.bench.task import Build
from wakeful.terminal.docker_api import docker_errors, ensure_image

_FROM = re.compile(r"^\s*FROM\s+(?:--\S+\s+)*(\S+)(?:\s+AS\s+(\S+))?", re.IGNORECASE | re.MULTILINE)
_COPY_FROM = re.compile(r"^\s*COPY\s.*?--from=(\S+)", re.IGNORECASE | re.MULTILINE)


def build_image(api: APIClient, build: Build, *, pull: bool) -> str:
    """Returns the image's name. The image is kept, so that the next build finds its layers."""
    tag = "wakeful-task:" + sha256(bytes(build.context.resolve() / build.dockerfile)).hexdigest()[:16]
    if not pull:  # A builder pulls whatever is missing, and cannot be told not to.
        for image in _sources((build.context / build.dockerfile).read_text(errors="replace")):
            ensure_image(api, image, pull=False)
    deadline, last = time.monotonic() + build.timeout, ""
    with docker_errors("build the task's image"):
        for report in api.build(
            path=str(build.context),
            dockerfile=build.dockerfile,
            tag=tag,
            buildargs=dict(build.arguments),
            target=build.target,
            timeout=int(build.timeout) + 1,
            rm=True,
            forcerm=True,
            decode=True,
        ):
            if "error" in report:
                raise Refused(f"The task's image did not build: {report['error'].strip()} {last}".strip())
            if time.monotonic() > deadline:
                raise Refused(f"The task's image did not build within {build.timeout:g} seconds.")
            last = report.get("stream", "").strip()[-300:] or last
    return tag


def _sources(dockerfile: str) -> list[str]:
    stages = _FROM.findall(dockerfile)
    own = {"scratch", *(name.lower() for _, name in stages), *map(str, range(len(stages)))}
    named = [*(image for image, _ in stages), *_COPY_FROM.findall(dockerfile)]
    return [image for image in named if image.lower() not in own]
