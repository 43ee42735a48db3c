"""Reads an OpenAPI document: its references, its server and its operations."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from wakeful.manifest.reading.problems import KeyPath, Problem, place_of, refuse, shown
from wakeful.manifest.reading.text import decode, parse_json
from wakeful.ports.data import Data

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")

_FREE_FORM = {"example", "examples", "default", "enum", "const"}  # Sample data, where `$ref` means nothing.
_STREAMS = {"text/event-stream", "multipart/x-mixed-replace"}
_NAMED_BY_AUTHOR = {"properties", "responses", "schemas"}  # The keys inside these are names, not keywords.


class Operation(Data):
    id: str  # Its operationId, or else made from the method and the path: `get_pets_petId`.
    method: str  # In lower case, as in the document.
    path: str  # Its key under `paths`.
    answers_json: bool = True  # Or answers nothing. The other operations answer text or a file.


def read_document(data: bytes, name: str) -> dict[str, Any]:
    if name.lower().endswith(".json"):
        document = parse_json(data, name)
    else:
        from wakeful.manifest.reading.yaml_text import parse_yaml

        document = parse_yaml(decode(data, name), name)
    if isinstance(document, dict) and "swagger" in document:
        raise refuse(name, "This is Swagger 2.0. Convert it to OpenAPI 3.0 or 3.1.")
    if not isinstance(document, dict) or not re.match(r"3\.[01]($|\.)", str(document.get("openapi"))):
        raise refuse(name, 'This is not OpenAPI 3.0 or 3.1. It needs a key such as "openapi": "3.1.0".')
    return document


def resolve(document: dict[str, Any], node: Any) -> dict[str, Any]:
    """Follows `$ref` inside the document. Returns {} for a non-object, or a broken or circular reference."""
    seen = set()
    while isinstance(node, dict) and isinstance(reference := node.get("$ref"), str):
        if reference in seen:
            return {}
        seen.add(reference)
        node = target_of(document, reference)
    return node if isinstance(node, dict) else {}


def target_of(document: dict[str, Any], reference: str) -> Any:
    node: Any = document if reference.startswith("#/") else None
    for part in unquote(reference).split("/")[1:]:
        members = {str(index): item for index, item in enumerate(node)} if isinstance(node, list) else node
        node = members.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(members, dict) else None
    return node


def broken_references(document: dict[str, Any], name: str) -> Iterator[Problem]:
    for path, reference in _references(document, ()):
        if not reference.startswith("#"):
            remedy = "Only this document is read, so bundle the other one into it."
            yield Problem(place_of(name, path), f"{shown(reference)} is in another document. {remedy}")
        elif reference.startswith("#/") and target_of(document, reference) is None:
            yield Problem(place_of(name, path), f"{shown(reference)} leads nowhere. Correct it.")


def _references(node: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield from _references(item, (*path, index))
    elif isinstance(node, dict):
        keywords = not path or path[-1] not in _NAMED_BY_AUTHOR
        for key, item in node.items():
            if key == "$ref" and isinstance(item, str):
                yield (*path, key), item
            elif not (keywords and (key in _FREE_FORM or key.startswith("x-"))):
                yield from _references(item, (*path, key))


def server_url(document: dict[str, Any]) -> str | None:
    """The first https server, or else the first with a whole address."""
    urls = [url for url in server_urls(document, document) if "://" in url]
    return min(urls, key=lambda url: not url.startswith("https:"), default=None)


def server_urls(document: dict[str, Any], holder: dict[str, Any]) -> Iterator[str]:
    """The `servers` of the document, a path item or an operation, with the defaults of their variables."""
    for server in holder["servers"] if isinstance(holder.get("servers"), list) else ():
        if isinstance(url := resolve(document, server).get("url"), str):
            for name, variable in resolve(document, resolve(document, server).get("variables")).items():
                url = url[:4000].replace(f"{{{name}}}", str(resolve(document, variable).get("default"))[:200])
            yield url


def operations(
    document: dict[str, Any], name: str, found: list[Problem]
) -> tuple[list[Operation], list[str]]:
    """The operations that can be called, and a warning for each of the others."""
    result: dict[str, Operation] = {}
    warnings = []
    # Those that answer JSON take their ids first, since published agents and policies already name them.
    for path, method, described in sorted(
        _described(document, name, found), key=lambda each: not _answers_json(document, each[2])
    ):
        place, as_json = place_of(name, ("paths", path, method)), _answers_json(document, described)
        if not isinstance(described, dict):
            warnings.append(f"{place}: This operation is left out, since it is not an object.")
            continue
        named = str(described.get("operationId") or "").strip()
        id = named or "_".join([method, *re.findall(r"[A-Za-z0-9]+", path)])
        while not named and id in result:
            id += "_"
        taken = f"Another operation has the id {shown(id)}. Give each its own operationId."
        if not (as_json or answer_types(document, described)):
            warnings.append(f"{place}: {id} is left out, since its answer is a stream that need never end.")
        elif id not in result:
            result[id] = Operation(id=id, method=method, path=path, answers_json=as_json)
        elif as_json:
            found.append(Problem(place, taken))
        else:
            warnings.append(f"{place}: This operation is left out. {taken}")
    return list(result.values()), warnings


def answer_types(document: dict[str, Any], operation: Any) -> list[str]:
    """The media types in which an operation can answer a success, other than streams."""
    return [kind for kind in _success_types(document, operation) if kind not in _STREAMS]


def _described(document: dict[str, Any], name: str, found: list[Problem]) -> Iterator[tuple[str, str, Any]]:
    for path, item in resolve(document, document.get("paths")).items():
        if path.startswith("/"):
            yield from ((path, key, each) for key, each in resolve(document, item).items() if key in METHODS)
        elif not path.startswith("x-"):
            found.append(Problem(place_of(name, ("paths", path)), "A path must start with /. Add it."))


def _success_types(document: dict[str, Any], operation: Any) -> list[str]:
    responses = resolve(document, operation.get("responses") if isinstance(operation, dict) else None)
    successes = [r for status, r in responses.items() if status.startswith("2")] or [responses.get("default")]
    types = (t for r in successes for t in resolve(document, resolve(document, r).get("content")))
    return list(dict.fromkeys(t.partition(";")[0].strip().lower() for t in types))


def _answers_json(document: dict[str, Any], operation: Any) -> bool:
    types = _success_types(document, operation)
    return not types or any(kind == "*/*" or kind.endswith(("/json", "+json")) for kind in types)
