"""A model behind an HTTP endpoint: what is known of it, and which protocol it speaks."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from wakeful.models import prices
from wakeful.models.attempt import Attempt
from wakeful.models.endpoints import Endpoint
from wakeful.models.failures import PartRefused
from wakeful.models.protocols import PROTOCOLS
from wakeful.models.reply import Reply
from wakeful.models.settings import ModelSettings, entry_for
from wakeful.ports.model import Completion, ModelError, ModelRequest, Tokens

_VISION_MODELS = re.compile(
    r"claude|gemini|gemma-?[3-9]|gpt-(4o|4\.|4-turbo|[5-9]|chat)|(^|/)o[134](?!-mini|-preview)|o4-mini"
    r"|grok-[4-9]|llama-?4|llava|nova-(2-)?(lite|pro|premier)|pixtral|vision|vl\b"
)


@dataclass(frozen=True)
class HostedModel:
    name: str
    endpoint: Endpoint
    settings: ModelSettings

    @property
    def id(self) -> str:
        return f"{self.endpoint.provider}:{self.name}"

    @cached_property
    def context_tokens(self) -> int:
        listed = prices.listing(self.endpoint.provider, self.name)
        guess = 32_000 if self.endpoint.is_local else 128_000
        return entry_for(self.id, self.settings.model_contexts) or (listed and listed.context) or guess

    @cached_property
    def has_vision(self) -> bool:
        stated = entry_for(self.id, self.settings.model_vision)
        return bool(_VISION_MODELS.search(self.name.lower())) if stated is None else stated

    def cost(self, tokens: Tokens) -> float | None:
        price = entry_for(self.id, self.settings.model_prices)
        if price is None and self.endpoint.is_local:
            price = prices.FREE
        if price is None and (listed := prices.listing(self.endpoint.provider, self.name)):
            price = listed.price(tokens.input)
        return None if price is None else prices.charge(price, tokens)

    def respond(self, request: ModelRequest, on_text: Callable[[str], None]) -> Completion:
        """Retries without images or reasoning that the provider refuses, or every later turn would fail."""
        ask, stall = PROTOCOLS[self.endpoint.entry.protocol or "chat"], self.settings.model_stall_seconds
        send_images = self.has_vision and any(m.role != "assistant" and m.images for m in request.messages)
        left_out = frozenset(() if send_images else ["images"])
        while True:
            reply = Reply(self.id, on_text)
            try:
                ask(Attempt(self.endpoint, self.name, request, stall, left_out), reply)
                return reply.completion(request.messages)
            except PartRefused as refusal:
                if refusal.part in left_out:
                    raise
                left_out |= {refusal.part}
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                if reply.in_callback:
                    raise
                raise ModelError(f"{self.id} answered in a form that its protocol does not have.") from error
