from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.webhook import receiving


def receive(platform, request):
    """Takes a webhook's request as the function and `serve` do."""
    settings = platform.config.read(TriggerSettings)
    return receiving.receive(platform.store, lambda: platform.vault, settings, request)
