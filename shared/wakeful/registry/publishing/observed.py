"""All that maintainers can read of an observed agent: the messages of chats begun after the notice."""

from itertools import islice

from wakeful.errors import NotFound
from wakeful.store.conversations import Chat, Turn
from wakeful.store.creations import Creation
from wakeful.store.installs import Dependent, Install
from wakeful.store.reader import Page
from wakeful.store.store import Store

INSTALLS_A_PAGE = 200


def observed_chats(store: Store, creation: Creation, cursor: str | None, limit: int) -> Page[Chat]:
    """Install by install, oldest first. A page may be short although more follow."""
    install_id, _, chat_id = (cursor or "").partition(".")
    later = store.page(Dependent.of(creation.address), install_id or None, INSTALLS_A_PAGE)
    places = [(install_id, chat_id)] if chat_id else []
    places += [(dependent.install, "") for dependent in later.items]
    found: list[Chat] = []
    for install_id, after in places:
        if start := _observed_after(store, creation, install_id):
            chats = (c for c in store.all(Chat.of(install_id), max(start, after)) if c.trigger is None)
            found += islice(chats, limit - len(found))
        if len(found) == limit:
            return Page(found, f"{install_id}.{found[-1].id}")
    return Page(found, later.next)


def observed_turns(
    store: Store, creation: Creation, install_id: str, chat_id: str, cursor: str | None, limit: int
) -> Page[Turn]:
    start, chat = _observed_after(store, creation, install_id), store.get(Chat.at(install_id, chat_id))
    # A wake stays private even when its installer carries on with it, since the reply would quote it.
    if start is None or chat is None or chat.id <= start or chat.trigger is not None:
        raise NotFound(f"{creation.address} has no observed conversation {chat_id!r}.")
    return store.page(Turn.of(chat.id), cursor, limit)


def _observed_after(store: Store, creation: Creation, install_id: str) -> str | None:
    install = store.get(Install.at(install_id))
    if install is None or (install.agent, install.source) != (creation.address, "published"):
        return None
    return install.observed_after
