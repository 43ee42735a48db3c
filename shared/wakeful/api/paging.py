"""The `cursor` and `limit` of a list route, and the page that they select."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar

from fastapi import Depends

from wakeful.api.access import PlatformDep
from wakeful.api.schemas import Cursor, Items, Limit
from wakeful.registry.people.permits import Permit
from wakeful.store.reader import Page, merged
from wakeful.store.record import R, Span
from wakeful.store.runs import Approval, OpenQuestion, as_asked
from wakeful.store.store import Store

T = TypeVar("T")
V = TypeVar("V")
Waiting = Approval | OpenQuestion
MAX_PAGE_BYTES = 3_000_000  # Lambda's 6 MB must hold it as a JSON string, where each quote takes two bytes.


@dataclass(frozen=True)
class Pager:
    store: Store
    cursor: str | None
    limit: int

    def read(self, span: Span[R], view: Callable[[R], V | None], reverse: bool = False) -> Items[V]:
        return self._fitted(lambda limit: self.store.page(span, self.cursor, limit, reverse), view)

    def merge(
        self,
        spans: Iterable[Span[R]],
        view: Callable[[R], V | None],
        order: Callable[[list[R]], list[R]] = list,
    ) -> Items[V]:
        """Reads several lists as one. No two of their records may have the same sort key."""
        lists = list(dict.fromkeys(spans))

        def page_of(limit: int) -> Page[R]:
            pages = [self.store.page(span, self.cursor, limit) for span in lists]
            page = merged(pages, lambda r: r.ref.sk.removeprefix(lists[0].prefix), limit)
            return replace(page, items=order(page.items))

        return self._fitted(page_of, view)

    def _fitted(self, page_of: Callable[[int], Page[R]], view: Callable[[R], V | None]) -> Items[V]:
        """A page of long texts has fewer items than `limit`."""
        page = page_of(self.limit)
        items = items_of(page, view)
        if len(page.items) > 1 and len(items.model_dump_json().encode()) > MAX_PAGE_BYTES:
            return replace(self, limit=len(page.items) // 2)._fitted(page_of, view)
        return items


def items_of(page: Page[T], view: Callable[[T], V | None]) -> Items[V]:
    """A record is left out if `view` returns None for it."""
    return Items(items=[shown for shown in map(view, page.items) if shown is not None], next=page.next)


async def _pager(platform: PlatformDep, cursor: Cursor = None, limit: Limit = 50) -> Pager:
    return Pager(platform.store, cursor, limit)


Paging = Annotated[Pager, Depends(_pager)]


def waiting_on_caller(
    permit: Permit, paging: Pager, kind: type[Waiting], view: Callable[[Waiting], V]
) -> Items[V]:
    """The open approvals or questions that the caller may see. Each is in its installer's list."""
    shared = {install.id: install.user for install in permit.shared_installs()}
    now = paging.store.clock.now()

    def visible(record: Waiting) -> V | None:
        own = record.user == permit.user.id and permit.covers(record.install)
        return view(record) if (own or record.install in shared) and record.lapses_at > now else None

    lists: list[Span[Any]] = [kind.of(user) for user in (permit.user.id, *shared.values())]
    return paging.merge(lists, visible, as_asked)
