"""Files are reached whatever their names hold, and at whatever address the client reached the server."""

import json
import runpy
from types import SimpleNamespace
from urllib.parse import quote, unquote

import pytest
from fastapi.testclient import TestClient

from tests.support.emulator import ROOT
from tests.support.model_server import calls
from wakeful.sdk.client import Client

NAMES = ["a b.txt", "a%20b.txt", "a", "a?b", "100%", "é/#+&.txt"]


@pytest.fixture
def workspace(api, world, model_server):
    def fill(files):
        model_server.queue(*(calls("write_file", path=p, content=text) for p, text in files.items()), "Ok.")
        api.owner.chat(install := world.install())
        return f"/v1/installs/{install.id}/files"

    return fill


@pytest.fixture
def gateway(api, world, monkeypatch):
    """The real api function, behind what API Gateway does to a path: decode, cut at `?`, decode again."""
    logger = SimpleNamespace(inject_lambda_context=lambda handler: handler)
    monkeypatch.setattr("wakeful.backends.aws.telemetry.start_function", lambda: logger)
    monkeypatch.setattr("wakeful.wiring.aws.aws_platform", lambda: world.platform)
    handler = runpy.run_path(str(ROOT / "functions/api/handler.py"))["handler"]

    def send(method, url):
        path, _, query = url.partition("?")
        event = json.loads((ROOT / "events/api.json").read_text()) | {"rawQueryString": query}
        event["requestContext"]["http"] |= {
            "method": method,
            "path": unquote(unquote(path).partition("?")[0]),
        }
        event["headers"] |= api.owner.headers
        return handler(event, None)["statusCode"]

    return send


def test_behind_the_gateway_a_delete_removes_exactly_the_named_file(api, workspace, gateway):
    route, left = workspace(dict.fromkeys(NAMES, "x")), set(NAMES)
    for name in reversed(NAMES):
        assert gateway("GET", url := f"{route}/-?exact={quote(name, safe='')}") == 200
        assert gateway("DELETE", url) == 204
        left.remove(name)
        assert {file["path"] for file in api.owner.items(route)} == left


def test_the_function_does_not_decode_the_gateways_path_again(api, workspace, gateway):
    route = workspace({"a b.txt": "x", "a%20b.txt": "x"})
    assert gateway("DELETE", f"{route}/a%252520b.txt") == 204
    assert [file["path"] for file in api.owner.items(route)] == ["a b.txt"]


def test_a_large_file_is_downloaded_with_no_redirect_to_another_address(api, workspace):
    route = workspace({"large.txt": "x" * 4_100_000})
    browser = TestClient(api.app, base_url="http://localhost", follow_redirects=False)
    assert len(browser.get(f"{route}/large.txt", headers=api.owner.headers).content) == 4_100_000


def test_the_client_moves_files_at_its_own_address_and_not_the_public_one(api):
    api.owner.push("clerk")
    client, hosts = Client("http://localhost:1", api.owner.token), set()
    client._http = TestClient(api.app)
    client._http.event_hooks["request"].append(lambda request: hosts.add(request.url.netloc))
    package = client.download(client.call("GET", f"{api.owner.creation('clerk')}/draft/package")["url"])
    client.call(
        "PUT", f"{api.owner.creation('clerk')}/draft", {"upload": client.upload(package), "force": True}
    )
    assert hosts == {b"localhost:1"}
