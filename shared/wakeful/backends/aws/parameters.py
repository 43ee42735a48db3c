"""A deployment's model keys and other settings, kept as SecureStrings under one SSM path."""

import logging
import threading
from collections.abc import Iterator, Mapping
from typing import cast

from wakeful.backends.aws.clients import Clients, calling, unavailable
from wakeful.errors import Unavailable
from wakeful.ports.clock import Clock

FRESH_SECONDS = 300
_RETRY_SECONDS = 30

log = logging.getLogger(__name__)


class Parameters(Mapping[str, str]):
    """Read on first use and again every few minutes, so that a new key needs no deployment."""

    def __init__(self, clients: Clients, path: str, clock: Clock) -> None:
        self._clients = clients
        self._path = path.rstrip("/")
        self._clock = clock
        self._lock = threading.Lock()
        self._values: dict[str, str] | None = None
        self._stale_at = 0.0

    def __getitem__(self, name: str) -> str:
        return self._current()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._current())

    def __len__(self) -> int:
        return len(self._current())

    def store(self, name: str, value: str) -> None:
        with calling("SSM"):
            self._clients.ssm.put_parameter(
                Name=f"{self._path}/{name}", Value=value, Type="SecureString", Overwrite=True
            )
        self._stale_at = 0

    def _current(self) -> dict[str, str]:
        with self._lock:
            if self._values is None or self._clock.now() >= self._stale_at:
                try:
                    self._values, valid_for = self._read(), FRESH_SECONDS
                except Unavailable:
                    if self._values is None:
                        raise
                    log.warning("SSM did not answer, so the last values stay in use.", exc_info=True)
                    valid_for = _RETRY_SECONDS
                self._stale_at = self._clock.now() + valid_for
            return self._values

    def _read(self) -> dict[str, str]:
        from aws_lambda_powertools.utilities.parameters import GetParameterError, SSMProvider

        with calling("SSM"):
            provider = SSMProvider(boto3_client=self._clients.ssm)
        try:
            # Powertools' own cache is off, since it would not keep the last values while SSM is down.
            return cast("dict[str, str]", provider.get_multiple(self._path, decrypt=True, max_age=0))
        except GetParameterError as error:
            cause = cast("Exception", error.__context__)
            raise unavailable("SSM", cause) from cause
