"""A creation: an agent, a service or a skill at its address, with its draft and its listing."""

from typing import Annotated

from pydantic import Field, StrictBool, StringConstraints

from wakeful.manifest.packages.package import Kind
from wakeful.ports.data import Strict
from wakeful.ports.folder import FileInfo
from wakeful.store.record import Record

Credits = Annotated[int, Field(strict=True, ge=0, le=10**9)]
_Count = Annotated[int, Field(strict=True, ge=1, le=10**6)]


class Visitors(Strict):
    """What people without an account may use, at the publisher's cost."""

    allowed: StrictBool = False
    credits_per_month: _Count = Field(500, description="For all visitors together.")
    credits_per_message: _Count = 25
    messages_per_hour: _Count = Field(20, description="For each visitor.")
    visits_per_hour: _Count = Field(60, description="New visitors.")


class Listing(Strict):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]
    description: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""
    icon: Annotated[str, StringConstraints(strip_whitespace=True, max_length=16)] = Field(
        "", description="An emoji, or a few letters."
    )
    price: Credits = Field(0, description="In credits, paid once by each installer.")
    listed: StrictBool = Field(True, description="Unlisted, it can still be installed by its address.")
    visitors: Visitors = Visitors()


class Creation(Record):
    """Never deleted once it has a release, so that nobody else can take its address and send updates."""

    key_format = "creation#{address}", "creation"

    address: str
    kind: Kind
    publisher: str  # A user's id, as `maintainers` are.
    maintainers: tuple[str, ...] = ()
    listing: Listing
    created_at: float
    current: str | None = None  # The version that installs get. None if unpublished or withdrawn.
    highest: str | None = None
    releases: int = 0
    repositories: tuple[str, ...] = ()  # Digests that stand for the Git repositories that it was pushed from.

    @property
    def withdrawn(self) -> bool:
        return self.releases > 0 and self.current is None

    @property
    def keepers(self) -> tuple[str, ...]:
        return self.publisher, *self.maintainers

    def is_maintained_by(self, user: str) -> bool:
        return user == self.publisher or user in self.maintainers


class Draft(Record):
    """The files that the next release will have. A new creation has no draft yet."""

    key_format = "creation#{address}", "draft"

    address: str
    revision: str  # The package's digest.
    files: dict[str, FileInfo]
    blob: str
    by: str  # The handle of whoever saved it last.
    updated_at: float
    edited: bool | None = None  # Since the last push. None if Wakeful 0.1 saved it, which did not note that.


class Keeper(Record):
    """Lists a creation for its publisher and for each maintainer."""

    key_format = "user#{user}", "keeps#{address}"

    user: str
    address: str


class CatalogueEntry(Record):
    """A creation that is listed and has a current release."""

    key_format = "catalogue", "entry#{address}"

    address: str
    kind: Kind
    version: str
    listing: Listing
