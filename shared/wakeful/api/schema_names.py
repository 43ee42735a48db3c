"""The names of schemas in the OpenAPI document. Generated clients use them, so they outlast our classes'."""

from typing import Any

# Today's class name: the name that was published.
PUBLISHED = {
    "EffectRecord": "Made",
    "ConnectionStatus": "wakeful__tools__services__connecting__Standing",
    "RoutineStatus": "wakeful__registry__routines__Standing",
    "Items_ConnectionStatus_": "wakeful__api__shapes__Items_Standing___1",
    "Items_RoutineStatus_": "wakeful__api__shapes__Items_Standing___2",
}
_REFERENCE = "#/components/schemas/"


def with_published_names(document: dict[str, Any]) -> dict[str, Any]:
    def rename(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: rename(value) for key, value in node.items()}
        if isinstance(node, list):
            return list(map(rename, node))
        if isinstance(node, str) and node.startswith(_REFERENCE):
            return _REFERENCE + PUBLISHED.get(name := node.removeprefix(_REFERENCE), name)
        return node

    renamed: dict[str, Any] = rename(document)
    schemas = renamed["components"]["schemas"]
    renamed["components"]["schemas"] = {PUBLISHED.get(name, name): each for name, each in schemas.items()}
    return renamed
