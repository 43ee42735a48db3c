"""An install: a copy of an agent that one person runs, with its settings and what they consented to."""

from typing import Literal

from wakeful.manifest.rules.policy import Policy
from wakeful.manifest.tools.grants import Grant
from wakeful.ports.data import Data
from wakeful.store.record import Record, Ref

# A `draft` is a maintainer's trial of one. `local` is a folder under `dev`, a routine, or an SDK call.
Source = Literal["published", "draft", "local"]
SharedRole = Literal["viewer", "operator"]
Role = Literal[SharedRole, "installer"]  # Each role may do all that those before it may.


class HeldUpdate(Data):
    """An update that is not applied yet: it needs consent to `widenings`, or it has a `problem`."""

    version: str | None = None
    widenings: tuple[str, ...] = ()
    problem: str | None = None
    needs: tuple[
        str, ...
    ] = ()  # The settings that it adds, and that have no value. `widenings` names them too.


class Install(Record):
    key_format = "install#{id}", "install"
    read_mostly = True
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
    pinned: str | None = None  # Once on this version of its agent, it takes no update, of its tools either.
    observed_after: str | None = None  # Maintainers may read the chats whose ids sort after this.
    sub_agents: tuple[str, ...] = ()  # Former ones too, since each has a workspace to delete later.
    known_withdrawn: tuple[str, ...] = ()  # The withdrawn packages that its installer has been told of.
    name: str | None = None  # Tells it from its user's other installs of the agent.
    settings: dict[str, str] = {}  # Those that the installer gave. The others have their defaults.
    secrets: dict[str, str] = {}  # The secret settings, each sealed by the vault.
    shares: dict[str, SharedRole] = {}  # By the colleague's user id.
    offered_to: str | None = None  # The id of the user who may take it over.

    def role_of(self, user: str) -> Role | None:
        return "installer" if user == self.user else self.shares.get(user)

    @property
    def colleagues(self) -> set[str]:
        """The users who have a `ColleagueMark` for it."""
        return {*self.shares, *filter(None, [self.offered_to])}

    @property
    def title(self) -> str:
        return f"{self.name} ({self.agent})" if self.name else self.agent

    @property
    def packages(self) -> set[str]:
        """The addresses of the published packages that it runs on."""
        if self.source == "local":
            return set()
        used = {str(Grant(id=key).address) for key in self.closure}
        return used | {self.agent} if self.source == "published" else used

    @property
    def wakes(self) -> bool:
        """Whether it has triggers."""
        return not self.visitor and self.source != "draft"

    def vault_contexts(self) -> list[str]:
        return [setting_context(self.user, name) for name in self.secrets]

    def workspace_of(self, sub_agent: str) -> str:
        """The workspace of the agent with this address, when this install hands work to it."""
        return f"{self.id}~{sub_agent}"


class InstallMark(Record):
    """Lists an install for its user, who has at most one of each name, and one of an agent with no name."""

    key_format = "user#{user}", "install#{shelf}#{entry}"

    user: str
    install: str
    agent: str
    source: Source
    name: str | None = None

    @property
    def shelf(self) -> Literal["registry", "local"]:
        return "local" if self.source == "local" else "registry"

    @property
    def entry(self) -> str:
        return self.install if self.source == "local" else self.name or f"{self.agent}#{self.source}"

    @staticmethod
    def for_agent(user: str, agent: str, source: Source) -> Ref["InstallMark"]:
        return InstallMark.at(user, "registry", f"{agent}#{source}")

    @staticmethod
    def named(user: str, name: str) -> Ref["InstallMark"]:
        return InstallMark.at(user, "registry", name)

    @staticmethod
    def marking(install: Install) -> "InstallMark":
        return InstallMark(
            install=install.id, **install.model_dump(include={"user", "agent", "source", "name"})
        )


class ColleagueMark(Record):
    """Lists an install for a user whom it is shared with or offered to."""

    key_format = "user#{user}", "colleague#{install}"

    user: str
    install: str


class Dependent(Record):
    """An install that runs on a release of this address, as its agent or in its closure."""

    key_format = "dependents#{address}", "install#{install}"

    address: str
    install: str


def setting_context(user: str, name: str) -> str:
    return f"setting:{user}:{name}"
