"""Finds the installed providers. A broken provider is reported and left out."""

from concurrent.futures import wait
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points

from packaging.specifiers import SpecifierSet
from pydantic import ValidationError

from wakeful.background import in_background
from wakeful.errors import Invalid
from wakeful.manifest.reading.text import explain
from wakeful.observe.manifest import API_VERSION
from wakeful.observe.provider import Plugin

_METHODS = ("matches_foreground", "observe", "identify", "map_record")


@dataclass(frozen=True)
class Installed:
    plugins: dict[str, Plugin]
    problems: dict[str, str]

    def only(self, provider: str) -> Plugin:
        if provider in self.plugins:
            return self.plugins[provider]
        if provider in self.problems:
            raise Invalid(f'The provider "{provider}" cannot be used: {self.problems[provider]}')
        raise Invalid(f'There is no provider "{provider}". Installed: {", ".join(sorted(self.plugins))}.')


def installed(timeout: float = 20) -> Installed:
    points = sorted(entry_points(group="wakeful.observe"), key=lambda p: not p.module.startswith("wakeful."))
    # Importing a provider runs third-party code, which may hang, so each import gets a thread.
    loads = [in_background(_load, point) for point in points]
    wait(loads, timeout)

    found = Installed({}, {})
    for point, load in zip(points, loads, strict=True):
        plugin = load.result() if load.done() else f"it did not load within {timeout:g} seconds."
        if isinstance(plugin, str):
            found.problems[point.name] = plugin
        elif found.plugins.setdefault(point.name, plugin) is not plugin:
            found.problems[point.name] = f"{point.module} registers an id that is taken."
    return found


def _load(point: EntryPoint) -> Plugin | str:
    try:
        return _checked(point.name, point.load())
    except ValidationError as error:
        return f"its manifest is invalid. {explain(error, '')}"
    except Invalid as error:
        return str(error)
    except BaseException as error:
        return f"importing {point.module} raised {type(error).__name__}: {error}"


def _checked(name: str, plugin: object) -> Plugin:
    if not isinstance(plugin, Plugin):
        raise Invalid("its entry point must name a wakeful.observe.Plugin.")
    if plugin.manifest.id != name:
        raise Invalid(f'its manifest has the id "{plugin.manifest.id}". Register it under that name.')
    if API_VERSION not in SpecifierSet(plugin.manifest.api):
        raise Invalid(f"it needs the provider API {plugin.manifest.api}, and this is {API_VERSION}.")
    if missing := [method for method in _METHODS if not callable(getattr(plugin.provider, method, None))]:
        raise Invalid(f"its provider lacks {', '.join(missing)}.")
    return plugin
