"""daemon.env: the keys of a daemon that no shell has started. They never enter the process's environment."""

import os
import re
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress

from wakeful.errors import Invalid
from wakeful.manifest.reading.text import decode
from wakeful.manifest.routine import Routine
from wakeful.models.endpoints import find_endpoint, variable
from wakeful.routines.places import config_file, keys_file, private
from wakeful.routines.settings import RoutineSettings
from wakeful.wiring.settings import Config

_LINE = re.compile(r"(?:export\s+)?([A-Za-z_][A-Za-z0-9_]*)\s*=\s*(.*)")
_VALUE = re.compile(r"""(?:"([^"]*)"|'([^']*)'|([^\s"']*))(?:\s+#.*)?""")
_SEARCH_PROVIDERS = ("brave", "tavily", "searxng", "openai")


def machine_config() -> Config:
    """A variable that is set comes before the file."""
    return Config(
        {**read_keys(), **{name: value for name, value in os.environ.items() if value}}, config_file()
    )


def read_keys() -> dict[str, str]:
    file = keys_file()
    if not file.exists():
        return {}
    if file.stat().st_mode & 0o077:
        with suppress(OSError):  # It may be a link to something that another program keeps.
            file.chmod(0o600)
    keys = {}
    for number, line in enumerate(map(str.strip, decode(file.read_bytes(), str(file)).split("\n")), 1):
        if (setting := _LINE.fullmatch(line)) and (value := _VALUE.fullmatch(setting[2])):
            keys[setting[1]] = "".join(value.groups(""))
        elif line and not line.startswith("#"):
            raise Invalid(f'{file}: line {number} is not a setting. Write it as NAME="value".')
    return keys


def save_keys(keys: Mapping[str, str]) -> None:
    """The other lines of the file stay."""
    file = keys_file()
    old = decode(file.read_bytes(), str(file)).splitlines() if file.exists() else []
    lines = [line for line in old if not ((setting := _LINE.fullmatch(line.strip())) and setting[1] in keys)]
    for name, value in keys.items():
        quoted = f'"{value}"' if "'" in value else shlex.quote(value)
        if not (value.isprintable() and _LINE.fullmatch(f"{name}=") and _VALUE.fullmatch(quoted)):
            raise Invalid(f"{name} cannot be kept: it has a line break, or both kinds of quotes.")
        lines.append(f"{name}={quoted}")
    private(file.parent)
    draft = file.resolve().with_suffix(".new")
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    draft.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    draft.replace(file.resolve())


def used_variables(routine: Routine, settings: RoutineSettings, environ: Mapping[str, str]) -> dict[str, str]:
    """What a filled routine would take from this environment."""
    provider = str(routine.model).partition(":")[0]
    providers = [provider, *(_SEARCH_PROVIDERS if "web_search" in routine.built_in else ())]
    names = [variable(each, suffix) for each in providers for suffix in ("API_KEY", "BASE_URL")]
    names += ["AWS_REGION", "AWS_DEFAULT_REGION"] if provider == "bedrock" else []
    names += [
        *_server_variables(routine, settings),
        *(settings.shell_env if "shell" in routine.built_in else ()),
    ]
    used = {name: environ.get(name, "").strip() for name in names}
    with suppress(Invalid):  # Some providers' keys have a second name.
        used[variable(provider, "API_KEY")] = find_endpoint(provider, environ).key
    return {name: value for name, value in used.items() if value}


def lacking(routine: Routine, settings: RoutineSettings, present: Collection[str]) -> list[str]:
    """What a filled routine needs, or would take from this shell, and a process with `present` has not."""
    provider = str(routine.model).partition(":")[0]
    key = variable(provider, "API_KEY")
    wanted = [*used_variables(routine, settings, os.environ), *_server_variables(routine, settings)]
    try:
        # Only the names are known, so each gets a value that passes for a key and for an address.
        endpoint = find_endpoint(provider, dict.fromkeys(present, "http://present"))
        wanted = [*wanted, key] if endpoint.lacks_key else [n for n in wanted if n != key or not endpoint.key]
    except Invalid:
        wanted += [variable(provider, "BASE_URL")] if provider != "script" else []
    return sorted(set(wanted) - set(present))


def _server_variables(routine: Routine, settings: RoutineSettings) -> list[str]:
    servers = (settings.mcp[name] for name in routine.servers if name in settings.mcp)
    return [name for server in servers for name in server.variables]
