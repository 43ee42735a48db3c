import pytest
from fastapi.testclient import TestClient
from genai_prices.data import providers

from infra.prices import SOURCES
from wakeful.console.app import create_console
from wakeful.manifest.models import DEFAULT_MODEL
from wakeful.models.prices import listed_models


@pytest.fixture
def offered(api):
    """With a key for each provider. None of them is called."""
    api.world.environ.update({f"{name.upper()}_API_KEY": "dummy" for name in SOURCES})
    with TestClient(create_console(api.world.platform)) as http:
        menus = http.get("/menus", headers={"Authorization": f"Bearer {api.owner.token}"})
    return set(menus.json()["models"])


def test_the_menu_has_current_models_and_not_their_retired_namesakes(offered):
    current = {DEFAULT_MODEL, "openai:gpt-4o", "openai:gpt-4.1", "anthropic:claude-opus-4-5"}
    current |= {"google:gemini-3.1-pro-preview", "bedrock:global.openai.gpt-5.6-sol"}
    gone = {"openai:gpt-4", "openai:gpt-3.5-turbo", "anthropic:claude-2", "anthropic:claude-opus-4-0"}
    gone |= {"google:gemini-1.5-pro", "bedrock:global.anthropic.claude-sonnet-4-20250514-v1:0"}
    gone |= {"google:claude-opus-5"}
    gone |= {"openai:o1", "openai:o4-mini", "openai:gpt-5", "openai:gpt-5-mini", "openai:gpt-4.1-nano"}
    gone |= {"bedrock:global.anthropic.claude-sonnet-4-6-v1:0", "bedrock:regional.openai.gpt-5.6-sol"}
    assert current <= offered and gone <= listed_models() - offered


def test_the_menu_has_no_model_that_the_price_data_marks_as_deprecated(offered):
    models = {provider.id: provider.models for provider in providers}
    marked = {f"{name}:{m.id}" for name, source in SOURCES.items() for m in models[source] if m.deprecated}
    assert marked and not marked & offered
