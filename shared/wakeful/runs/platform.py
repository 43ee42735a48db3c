"""The platform: every port, each built on first use. Use cases are given the parts that they need."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from wakeful.ports.clock import Clock
from wakeful.store.store import Store
from wakeful.wiring.settings import Config, PlatformSettings, known

if TYPE_CHECKING:
    from wakeful.engine.config import RunConfig
    from wakeful.manifest.known import Known
    from wakeful.net import Net
    from wakeful.ports.mail import Mail
    from wakeful.ports.model import Model
    from wakeful.ports.sandbox import Sandbox
    from wakeful.ports.vault import Vault
    from wakeful.store.runs import Run


@dataclass
class Platform:
    config: Config
    store: Store
    make_vault: "Callable[[], Vault]"
    make_mail: "Callable[[], Mail | None]"  # None when no sender is set up.
    make_sandbox: "Callable[[], Sandbox]"
    own_url: str = "http://127.0.0.1"  # Where it listens, for when WAKEFUL_PUBLIC_URL is not set.
    deployed: bool = False  # Behind API Gateway, which cannot stream.
    # The rest is for a process on a person's own machine.
    scripts: Path | None = None  # Where `script:FILE` is looked for. None turns the scripted model off.
    models: "dict[str, Model]" = field(default_factory=dict)  # Ready-made, by id.
    amend: "Callable[[Run, RunConfig], RunConfig]" = field(default=lambda _, config: config)
    progress: Callable[[str], None] = field(default=lambda _: None)  # Told of slow preparations.

    @property
    def clock(self) -> Clock:
        return self.store.clock

    @property
    def settings(self) -> PlatformSettings:
        return self.config.read(PlatformSettings)

    @property
    def public_url(self) -> str:
        return (self.settings.public_url or self.own_url).rstrip("/")

    @cached_property
    def vault(self) -> "Vault":
        return self.make_vault()

    @cached_property
    def mail(self) -> "Mail | None":
        return self.make_mail()

    @cached_property
    def sandbox(self) -> "Sandbox":
        return self.make_sandbox()

    @cached_property
    def net(self) -> "Net":
        from wakeful.net import Net, NetSettings

        return Net(self.config.read(NetSettings).allow_hosts)

    @property
    def known(self) -> "Known":
        return known(self.config)
