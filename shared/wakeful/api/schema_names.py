"""The names of schemas in the OpenAPI document. Generated clients use them, so they outlast our classes'."""

from typing import Any

# Today's class name: the name that was published.
PUBLISHED = {
    "wakeful__registry__installing__routines__Standing": "wakeful__registry__routines__Standing",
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
