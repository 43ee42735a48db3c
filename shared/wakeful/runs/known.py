"""What the operator has added to the rules for an agent's folder: hosts, providers and media models."""

from functools import partial

from wakeful.manifest.known import Known
from wakeful.models.endpoints import named_providers
from wakeful.models.prices import is_known
from wakeful.models.settings import ModelSettings
from wakeful.net import NetSettings
from wakeful.ports.settings import Settings
from wakeful.tools.media.catalogue import MediaSettings


def known_from(config: Settings) -> Known:
    return Known(
        allow_hosts=config.read(NetSettings).allow_hosts,
        providers=named_providers(config.environ),
        knows_model=partial(is_known, settings=config.read(ModelSettings)),
        media_models=config.read(MediaSettings).functions(),
    )
