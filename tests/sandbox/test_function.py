"""The Lambda sandbox, against a stand-in for the Lambda API and for a bucket's presigned addresses."""

import json
from threading import Event
from urllib.parse import unquote

import pytest

from tests.support.sandbox import code_request, run
from tests.support.site import Page
from wakeful.backends.aws.clients import Clients
from wakeful.backends.aws.sandbox import THROTTLE_PAUSES, LambdaSandbox
from wakeful.backends.local.blobs import FileBlobs
from wakeful.errors import Unavailable
from wakeful.sandbox import wire
from wakeful.sandbox.function import serve

INVOKE = "POST /2015-03-31/functions/sandbox/invocations"
HONEST = {"status": 0, "stdout": "", "stderr": "", "abort_reason": None, "deleted": []}


@pytest.fixture
def blobs(tmp_path, clock, site):
    blobs = FileBlobs(tmp_path / "blobs", clock, lambda: site.url(""))

    def transfer(request):
        key = blobs.redeem(unquote(request.path.removeprefix("/transfer/")), request.method).key
        return (blobs.get(key) if request.method == "GET" else blobs.put(key, request.body)) or b""

    site.route("*", transfer)
    yield blobs
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and "sandbox" in file.parts]


@pytest.fixture
def remote(site, blobs, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", site.url(""))
    return LambdaSandbox(Clients(), "sandbox", blobs)


def test_a_request_goes_out_and_only_its_changes_come_back(remote, site, sandbox):
    site.route(INVOKE, lambda request: serve(request.json(), sandbox))
    files = {"big": b"\0" * 7_000_000, "gone": "x", "/agent/é": b"\xff\n"}
    outcome = run(remote, "bash", "cp /agent/é copy; rm gone; wc -c < big; exit 4", files)
    assert (outcome.status, outcome.stdout) == (4, "7000000\n")
    assert (outcome.written, outcome.deleted) == ({"/workspace/copy": b"\xff\n"}, ["/workspace/gone"])
    assert [len(request.body) < 2000 for request in site.requests] == [True] * 3


def test_an_empty_event_checks_each_language(sandbox):
    assert serve({}, sandbox) == {"bash": "ok", "python": "ok", "javascript": "ok"}


@pytest.mark.parametrize(
    "answer",
    [
        Page({}, 500),
        Page({"errorMessage": "x"}, 200, {"X-Amz-Function-Error": "Unhandled"}),
        {},
    ],
)
def test_a_failed_invocation_is_reported_and_not_repeated(remote, site, answer):
    site.route(INVOKE, answer)
    with pytest.raises(Unavailable, match="no file was changed"):
        run(remote, "bash", "true")
    assert len(site.requests) == 1


THROTTLED = Page({}, 429, {"X-Amzn-ErrorType": "TooManyRequestsException"})


class NoWaiting(Event):
    def wait(self, timeout=None):
        return self.is_set()


def test_a_throttled_invocation_is_tried_again(remote, site, sandbox):
    site.route(INVOKE, THROTTLED, THROTTLED, lambda request: serve(request.json(), sandbox))
    assert remote.run(code_request("bash", "echo ran"), NoWaiting()).stdout == "ran\n"


@pytest.mark.parametrize(("is_stopped", "tries"), [(False, len(THROTTLE_PAUSES) + 1), (True, 1)])
def test_throttling_is_not_waited_out_for_ever_or_by_a_stopped_run(remote, site, is_stopped, tries):
    site.route(INVOKE, THROTTLED)
    stopped = NoWaiting()
    if is_stopped:
        stopped.set()
    with pytest.raises(Unavailable, match="TooManyRequests"):
        remote.run(code_request("bash", "true"), stopped)
    assert len(site.requests) == tries


def answering(site, blobs, packed):
    def invoked(request):
        token = unquote(request.json()["outcome"]["url"].partition("/transfer/")[2])
        blobs.put(blobs.redeem(token, "PUT").key, packed)
        return {"ok": True}

    site.route(INVOKE, invoked)


FORGED = {
    "empty": b"",
    "no header": b"[]\n",
    "deep": b"[" * 9000 + b"\n",
    "negative size": json.dumps({**HONEST, "format": 1, "sizes": {"/tmp/a": 1, "/tmp/b": -1}}).encode()
    + b"\n",
    "cut short": wire.pack(HONEST, {"/tmp/a": b"12"})[:-1],
    "writes the package": wire.pack(HONEST, {"/agent/AGENT.md": b"x"}),
    "climbs out": wire.pack(HONEST, {"/workspace/../agent/a": b"x"}),
    "deletes an upload": wire.pack({**HONEST, "deleted": ["/uploads/a"]}, {}),
    "unknown reason": wire.pack({**HONEST, "abort_reason": "other"}, {}),
    "too large": wire.pack(HONEST, {"/tmp/a": b"x" * 100_000}),
}


@pytest.mark.parametrize("name", FORGED)
def test_a_forged_outcome_is_refused(remote, site, blobs, name):
    answering(site, blobs, FORGED[name])
    with pytest.raises(Unavailable, match="not valid"):
        run(remote, "bash", "true", files=2, folder_bytes=100, output_bytes=100)


def test_changes_that_come_with_an_abort_are_dropped(remote, site, blobs):
    answering(
        site, blobs, wire.pack({**HONEST, "abort_reason": "time", "deleted": ["/tmp/b"]}, {"/tmp/a": b"x"})
    )
    outcome = run(remote, "bash", "true")
    assert (outcome.abort_reason, outcome.written, list(outcome.deleted)) == ("time", {}, [])
