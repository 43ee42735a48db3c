"""Reports an unexpected exception in a call to a service as Wakeful's own, and logs it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from wakeful.errors import Unavailable

logger = logging.getLogger(__name__)


@contextmanager
def calling(service: str) -> Iterator[None]:
    """An odd answer and a bug in Wakeful raise the same exceptions. Only the traceback tells them apart."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        logger.exception("A call to a service broke.", extra={"service_name": service})
        raise Unavailable(
            f"Wakeful broke with {type(error).__name__} while calling {service}, perhaps on an answer "
            "in a form that Wakeful does not expect. The operator's log has the details."
        ) from None
