"""Which conversation a thread carries on. A thread that is quiet for the retention period starts anew."""

from collections.abc import Iterable

from wakeful.store.bots import Bot, BotThread, ChatAddress, ThreadKey
from wakeful.store.conversations import Conversation
from wakeful.store.reader import Reader
from wakeful.store.transaction import Transaction

MAX_KEYS = 10  # A long thread of mail names every earlier message.


def find_thread(store: Reader, bot: Bot, keys: Iterable[str]) -> BotThread | None:
    """None also if its conversation has been deleted."""
    for key in keys:
        found = store.get(ThreadKey.at(bot.id, ThreadKey.digest_of(key)))
        if found and store.get(Conversation.at(bot.install, found.conversation_id)):
            return store.get(BotThread.at(bot.id, found.conversation_id))
    return None


def load_thread(tx: Transaction, bot: Bot, conversation_id: str, address: ChatAddress) -> BotThread:
    """The conversation's thread, or else a new one at `address`."""
    new = BotThread(bot=bot.id, conversation_id=conversation_id, address=address, questions=())
    return tx.get(new.ref) or new


def save_thread(tx: Transaction, thread: BotThread, keys: Iterable[str]) -> None:
    expires_at = tx.now + tx.store.retention
    tx.put(thread.but(expires_at=expires_at))
    for digest in map(ThreadKey.digest_of, list(keys)[-MAX_KEYS:]):
        tx.put(
            ThreadKey(
                bot=thread.bot, digest=digest, conversation_id=thread.conversation_id, expires_at=expires_at
            )
        )
