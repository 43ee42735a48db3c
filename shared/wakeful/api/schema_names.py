"""The names of schemas in the OpenAPI document. Generated clients depend on them, so they never change."""

import json
from typing import Any

# Maps the name of a class that has been renamed to the schema name that was published.
PUBLISHED = {
    "EffectRecord": "Made",
    "ConnectionStatus": "wakeful__tools__services__connecting__Standing",
    "RoutineStatus": "wakeful__registry__routines__Standing",
    "Items_ConnectionStatus_": "wakeful__api__shapes__Items_Standing___1",
    "Items_RoutineStatus_": "wakeful__api__shapes__Items_Standing___2",
}
_REFERENCE = "#/components/schemas/"


def with_published_names(document: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(document)
    for name, published in PUBLISHED.items():
        text = text.replace(f'"{_REFERENCE}{name}"', f'"{_REFERENCE}{published}"')
    renamed: dict[str, Any] = json.loads(text)
    schemas = renamed["components"]["schemas"]
    renamed["components"]["schemas"] = {PUBLISHED.get(name, name): each for name, each in schemas.items()}
    return renamed
