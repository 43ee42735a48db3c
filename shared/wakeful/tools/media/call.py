"""The steps that all media tools share: choose a path, send the paid request, and save the result."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from pydantic import Field

from wakeful.engine.files import absolute
from wakeful.engine.tool import Call, Result
from wakeful.errors import Invalid, Refused
from wakeful.manifest.rules.policy import limits
from wakeful.models.account import ProviderAccount, Upload
from wakeful.net import Net, Response, Unreachable
from wakeful.ports.data import Data
from wakeful.tools.media.catalogue import MediaModel


class OutputArguments(Data):
    path: str | None = Field(None, description="Where to save it. By default a new file in /workspace/media.")


@dataclass
class MediaCall:
    model: MediaModel
    account: ProviderAccount
    net: Net
    call: Call
    usd: float = 0.0  # Spent so far. It counts against the budget even if the call fails.

    def destination(self, path: str | None, about: str, *extensions: str) -> str:
        """Checks the path before paying. Requiring an extension stops the tool from replacing other files."""
        if not path:
            words = "-".join(re.findall(r"[a-z0-9]+", about.lower())[:6])[:60] or self.model.kind
            path = f"media/{words}-{sha256(self.call.id.encode()).hexdigest()[:6]}{extensions[0]}"
        if not path.lower().endswith(extensions):
            raise Invalid(f"path must end in {' or '.join(extensions)}.")
        self.call.files.write(path, b"")  # Raises if the path is not writable.
        self.call.files.drop_changes()
        return absolute(path)

    def buy(
        self, path: str, body: Mapping[str, Any], *, units: float | None, uploads: Sequence[Upload] = ()
    ) -> Response:
        """The price is `model.usd` times `units`. With None, the cost is known only from the response."""
        price = self.model.usd * (1 if units is None else units)
        left = limits(self.call.inheritance()).usd_per_run
        if units is not None and 0 < left < price:
            raise Refused(f"This would cost ${price:.2f}, and the run has ${left:.2f} left. Ask for less.")
        timeout = min(300, self.call.seconds_left)
        try:
            response = self.account.send("POST", path, body, uploads=uploads, timeout=timeout)
        except Unreachable as error:
            self.usd = price if error.sent else 0.0
            raise
        self.usd = price
        return response

    def apply_usage(self, usage: Mapping[str, Any] | None) -> None:
        """Replaces the estimated cost with the cost of the usage that the provider reports."""
        usd = self.usd
        if usage and "seconds" in usage:
            usd = self.model.usd * usage["seconds"]
        elif usage and (rates := self.model.usd_per_million_tokens):
            usd = (usage["input_tokens"] * rates[0] + usage["output_tokens"] * rates[1]) / 1e6
        if 0 <= usd < math.inf:  # Counts that cannot be true leave the estimate in place.
            self.usd = usd

    def save(self, path: str, content: bytes) -> Result:
        if not content:
            raise Invalid(f"{self.model.model} sent an empty file.")
        self.call.files.write(path, content)
        return Result(f"Saved {path} ({len(content):,} bytes).", usd=self.usd)
