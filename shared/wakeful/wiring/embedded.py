"""The platform inside another program, for the one person at this machine: `dev`, routines, the SDK."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from wakeful.backends.local.table import SqliteTable
from wakeful.engine.config import RunConfig
from wakeful.engine.tool import Tool
from wakeful.errors import Invalid
from wakeful.manifest.agent import load_agent
from wakeful.manifest.packages.package import Package
from wakeful.manifest.zones import zone_name
from wakeful.ports.clock import Clock
from wakeful.registry.installing.unpublished import install_unpublished
from wakeful.store.installs import Install
from wakeful.store.runs import Run
from wakeful.store.users import User
from wakeful.wiring.local import local_platform
from wakeful.wiring.settings import Config
from wakeful.wiring.workers import Workers

LOCAL_USER = "user_local"


def machine_zone() -> str:
    """UTC stands in if the machine calls its zone something that is no IANA name."""
    import tzlocal

    try:
        return zone_name(tzlocal.get_localzone_name() or "UTC")
    except (Invalid, LookupError, ValueError, OSError):
        return "UTC"


class Embedded:
    """Open it with `with` to have its work done. Start runs with `registry.chat.say` or `engine.start`."""

    def __init__(
        self, data: Path, config: Config | None = None, clock: Clock | None = None, ticks: bool = True
    ) -> None:
        self.platform = local_platform(data, config, clock)
        self.platform.amend = self._amend
        self.store = self.platform.store
        self.user = User(id=LOCAL_USER, handle="you", timezone=machine_zone(), owner=True)
        if self.store.get(self.user.ref) != self.user:
            self.store.transact(lambda tx: tx.put(self.user))
        self._workers = Workers(self.platform, ticks)
        self._own_tools: dict[str, Sequence[Tool]] = {}

    def __enter__(self) -> Self:
        self._workers.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._workers.__exit__()
        if isinstance(self.store.table, SqliteTable):
            self.store.table.close()

    def install(
        self,
        install_id: str,
        name: str,
        package: Package,
        tools: Sequence[Tool] = (),
        closure: Mapping[str, str] | None = None,
    ) -> Install:
        """`tools` are this process's own. They join the agent's, and replace any of the same name."""
        agent = load_agent(package, self.platform.known)
        self._own_tools[install_id] = tools
        return install_unpublished(self.store, self.user.id, install_id, name, package, agent, closure)

    def _amend(self, run: Run, config: RunConfig) -> RunConfig:
        own = () if run.parent else self._own_tools.get(run.install, ())
        return replace(config, tools=list({tool.name: tool for tool in (*config.tools, *own)}.values()))
