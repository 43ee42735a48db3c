"""The errors that people see. Each says what is wrong, where, and what to do.

The CLI prints one as a line and exits with 1. The API answers with `status` and an RFC 9457 problem.
Any other exception that reaches a person is a bug.
"""

from wakeful.remedies import Remedy, with_remedy


class WakefulError(Exception):
    """`message` suits every reader. `str(error)` adds the remedy's command, for terminals and tracebacks."""

    status = 500

    def __init__(self, message: str = "", remedy: Remedy | None = None) -> None:
        super().__init__(message)
        self.message, self.remedy = message, remedy

    def __str__(self) -> str:
        return with_remedy(self.message, self.remedy)


class Invalid(WakefulError):
    status = 400


class Unauthenticated(WakefulError):
    status = 401


class Forbidden(WakefulError):
    status = 403


class NotFound(WakefulError):
    status = 404


class Refused(WakefulError):
    """The request is well formed, but the state of things does not allow it."""

    status = 409


class TooLarge(WakefulError):
    status = 413


class TooFrequent(WakefulError):
    status = 429

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unavailable(WakefulError):
    """A passing fault: the same request may work later."""

    status = 503
