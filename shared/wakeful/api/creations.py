"""What a user publishes or maintains: its listing, releases, maintainers and observed conversations."""

from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import Field, StrictBool

from wakeful.api import drafts
from wakeful.api.access import Caller, ThePlatform
from wakeful.api.addresses import Kept
from wakeful.api.files import FilePath
from wakeful.api.shapes import Body, Cursor, Instant, Items, Limit, Revision, RevisionQuery, View
from wakeful.manifest.names import Version
from wakeful.manifest.packages.package import Kind
from wakeful.registry import revisions
from wakeful.registry.installing.updates import awaiting_consent
from wakeful.registry.people import removal
from wakeful.registry.people.accounts import user_named
from wakeful.registry.publishing import catalogue, creations, observed, releases
from wakeful.registry.publishing.packages import ReleaseFolder
from wakeful.registry.publishing.summaries import summary_of
from wakeful.runs.platform import Platform
from wakeful.runs.visitor_problems import visitor_problems
from wakeful.store.creations import Creation, Credits, Draft, Keeper, Listing
from wakeful.store.releases import ReleaseMark
from wakeful.store.users import User

router = APIRouter(prefix="/v1/creations", tags=["creations"])
router.include_router(drafts.router)
ONE = "/{publisher}/{slug}"


class CreationView(View):
    id: str
    kind: Kind
    publisher: str | None
    maintainers: list[str]
    listing: Listing
    version: str | None = Field(description="The current release. Null if unpublished or withdrawn.")
    withdrawn: bool = Field(description="It has releases, and none of them is current.")
    highest: str | None = Field(description="The highest release. After a rollback it is not `version`.")
    next_version: str
    summary: str = Field(description="The listing's description as one line of plain text.")
    problem: str | None = Field(description="Why the current release of this agent cannot be installed.")
    visitor_problems: list[str] = Field(description="Why visitors' messages would fail, were they allowed.")
    revision: str = Field(description="Of `listing` and `version`. The draft has a revision of its own.")
    draft_revision: str | None = Field(description="Null for a blank draft.")
    repositories: list[str] = Field(description="Each `repository` that it was pushed from.")
    page: str
    created_at: Instant


class NewCreation(Body):
    id: str = Field(description="@you/slug, or the slug alone.")
    kind: Kind = "agent"


class ListingChange(Body):
    name: str | None = None
    description: str | None = None
    icon: str | None = None
    price: Credits | None = None
    listed: StrictBool | None = None
    visitors: dict[str, Any] | None = Field(None, description="Any of the keys of a listing's `visitors`.")
    revision: Revision = None


class NewRelease(Body):
    note: Annotated[str, Field(max_length=4000)]
    revision: str | None = Field(None, description="Publish only if the draft is still at this revision.")
    version: Version | None = Field(None, description="Written into the draft's terminus.json first.")


class ReleaseView(View):
    version: str
    note: str
    by: str
    created_at: Instant


class WaitingInstall(View):
    id: str
    agent: str
    widenings: list[str]


class Published(ReleaseView):
    id: str
    page: str
    waiting: list[WaitingInstall] = Field(description="The caller's own installs that now wait for consent.")


class ReleaseFiles(View):
    version: str
    files: list[drafts.DraftFile]
    warnings: list[str] = Field(description="About making it the current release.")


class Current(Body):
    version: str
    revision: Revision = None


class ObservedChat(View):
    id: str
    install: str
    title: str
    created_at: Instant


class ObservedTurn(View):
    at: Instant
    text: str
    reply: str | None


@router.get("")
def list_creations(
    platform: ThePlatform, user: Caller, cursor: Cursor = None, limit: Limit = 50
) -> Items[CreationView]:
    page = platform.store.page(Keeper.of(user.id), cursor, limit)
    found = filter(None, (platform.store.get(Creation.at(keeper.address)) for keeper in page.items))
    return Items(items=[_view(platform, creation) for creation in found], next=page.next)


@router.post("", status_code=201)
def create_creation(body: NewCreation, platform: ThePlatform, user: Caller) -> CreationView:
    """Its draft is blank, and reads as the starter files."""
    address = body.id if "/" in body.id else f"@{user.handle}/{body.id}"
    return _view(platform, creations.create(platform.store, user, address, body.kind))


@router.get(ONE)
def get_creation(platform: ThePlatform, creation: Kept) -> CreationView:
    return _view(platform, creation)


@router.patch(ONE)
def change_listing(body: ListingChange, platform: ThePlatform, user: Caller, creation: Kept) -> CreationView:
    changes = body.model_dump(exclude={"revision"}, exclude_none=True)
    changed = creations.edit_listing(platform.store, user, creation.address, changes, body.revision)
    return _view(platform, changed)


@router.delete(ONE, status_code=204)
def withdraw_creation(
    platform: ThePlatform, user: Caller, creation: Kept, revision: RevisionQuery = None
) -> None:
    """Installs keep working. One that was never published is deleted."""
    removal.withdraw(platform.store, user, creation.address, revision)


@router.get(ONE + "/releases")
def list_own_releases(
    platform: ThePlatform, creation: Kept, cursor: Cursor = None, limit: Limit = 50
) -> Items[ReleaseView]:
    return history(platform, creation, cursor, limit)


@router.post(ONE + "/releases", status_code=201)
def publish(body: NewRelease, platform: ThePlatform, user: Caller, creation: Kept) -> Published:
    store, address, revision = platform.store, creation.address, body.revision
    mark = releases.publish(store, platform.known_to(user), user, address, body.note, revision, body.version)
    waiting = [
        WaitingInstall(id=install.id, agent=install.agent, widenings=list(held.widenings))
        for install, held in awaiting_consent(store, user.id, address)
    ]
    page = f"{platform.public_url}/agents/{address[1:]}"
    return Published(**dict(mark), id=address, page=page, waiting=waiting)


@router.get(ONE + "/releases/{version}")
def get_own_release(version: str, platform: ThePlatform, creation: Kept) -> ReleaseFiles:
    release = releases.own_release(platform.store, creation, version)
    warnings = (
        releases.webhook_warnings(platform.store, creation.address, release.agent) if release.agent else []
    )
    return ReleaseFiles(version=release.version, files=drafts.file_list(release.files), warnings=warnings)


@router.get(ONE + "/releases/{version}/files/{path:path}", response_class=Response)
def get_release_file(version: str, path: FilePath, platform: ThePlatform, creation: Kept) -> Response:
    release = releases.own_release(platform.store, creation, version)
    package = ReleaseFolder(platform.store, release).package
    return drafts.file_response(package, path, f"The release {release.version}")


@router.put(ONE + "/current")
def make_current(body: Current, platform: ThePlatform, user: Caller, creation: Kept) -> CreationView:
    changed = releases.make_current(platform.store, user, creation.address, body.version, body.revision)
    return _view(platform, changed)


@router.put(ONE + "/maintainers/{handle}")
def add_maintainer(handle: str, platform: ThePlatform, user: Caller, creation: Kept) -> CreationView:
    other = user_named(platform.store, handle)
    return _view(platform, creations.add_maintainer(platform.store, user, creation.address, other))


@router.delete(ONE + "/maintainers/{handle}", status_code=204)
def remove_maintainer(handle: str, platform: ThePlatform, user: Caller, creation: Kept) -> None:
    creations.remove_maintainer(platform.store, user, creation.address, user_named(platform.store, handle))


@router.get(ONE + "/conversations")
def list_observed_chats(
    platform: ThePlatform, creation: Kept, cursor: Cursor = None, limit: Limit = 50
) -> Items[ObservedChat]:
    """Of an observed agent: the chats begun after their person accepted the notice."""
    page = observed.observed_chats(platform.store, creation, cursor, limit)
    return Items(items=list(map(ObservedChat.model_validate, page.items)), next=page.next)


@router.get(ONE + "/conversations/{install_id}/{conversation_id}")
def list_observed_turns(
    install_id: str,
    conversation_id: str,
    platform: ThePlatform,
    creation: Kept,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Items[ObservedTurn]:
    """Oldest first."""
    page = observed.observed_turns(platform.store, creation, install_id, conversation_id, cursor, limit)
    return Items(items=list(map(ObservedTurn.model_validate, page.items)), next=page.next)


def history(platform: Platform, creation: Creation, cursor: str | None, limit: int) -> Items[ReleaseView]:
    """Newest first."""
    page = platform.store.page(ReleaseMark.of(creation.address), cursor, limit, reverse=True)
    return Items(items=list(map(ReleaseView.model_validate, page.items)), next=page.next)


def _view(platform: Platform, creation: Creation) -> CreationView:
    publisher, *others = (platform.store.get(User.at(i)) for i in creation.keepers)
    draft = platform.store.get(Draft.at(creation.address))
    offered = creation.kind == "agent" and creation.current is not None
    return CreationView(
        id=creation.address,
        kind=creation.kind,
        publisher=publisher.handle if publisher else None,
        maintainers=[other.handle for other in others if other],
        listing=creation.listing,
        version=creation.current,
        withdrawn=creation.withdrawn,
        highest=creation.highest,
        summary=summary_of(creation.listing.description),
        problem=catalogue.install_problem(platform.store, creation.address) if offered else None,
        visitor_problems=visitor_problems(platform, creation) if offered else [],
        next_version=releases.next_version(creation),
        revision=revisions.of_creation(creation),
        draft_revision=draft.revision if draft else None,
        repositories=list(creation.repositories),
        page=drafts.page_of(platform, creation.address),
        created_at=creation.created_at,
    )
