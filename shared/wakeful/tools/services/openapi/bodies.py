"""The body of an operation: JSON, a form, a multipart form with files, text, or one file."""

import json
import mimetypes
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from wakeful.manifest.openapi import resolve
from wakeful.tools.services.composition import Schema, flatten, flatten_object, variants_of
from wakeful.tools.services.openapi.styles import Style, escape

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
_PATH = {"type": "string", "description": "The path of the file to send."}
_PATH_OR_TEXT = {"type": "string", "description": "The path of the file to send, starting with /, or text."}

ReadFile = Callable[[str], bytes]
Part = tuple[str | None, bytes, str | None]  # A file name, the content, and its media type.


@dataclass(frozen=True)
class Body:
    media_type: str
    schema: Any  # The schema of the tool's `body` argument.
    required: bool
    encodings: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The fields of a multipart form that name files, each with whether it may hold text instead.
    files: dict[str, bool] = field(default_factory=dict)

    def encode(self, value: Any, read: ReadFile) -> tuple[str, bytes]:
        """The content type and the content."""
        if is_json(self.media_type):
            return self.media_type, json.dumps(value).encode()
        if self.media_type == FORM:
            pairs = (
                pair for name, item in _fields(value) for pair in self._style(name, item).pairs(item, escape)
            )
            return FORM, "&".join(map("=".join, pairs)).encode()
        if self.media_type == MULTIPART:
            import httpx2

            request = httpx2.Request("POST", "/", files=list(self._parts(value, read)))
            return request.headers.get("content-type", MULTIPART), request.read()
        content = value.encode(errors="replace") if is_text(self.media_type) else read(value)
        return _media_type_of(value) if "*" in self.media_type else self.media_type, content

    def _style(self, name: str, value: Any) -> Style:
        encoding = self.encodings.get(name, {})
        if isinstance(value, dict) and not {"style", "explode"} & encoding.keys():
            encoding = {"content": "json"}  # With no style, an object in a form is JSON.
        return Style.of(name, encoding, "form")

    def _parts(self, value: Any, read: ReadFile) -> Iterator[tuple[str, Part]]:
        for name, item in _fields(value):
            if name in self.files:
                for path in item if isinstance(item, list) else [item]:
                    if self.files[name] and not path.startswith("/"):
                        yield name, (None, path.encode(errors="replace"), None)
                    else:
                        yield name, (posixpath.basename(path), read(path), _media_type_of(path))
                continue
            style = self._style(name, item)
            for key, text in style.pairs(item):
                yield (
                    key,
                    (None, text.encode(errors="replace"), "application/json" if style.as_json else None),
                )


def body_of(document: dict[str, Any], described: Any) -> Body | None:
    request = resolve(document, described)
    offered = {
        kind.partition(";")[0].strip().lower(): m
        for kind, m in resolve(document, request.get("content")).items()
    }
    if not offered:
        return None
    kind = min(offered, key=lambda k: (k != "application/json", not is_json(k), k != FORM, k != MULTIPART))
    media, required = resolve(document, offered[kind]), request.get("required") is True
    schema = flatten(document, media.get("schema"))
    if is_json(kind) or (kind == "*/*" and schema and not any(map(_is_file, variants_of(document, schema)))):
        return Body("application/json" if "*" in kind else kind, schema, required)
    if kind not in (FORM, MULTIPART):
        return Body(kind, {"type": "string", "description": kind} if is_text(kind) else _PATH, required)
    schema, files = flatten_object(document, media.get("schema")), {}
    for name, node in schema["properties"].items() if kind == MULTIPART else ():
        if found := _file_field(document, node):
            schema["properties"][name], files[name] = found
    encodings = {name: resolve(document, e) for name, e in resolve(document, media.get("encoding")).items()}
    return Body(kind, schema, required, encodings, files)


def _file_field(document: Schema, raw: Any) -> tuple[Schema, bool] | None:
    """For a field that takes files: a schema that asks for their paths, and whether text is allowed too."""
    variants = variants_of(document, raw)
    items = [item for each in variants if "items" in each for item in variants_of(document, each["items"])]
    if not any(map(_is_file, variants + items)):
        return None
    takes_text = any(each.get("type") == "string" and not _is_file(each) for each in variants + items)
    path = _PATH_OR_TEXT if takes_text else _PATH
    forms: list[Schema] = [{"type": "array", "items": path}] if items else []
    if any("items" not in each and each.get("type") != "null" for each in variants):
        forms.append(path)
    nullable = any(each.get("type") == "null" or each.get("nullable") is True for each in variants)
    return (forms[0] if len(forms) == 1 else {"anyOf": forms}) | {"nullable": nullable}, takes_text


def _is_file(schema: Schema) -> bool:
    raw_media = "contentMediaType" in schema and "contentEncoding" not in schema
    return raw_media or schema.get("format") == "binary"


def is_json(media_type: str) -> bool:
    return media_type.endswith(("/json", "+json"))


def is_text(media_type: str) -> bool:
    return media_type.startswith("text/") or media_type.endswith(("xml", "yaml", "ndjson", "graphql"))


def _fields(value: Any) -> list[tuple[str, Any]]:
    return [(name, item) for name, item in (value or {}).items() if item is not None]


def _media_type_of(path: str) -> str:
    return mimetypes.guess_type(path)[0] or "application/octet-stream"
