"""One view of health."""

from fastapi import APIRouter
from pydantic import Field

from wakeful.api.access import Caller, PlatformDep
from wakeful.api.schemas import Items, View
from wakeful.remedies import Remedy
from wakeful.runs.health import ConcernKind, concerns

router = APIRouter(prefix="/v1/status", tags=["status"])


class ConcernView(View):
    kind: ConcernKind
    text: str
    link: str
    page: str = Field(description="`link`, relative to the console.")
    remedy: Remedy | None
    name: str | None = Field(description="Of the trigger, the connection or the channel.")
    install: str | None
    agent: str | None
    run_id: str | None


@router.get("")
def get_status(platform: PlatformDep, user: Caller) -> Items[ConcernView]:
    """All that needs the caller. It is empty when all is well."""
    found = concerns(platform.store, user)
    return Items(items=[ConcernView(**vars(c), link=f"{platform.public_url}/{c.page}") for c in found])
