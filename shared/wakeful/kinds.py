"""The table in which each kind of trigger, connector, channel or model protocol is registered."""

import logging
from collections.abc import Iterator, Mapping
from functools import cache
from pkgutil import resolve_name
from typing import TypeVar, cast

from wakeful.errors import Invalid

log = logging.getLogger(__name__)
T = TypeVar("T")
_resolve_once = cache(resolve_name)


class Kinds(Mapping[str, T]):
    """Maps names to objects written as `module:attribute`, and imports each only when it is asked for.

    Other packages can add to the table through the entry points of `group`, but cannot replace a built-in.
    What they add must be an instance of `plugin_type`, which is also written as `module:attribute`.
    """

    def __init__(
        self, built_in: Mapping[str, str], group: str | None = None, plugin_type: str = "builtins:object"
    ) -> None:
        self.built_in, self._group, self._plugin_type = built_in, group, plugin_type
        self._added: dict[str, str] | None = None

    def __getitem__(self, name: str) -> T:
        if name in self.built_in:
            return cast(T, _resolve_once(self.built_in[name]))
        target = self._from_other_packages()[name]
        try:
            found = resolve_name(target)
            if not isinstance(found, expected := resolve_name(self._plugin_type)):
                raise TypeError(f"It is not a {expected.__name__}.")
            if getattr(found, "name", name) != name:
                raise ValueError(f"Its entry point must be named {found.name}.")
        except (Exception, SystemExit) as error:
            raise Invalid(f"The plug-in {name} ({target}) cannot be loaded: {error!r}") from error
        return cast(T, found)

    def load(self, name: str) -> T:
        """For a name that was stored, whose plug-in may have been removed since. Raises Invalid."""
        if name not in self:
            raise Invalid(f"The plug-in {name} is not installed here. The operator must install it again.")
        return self[name]

    def working(self) -> dict[str, T]:
        """Imports every kind. A broken plug-in is logged and left out."""
        found = {}
        for name in self:
            try:
                found[name] = self[name]
            except Invalid as error:
                log.warning("%s", error)
        return found

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in self._from_other_packages()

    def __iter__(self) -> Iterator[str]:
        return iter({**self.built_in, **self._from_other_packages()})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _from_other_packages(self) -> dict[str, str]:
        """Looking through the installed packages is slow, so it is done once and only when needed."""
        if self._added is None:
            from importlib.metadata import entry_points

            points = entry_points(group=self._group) if self._group else ()
            self._added = {point.name: point.value for point in points}
        return self._added
