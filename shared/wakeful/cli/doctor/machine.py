"""What `wakeful doctor` checks on a laptop. No check changes anything or calls a model."""

import os
import platform
import shutil
from contextlib import closing
from functools import partial
from importlib.metadata import version

from wakeful.cli.doctor.checks import Advice, Check
from wakeful.cli.operating import sam
from wakeful.cli.session import signed_in
from wakeful.errors import WakefulError
from wakeful.manifest.models import DEFAULT_MODEL
from wakeful.manifest.tools.connectors import CONNECTORS
from wakeful.models.providers import missing_key
from wakeful.models.settings import ModelSettings
from wakeful.net import NetSettings
from wakeful.runs.platform import PlatformSettings
from wakeful.sandbox.build import engines_folder, native_target
from wakeful.sandbox.program import ENGINE_FILES
from wakeful.store.channels import CHANNELS
from wakeful.wiring.settings import Config, user_folder

LOW_DISK_MB = 500


def machine_checks() -> dict[str, Check]:
    config = Config.of_this_machine()
    return {
        "version": lambda: f"Wakeful {version('wakeful')} on Python {platform.python_version()}.",
        "settings": partial(_settings, config),
        "model": partial(_model, config),
        "plug-ins": _plugins,
        "data": _data,
        "sandbox": _sandbox,
        "sign-in": _sign_in,
        "deploying": _deploying,
    }


def _settings(config: Config) -> str:
    for area in (PlatformSettings, ModelSettings, NetSettings):
        config.read(area)
    return f"{config.path} is valid." if config.file else f"{config.path} sets nothing."


def _model(config: Config) -> str:
    if variable := missing_key(DEFAULT_MODEL, ModelSettings(), config.environ):
        raise Advice(f"The default model, {DEFAULT_MODEL}, needs {variable}. Set it, or use --model.")
    return f"A key is set for {DEFAULT_MODEL}."


def _plugins() -> str:
    added = [
        (table, name) for table in (CONNECTORS, CHANNELS) for name in table if name not in table.built_in
    ]
    problems = []
    for table, name in added:
        try:
            table.load(name)
        except WakefulError as error:
            problems.append(str(error))
    if problems:
        raise WakefulError(" ".join(problems))
    return f"Installed: {', '.join(name for _, name in added) or 'none'}."


def _data() -> str:
    folder = user_folder("data").absolute()
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise WakefulError(f"{nearest} is not a folder that you can write. Set XDG_DATA_HOME to one.")
    if (free := shutil.disk_usage(nearest).free // 2**20) < LOW_DISK_MB:
        raise Advice(f"{folder} has only {free} MB free.")
    return f"It is kept in {folder}."


def _sandbox() -> str:
    folder = engines_folder(native_target())
    if not all((folder / name).exists() for name in ENGINE_FILES.values()):
        raise Advice(
            "The first run that needs it will wait while it is built. Run `wakeful sandbox prepare`."
        )
    return "bash, Python and JavaScript are built."


def _sign_in() -> str:
    if (client := signed_in()) is None:
        return "Not signed in. `wakeful dev` needs no sign-in."
    with closing(client):
        client.call("GET", "/v1/runs", params={"limit": 1})
    return f"{client.url} takes your token."


def _deploying() -> str:
    if missing := sam.missing_programs():
        raise Advice(f"Only `wakeful deploy` needs these. {' '.join(missing)}")
    return f"{', '.join(sam.PROGRAMS)} are installed."
