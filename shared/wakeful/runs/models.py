"""The model behind an id."""

from wakeful.models import providers
from wakeful.models.settings import ModelSettings
from wakeful.ports.model import Model
from wakeful.runs.platform import Platform
from wakeful.store.users import User


def open_model(platform: Platform, model_id: str, user: User) -> Model:
    # A script is a file on the machine, so only the machine's owner may name one.
    scripts = platform.scripts if user.owner else None
    return platform.models.get(model_id) or providers.open_model(
        model_id, platform.config.read(ModelSettings), platform.config.environ, scripts=scripts
    )


def missing_key(platform: Platform, model_id: str) -> str | None:
    """The variable that must be set before the model can be used."""
    if model_id in platform.models:
        return None
    return providers.missing_key(model_id, platform.config.read(ModelSettings), platform.config.environ)
