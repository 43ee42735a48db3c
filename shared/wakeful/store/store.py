"""The store, and the one way to write to it."""

from collections.abc import Callable

from wakeful.errors import Unavailable
from wakeful.store.reader import Reader, T
from wakeful.store.transaction import Raced, Transaction

ATTEMPTS = 40
DAY = 24 * 3600


class Store(Reader):
    def transact(self, change: Callable[[Transaction], T]) -> T:
        """Runs `change` and commits it, again from the start if what it read has changed meanwhile.

        So `change` must have no effect but through its transaction. Make new ids before it, not inside.
        """
        for attempt in range(ATTEMPTS):
            transaction = Transaction(self)
            try:
                result = change(transaction)
                transaction.commit()
            except Raced:
                self.back_off(attempt)
            else:
                return result
        raise Unavailable("The store is too busy. Try again in a moment.")
