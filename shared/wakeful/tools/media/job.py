"""What every kind of media call does alike: pay, and save what was paid for."""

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
from wakeful.models.account import Account, Upload
from wakeful.net import Net, Response, Unreachable
from wakeful.ports.data import Data
from wakeful.tools.media.catalogue import MediaModel


class Saved(Data):
    path: str | None = Field(None, description="Where to save it. By default a new file in /workspace/media.")


@dataclass
class Job:
    model: MediaModel
    account: Account
    net: Net
    call: Call
    usd: float = 0.0  # What has been spent. It is counted however the call ends.

    def destination(self, path: str | None, about: str, *endings: str) -> str:
        """Checked before anything is paid for. The ending keeps a media tool from replacing other files."""
        if not path:
            words = "-".join(re.findall(r"[a-z0-9]+", about.lower())[:6])[:60] or self.model.kind
            path = f"media/{words}-{sha256(self.call.id.encode()).hexdigest()[:6]}{endings[0]}"
        if not path.lower().endswith(endings):
            raise Invalid(f"path must end in {' or '.join(endings)}.")
        self.call.files.write(path, b"")
        self.call.files.drop_changes()
        return absolute(path)

    def buy(
        self, path: str, body: Mapping[str, Any], *, units: float | None, uploads: Sequence[Upload] = ()
    ) -> Response:
        """`units` is what `model.usd` is multiplied by, or None for one whose real cost is not known yet."""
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

    def settle(self, usage: Mapping[str, Any] | None) -> None:
        """Replaces the estimate with what the provider says that it counted."""
        if usage and "seconds" in usage:
            self.usd = self.model.usd * usage["seconds"]
        elif usage and (rates := self.model.usd_per_million_tokens):
            self.usd = (usage["input_tokens"] * rates[0] + usage["output_tokens"] * rates[1]) / 1e6

    def save(self, path: str, content: bytes) -> Result:
        if not content:
            raise Invalid(f"{self.model.model} sent an empty file.")
        self.call.files.write(path, content)
        return Result(f"Saved {path} ({len(content):,} bytes).", usd=self.usd)
