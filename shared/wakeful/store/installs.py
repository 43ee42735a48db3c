"""An install: one person's copy of an agent, with what they consented to."""

from typing import Literal

from wakeful.manifest.rules.policy import Policy
from wakeful.ports.data import Data
from wakeful.store.record import Record, Ref, Span

# A `draft` is a maintainer's trial of one. `local` is a folder under `dev`, a routine, or an SDK call.
Source = Literal["published", "draft", "local"]


class HeldUpdate(Data):
    """An update that is not applied yet: it needs consent to `widenings`, or it has a `problem`."""

    version: str | None = None
    widenings: tuple[str, ...] = ()
    problem: str | None = None


class Install(Record):
    id: str
    user: str
    agent: str
    release: str
    created_at: float
    # The release behind each published tool, also those of sub-agents, by `Grant.id`.
    closure: dict[str, str] = {}
    policy: Policy | None = None
    model: str | None = None
    source: Source = "local"
    visitor: bool = False  # It has no triggers and no connections, and its publisher pays.
    held: HeldUpdate | None = None
    observed_after: str | None = None  # Maintainers may read the chats whose ids sort after this.
    sub_agents: tuple[str, ...] = ()  # Former ones too, since each has a workspace to delete later.

    @staticmethod
    def at(install_id: str) -> Ref["Install"]:
        return Ref(Install, f"install#{install_id}", "install")

    @property
    def ref(self) -> Ref["Install"]:
        return self.at(self.id)

    @property
    def wakes(self) -> bool:
        """Whether it has triggers."""
        return not self.visitor and self.source != "draft"

    def workspace_of(self, sub_agent: str) -> str:
        """The workspace of the agent with this address, when this install hands work to it."""
        return f"{self.id}~{sub_agent}"


class InstallMark(Record):
    """Lists an install for its user, who has at most one of an agent and one of its draft."""

    user: str
    install: str
    agent: str
    source: Source

    @staticmethod
    def of(user: str, shelf: Literal["registry", "local"] | None = None) -> Span["InstallMark"]:
        return Span(InstallMark, f"user#{user}", f"install#{shelf}#" if shelf else "install#")

    @staticmethod
    def at(user: str, agent: str, source: Source) -> Ref["InstallMark"]:
        return InstallMark.of(user, "registry").at(f"{agent}#{source}")

    @staticmethod
    def marking(install: Install) -> "InstallMark":
        return InstallMark(user=install.user, install=install.id, agent=install.agent, source=install.source)

    @property
    def ref(self) -> Ref["InstallMark"]:
        if self.source == "local":
            return self.of(self.user, "local").at(self.install)
        return self.at(self.user, self.agent, self.source)


class Dependent(Record):
    """An install that runs on a release of this address, as its agent or in its closure."""

    address: str
    install: str

    @staticmethod
    def of(address: str) -> Span["Dependent"]:
        return Span(Dependent, f"dependents#{address}", "install#")

    @property
    def ref(self) -> Ref["Dependent"]:
        return self.of(self.address).at(self.install)
