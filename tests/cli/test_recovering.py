"""`wakeful runs` and `wakeful files`, after a bad day."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.model_server import Fault, calls
from tests.support.tools import tool
from wakeful.cli import session
from wakeful.cli.app import app
from wakeful.cli.using import runs
from wakeful.sdk.client import Client


@pytest.fixture
def wakeful(api, monkeypatch):
    client = Client(str(api.http.base_url), api.owner.token)
    client._http = api.http
    monkeypatch.setattr(session, "client", lambda: client)
    return lambda *arguments, stdin=None: CliRunner().invoke(app, list(map(str, arguments)), input=stdin)


def test_retrying_all_that_match_says_how_many_first(wakeful, world, model_server, monkeypatch):
    monkeypatch.setattr(runs, "RETRY_BATCH", 2)
    model_server.decide, install = lambda _: Fault(401, "Key revoked."), world.install()
    *invoices, other = (
        world.chat(install, text).id for text in ("Invoice 1", "Invoice 2", "Invoice 3", "Hi")
    )
    filters = ("--status", "failed,timeout", "--since", "1d", "--search", "invoice")
    declined = wakeful("runs", "retry", *filters, stdin="n\n")
    assert "3 matching runs" in declined.stderr and "Nothing was changed" in str(declined.exception)
    assert (
        json.loads(wakeful("runs", "retry", install.id, *filters, "--yes", "--json").stdout)["retried"]
        == invoices
    )
    failed = json.loads(wakeful("runs", "list", "--status", "failed", "--json").stdout)["items"]
    assert [run["id"] for run in failed] == [other]
    for wrong in (["retry"], ["retry", other, "--since", "1d"], ["list", "--status", "broken"]):
        assert wakeful("runs", *wrong).exit_code == 2


def test_show_gives_what_woke_a_run_and_whole_results_on_request(wakeful, api, world, model_server):
    report = "".join(f"row {number}\n" for number in range(20_000))
    world.tools.append(tool("report", lambda *_: report))
    model_server.queue(calls("report"), "Read.")
    ada = api.owner
    install = ada.install(ada.publish("clerk", triggers={"orders": {"webhook": {}}}))
    api.http.post(
        ada.post(f"/v1/installs/{install.id}/triggers/orders/url", {})["url"], json={"order": "A-17"}
    )
    world.advance(120)
    (run,) = ada.items("/v1/runs")
    short, full = (wakeful("runs", "show", run["id"], *more).stdout for more in ([], ["--full"]))
    assert '"orders" woke you' in short and "A-17" in short and short.rstrip().endswith("Read.")
    assert "row 10000" not in short and "row 10000" in full
    events = json.loads(wakeful("runs", "show", run["id"], "--full", "--json").stdout)["events"]
    assert [event["result"] for event in events if event["type"] == "tool.finished"] == [report]


def test_a_file_is_put_read_and_restored(wakeful, world, model_server, tmp_path):
    install, name = world.install(), "notes/100% sure?.md"
    (tmp_path / "mine").write_bytes(b"\xff\x00mine")
    wakeful("files", "put", install.id, name, tmp_path / "mine")
    wakeful("files", "put", install.id, "notes2", stdin="piped")
    model_server.queue(calls("write_file", path=name, content="spoiled"), "Done.")
    run = world.chat(install)
    assert run.id in wakeful("files", "history", install.id, name).stdout
    wakeful("files", "restore", install.id, name)
    assert wakeful("files", "get", install.id, name).stdout_bytes == b"\xff\x00mine"
    wakeful("files", "get", install.id, name, "--run", run.id, "-o", tmp_path / "theirs")
    assert (tmp_path / "theirs").read_text() == "spoiled"
    listed = json.loads(wakeful("files", "list", install.id, "notes", "--json").stdout)["items"]
    assert [file["path"] for file in listed] == [name]
    assert "no earlier version" in str(wakeful("files", "restore", install.id, "notes2").exception)
    wakeful("files", "delete", install.id, "notes2")
    assert "notes2" in wakeful("files", "list", install.id, "--deleted").stdout
    wakeful("files", "restore", install.id, "notes2")
    assert world.workspace(install)["notes2"] == b"piped"
