"""What a check is."""

from collections.abc import Callable

from wakeful.errors import WakefulError

# A check returns what it found. If something is broken, it raises an error that says what to do.
Check = Callable[[], str]


class Advice(WakefulError):
    """Raised by a check that found something to improve, and nothing broken."""
