"""The `cursor` and `limit` of a list route, and the page that they select."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends

from wakeful.api.access import PlatformDep
from wakeful.api.schemas import Cursor, Items, Limit
from wakeful.store.reader import Page
from wakeful.store.record import R, Span
from wakeful.store.store import Store

T = TypeVar("T")
V = TypeVar("V")


@dataclass(frozen=True)
class Pager:
    store: Store
    cursor: str | None
    limit: int

    def read(self, span: Span[R], view: Callable[[R], V | None], reverse: bool = False) -> Items[V]:
        return items_of(self.store.page(span, self.cursor, self.limit, reverse), view)


def items_of(page: Page[T], view: Callable[[T], V | None]) -> Items[V]:
    """A record is left out if `view` returns None for it."""
    return Items(items=[shown for shown in map(view, page.items) if shown is not None], next=page.next)


async def _pager(platform: PlatformDep, cursor: Cursor = None, limit: Limit = 50) -> Pager:
    return Pager(platform.store, cursor, limit)


Paging = Annotated[Pager, Depends(_pager)]
