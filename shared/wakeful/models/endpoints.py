"""Where each provider is, and which variables say so."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from wakeful.errors import Invalid
from wakeful.manifest.providers import MODEL_PROVIDERS, PROVIDERS, Provider
from wakeful.models.settings import ModelSettings

_ADDED = Provider("", "chat")  # Any provider that is not built in.


@dataclass(frozen=True)
class Endpoint:
    provider: str
    base_url: str
    key: str = field(repr=False)
    entry: Provider = field(compare=False)

    @property
    def lacks_key(self) -> bool:
        return not self.key and self.provider in PROVIDERS and self.provider != "ollama"

    @property
    def is_loopback(self) -> bool:
        return urlsplit(self.base_url).hostname in ("localhost", "127.0.0.1", "::1")

    @property
    def is_local(self) -> bool:
        """A hosted provider on loopback is not local: that is a proxy, and the provider still charges."""
        return self.provider == "ollama" or (self.provider not in PROVIDERS and self.is_loopback)

    def redact(self, text: str) -> str:
        """Errors quote a wrong key, whole or masked. A very short key is only a placeholder, and stays."""
        text = text.replace(self.key, "[key]") if len(self.key) > 5 else text
        return re.sub(r"\bsk-[\w*.-]{6,}", "[key]", text)


def variable(provider: str, suffix: str) -> str:
    return f"{provider.upper().replace('-', '_')}_{suffix}"


def named_providers(environ: Mapping[str, str]) -> tuple[str, ...]:
    """The compatible endpoints that the operator has added with a `NAME_BASE_URL`."""
    set_names = (name for name, url in environ.items() if name.endswith("_BASE_URL") and url.strip())
    names = {name.removesuffix("_BASE_URL").lower().replace("_", "-") for name in set_names}
    return tuple(sorted(names - {*PROVIDERS, "searxng"}))


def is_shared(provider: str, settings: ModelSettings) -> bool:
    """Whether every user may use it. A `NAME_BASE_URL` alone is not enough: it may be another program's."""
    listed = {variable(name, "BASE_URL") for name in settings.model_providers}
    return provider in MODEL_PROVIDERS or variable(provider, "BASE_URL") in listed


def find_endpoint(provider: str, environ: Mapping[str, str]) -> Endpoint:
    url_name, key_name = variable(provider, "BASE_URL"), variable(provider, "API_KEY")
    entry = PROVIDERS.get(provider, _ADDED)
    region = environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    url = environ.get(url_name, "").strip() or entry.url.format(region=region)
    if not url:
        raise Invalid(
            f'"{provider}" is not a model provider. Use one of {", ".join(MODEL_PROVIDERS)}, '
            f"or set {url_name} to an endpoint that speaks Chat Completions."
        )
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise Invalid(f"{url_name} is not a URL. Write it like https://example.com/v1.") from None
    key = (environ.get(key_name) or environ.get(entry.key_alias, "")).strip()
    if not (key.isascii() and key.isprintable()):
        raise Invalid(f"{key_name} holds characters that no key has. Copy the key again.")
    return Endpoint(provider, url.rstrip("/"), key, entry)
