"""The model behind an id."""

from wakeful.errors import Invalid
from wakeful.models import providers
from wakeful.models.endpoints import is_shared
from wakeful.models.settings import ModelSettings
from wakeful.ports.model import Model
from wakeful.runs.platform import Platform
from wakeful.store.users import User


def open_model(platform: Platform, model_id: str, user: User) -> Model:
    """Every run gets its model here, whoever chose it and by whichever route."""
    if model := platform.models.get(model_id):
        return model
    settings, provider = platform.config.read(ModelSettings), model_id.partition(":")[0]
    if not (user.owner or provider == "script" or is_shared(provider, settings)):
        raise Invalid(
            f'"{provider}" is not a model provider that you can use. Choose another model, '
            "or ask the operator to list it in WAKEFUL_MODEL_PROVIDERS."
        )
    # A script is a file on the machine, so only the machine's owner may name one.
    scripts = platform.scripts if user.owner else None
    return providers.open_model(model_id, settings, platform.config.environ, scripts=scripts)


def missing_key(platform: Platform, model_id: str) -> str | None:
    """The variable that must be set before the model can be used."""
    if model_id in platform.models:
        return None
    return providers.missing_key(model_id, platform.config.read(ModelSettings), platform.config.environ)
