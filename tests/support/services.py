"""Connecting accounts, publishing packages and making one call, in a `World`."""

import json
from dataclasses import dataclass

import httpx2
from fastapi.testclient import TestClient

from tests.support.model_server import Reply
from wakeful.api.app import create_app
from wakeful.manifest.agent import Manifest
from wakeful.manifest.packages.package import Package
from wakeful.registry.installing.closure import resolve
from wakeful.registry.people.tokens import issue
from wakeful.registry.publishing import drafts, releases
from wakeful.registry.publishing.catalogue import finder
from wakeful.runs.connections import keyring_of, provider_named
from wakeful.tools.services.connections.connecting import connect_token


def connect(world, name, token, grants=None):
    """Pastes a token. A built-in connector's stand-in must be in `world.environ` first."""
    platform, user = world.platform, world.user.id
    provider = provider_named(platform, user, name)
    return connect_token(keyring_of(platform, user), platform.net, user, provider, token, grants)


def connected(world, stand_in):
    world.environ.update(stand_in.environ)
    connect(world, stand_in.name, stand_in.token)
    stand_in.requests.clear()
    return stand_in


def api_of(world, user=None):
    token = issue(world.store, user or world.user, "tests").secret
    return TestClient(create_app(world.platform), headers={"Authorization": f"Bearer {token}"})


def consent(api, name, **more):
    """Follows OAuth as far as the way back, and gives the `state` and the `code`."""
    begun = api.post("/v1/oauth", json={"connector": name, **more})
    assert begun.status_code == 200, begun.text
    return dict(httpx2.URL(httpx2.get(begun.json()["url"]).headers["location"]).params)


def authorize(api, name, **more):
    finished = api.post("/v1/oauth/finish", json=consent(api, name, **more))
    assert finished.status_code == 200, finished.text
    return finished.json()


def publish(world, slug, files):
    """`files` holds text, or what becomes JSON."""
    address, known = f"@{world.user.handle}/{slug}", world.platform.known
    texts = {path: data if isinstance(data, str) else json.dumps(data) for path, data in files.items()}
    package = Package({path: text.encode() for path, text in texts.items()})
    drafts.push(world.store, known, world.user, address, package, None, True)
    releases.publish(world.store, known, world.user, address, "A release.")
    return address


def publish_service(world, slug, url, paths, components=None, openapi="3.0.3", **manifest):
    document = {"openapi": openapi, "servers": [{"url": url}], "paths": paths, "components": components or {}}
    return publish(world, slug, {"terminus.json": {"kind": "service", **manifest}, "openapi.json": document})


def agent_with(world, *tools, **more):
    """An install with these grants, on the current release of each that is published."""
    manifest = Manifest.model_validate({"kind": "agent", "tools": tools})
    closure = {grant: r.id for grant, r in resolve("@ada/agent", manifest, finder(world.store)).items()}
    return world.install(tools=tools, closure=closure, **more)


@dataclass
class Called:
    outcome: str  # As in `tool.finished`, or "denied".
    text: str

    @property
    def value(self):
        assert self.outcome == "done", self.text
        return json.loads(self.text)


def call_all(world, model_server, install, *calls):
    """Has the model make these calls, each a name and its arguments, in one step."""
    model_server.queue(Reply("", calls=list(calls)), "Done.")
    run = world.chat(install)
    assert run.status == "success", run.error
    events = world.events(run)
    by_id = {e["call_id"]: e for e in events if e["type"] in ("tool.finished", "tool.denied")}
    ends = [by_id[call["id"]] for event in events for call in event.get("calls", ())]  # Not as they ended.
    return [Called(end.get("outcome", "denied"), end.get("result", end.get("reason"))) for end in ends]
