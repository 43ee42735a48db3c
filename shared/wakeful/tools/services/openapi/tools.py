"""Reads each operation into a function with a schema, and turns a call of that function into a request."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import quote, urljoin

from wakeful.engine.files import MAX_FILE_BYTES
from wakeful.engine.schemas import conform
from wakeful.engine.summaries import listed
from wakeful.engine.tool import Arguments, Call, Effect, Tool
from wakeful.errors import Invalid
from wakeful.manifest.openapi import Operation, answer_types, resolve, server_url, server_urls
from wakeful.manifest.service import Service
from wakeful.net.guard import parse
from wakeful.tools.services.api import MAX_ANSWER_BYTES, SAFE_METHODS, Access, Api, clip, segment
from wakeful.tools.services.openapi.answers import answer_of
from wakeful.tools.services.openapi.bodies import Body, body_of
from wakeful.tools.services.openapi.styles import Style, escape
from wakeful.tools.services.schema import Schemas

MAX_DESCRIPTION = 1000
_DEFAULT_STYLES = {"path": "simple", "query": "form", "header": "simple", "cookie": "form"}
_RESERVED_HEADERS = {"accept", "content-type", "authorization", "host", "cookie", "content-length"}
_MEDIA_TYPE = re.compile(r"[\w.+*-]+/[\w.+*-]+", re.ASCII)
_VARIABLE = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True)
class Parameter:
    argument: str
    place: str
    style: Style


@dataclass(frozen=True)
class Function:
    """A parsed operation. It depends only on the release, so it can be cached."""

    id: str
    description: str
    method: str
    base_url: str
    path: str
    parameters: tuple[Parameter, ...]
    body: Body | None
    schema: dict[str, Any]
    accept: str | None  # The media types to ask for. None for an operation that answers JSON.


def read_functions(document: dict[str, Any], service: Service) -> tuple[Function, ...]:
    schemas = Schemas(document)
    return tuple(_read(document, schemas, each, service) for each in service.operations)


def openapi_tool(function: Function, access: Access) -> Tool:
    """The tool's name is the operation's id. The caller turns that into a valid function name."""

    def validate(arguments: Arguments) -> Arguments:
        needed = function.schema.get("required", ())
        # Many models send null for what they mean to leave out.
        arguments = {name: value for name, value in arguments.items() if value is not None or name in needed}
        conform(arguments, function.schema)
        _path(function, arguments)
        return arguments

    return Tool(
        function.id,
        function.description,
        function.schema,
        partial(_call, function, access),
        Effect.NONE if function.method in SAFE_METHODS else Effect.OUTSIDE,
        validate,
        summary=lambda arguments, _: (
            f"{function.method} {_path(function, arguments)} at {access.provider.title}{listed(arguments)}"
        ),
        main_argument=next(iter(function.schema["properties"]), None),
    )


def _read(document: dict[str, Any], schemas: Schemas, operation: Operation, service: Service) -> Function:
    auth = service.manifest.auth
    item = resolve(document, resolve(document, document["paths"])[operation.path])
    described = item[operation.method]
    path = operation.path.partition("#")[0]  # A fragment only tells apart two operations at one path.
    body = None if operation.method in ("get", "head") else body_of(document, described.get("requestBody"))
    parameters, properties, required = [], dict[str, Any](), []
    for (place, name), about in _parameters(document, path, item, described):
        auth_parameter = {"header": (auth.header or "").lower(), "query": auth.query}.get(place)
        if auth_parameter == (name.lower() if place == "header" else name):
            continue
        argument = re.sub(r"[^A-Za-z0-9_.-]+", "_", name)[:50].strip("_") or place
        while argument in properties or (body and argument == "body"):
            argument += f"_{place}"
        media = next(iter(resolve(document, about.get("content")).values()), about)
        described_as = {"description": about["description"]} if about.get("description") else {}
        properties[argument] = {"allOf": [resolve(document, media).get("schema")], **described_as}
        parameters.append(Parameter(argument, place, Style.of(name, about, _DEFAULT_STYLES[place])))
        if place == "path" or about.get("required") is True:
            required.append(argument)
    if body:
        properties["body"] = body.schema
        required += ["body"] * body.required
    method = operation.method.upper()
    words = dict.fromkeys(str(described.get(key) or "").strip() for key in ("summary", "description"))
    lines = ["Deprecated." * (described.get("deprecated") is True), *words]
    description = f"{clip(' '.join(filter(None, lines)), MAX_DESCRIPTION)} ({method} {path})".strip()
    schema = schemas.arguments(properties, required)
    base_url = _base_url(document, described if described.get("servers") else item, service.base_url)
    kinds = filter(_MEDIA_TYPE.fullmatch, answer_types(document, described))
    accept = None if operation.answers_json else ", ".join(kinds) or "*/*"
    return Function(
        operation.id, description, method, base_url, path, tuple(parameters), body, schema, accept
    )


def _base_url(document: dict[str, Any], holder: dict[str, Any], default: str) -> str:
    """An operation's or a path's own server, if it is on the origin that the installer consented to."""
    for given in server_urls(document, holder):
        if given.rstrip("/") == (server_url(document) or "").rstrip("/"):
            break  # It only repeats the document's server, which the manifest's `base_url` may replace.
        with suppress(Invalid, ValueError):
            target = parse(urljoin(default + "/", given.strip()))
            if target.origin == parse(default).origin and not set(given) & set("?#{"):
                return target.url.rstrip("/")
    return default


def _parameters(
    document: dict[str, Any], path: str, *holders: dict[str, Any]
) -> Iterator[tuple[tuple[str, str], dict[str, Any]]]:
    """Path variables come first, even undeclared ones. An operation's parameters override its path item's."""
    variables = _VARIABLE.findall(path)
    found: dict[tuple[str, str], dict[str, Any]] = {("path", name): {} for name in variables}
    for holder in holders:
        for node in holder["parameters"] if isinstance(holder.get("parameters"), list) else ():
            about = resolve(document, node)
            found[str(about.get("in")), str(about.get("name"))] = about
    for (place, name), about in found.items():
        unused = (place == "path" and name not in variables) or (
            place == "header" and name.lower() in _RESERVED_HEADERS
        )
        if place in _DEFAULT_STYLES and not unused:
            yield (place, name), about


def _path(function: Function, arguments: Arguments) -> str:
    """The path with its variables filled in. Some documents put a fixed query in the path, which stays."""
    values = {
        p.style.name: p.style.joined(arguments[p.argument], segment)
        for p in function.parameters
        if p.place == "path"
    }
    pieces = _VARIABLE.split(function.path)
    path = "".join(values[p] if i % 2 else quote(p, safe="/%?&=:@!$'()*+,;") for i, p in enumerate(pieces))
    if "" in values.values() or {".", ".."} & set(path.partition("?")[0].split("/")):
        raise Invalid("A part of the path is empty, or would leave its place.")
    return path


def _call(function: Function, access: Access, arguments: Arguments, call: Call) -> str:
    path, _, fixed = _path(function, arguments).partition("?")
    query, cookies, headers, content = [fixed] if fixed else [], list[str](), {}, None
    for parameter in (p for p in function.parameters if p.argument in arguments):
        value, style = arguments[parameter.argument], parameter.style
        if parameter.place == "header":
            headers[style.name.lower()] = style.joined(value)
        elif parameter.place == "cookie":
            cookies += map("=".join, style.pairs(value, escape))
        elif parameter.place == "query":
            # The model chooses an object's keys, and none may replace the credential's parameter.
            query += [f"{k}={v}" for k, v in style.pairs(value, escape) if k != access.provider.auth.query]
    if function.accept:
        headers["accept"] = function.accept
    if cookies:
        headers["cookie"] = "; ".join(cookies)
    if function.body and "body" in arguments:
        headers["content-type"], content = function.body.encode(arguments["body"], call.files.read)

    access = replace(access, provider=replace(access.provider, api_url=function.base_url))
    api = Api(access, call, writes=function.method not in SAFE_METHODS)
    most = MAX_FILE_BYTES if function.accept else MAX_ANSWER_BYTES
    response = api.send(function.method, path, "&".join(query), headers, content, most)
    text = answer_of(api, response, expects_json=function.accept is None)
    # Some APIs say only in a header where the next page or the created resource is.
    more = [f"{name}: {response.headers[name]}" for name in ("Link", "Location") if name in response.headers]
    return api.scrub("\n".join([text, *more]))
