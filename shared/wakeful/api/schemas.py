"""The base models and field types that all routes share."""

from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from wakeful.ports.clock import iso

T = TypeVar("T")

Instant = Annotated[float, PlainSerializer(lambda instant: iso(instant), return_type=str)]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=200)]
_REVISION = "The `revision` that was read. If it has changed since, nothing happens and the answer is 409."
Revision = Annotated[str | None, Field(description=_REVISION)]
RevisionQuery = Annotated[str | None, Query(description=_REVISION)]


class Body(BaseModel):
    """A request's body. A key that is not known is refused, since it is most likely a typo."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class View(BaseModel):
    """A response. It names its fields, so nothing that is stored is shown by accident."""

    model_config = ConfigDict(from_attributes=True)


class Items(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = None
