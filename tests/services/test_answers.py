"""Operations that answer text, CSV or a file."""

import json

import pytest

from tests.support.model_server import calls
from tests.support.services import agent_with, connect, publish_service
from tests.support.site import Page
from tests.tools.test_web import pdf
from wakeful.engine.files import Files

KEY = "the-secret-key-0123"
PNG = b"\x89PNG\r\n\x1a\n\0\0" + bytes(range(256))
ROWS = "id,name\r\n" + "".join(f"{n},Größe {n}\r\n" for n in range(5000))


@pytest.fixture
def export(world, site, model_server):
    """Calls an operation that answers this. Gives the text of the result, and its file's name and content."""

    def export(kind, body, declared=None, name=None):
        responses = {"200": {"content": {declared or kind: {}}}}
        paths = {"/export": {"get": {"operationId": "export", "responses": responses}}}
        connect(world, publish_service(world, "shop", site.url(""), paths, auth="connector"), KEY)
        named = {"Content-Disposition": f"attachment; {name}"} if name else {}
        site.route("/export", Page(body, headers={"Content-Type": kind, **named}))
        model_server.queue(calls("shop_export"), "Done.")
        run = world.chat(agent_with(world, "service:@ada/shop"))
        [finished] = world.events(run, "tool.finished")
        assert finished["outcome"] == "done", finished["result"]
        about, _, text = finished["result"].partition("\n")
        if not about.startswith('{"path":"/results/'):
            return finished["result"], None, None
        path = json.loads(about)["path"]
        return text, path.split("/", 3)[3], Files(world.store, run, {}, {}).read(path)

    return export


def test_short_text_is_asked_for_by_its_type_and_reaches_the_model_as_it_is(export, site):
    assert export("text/csv; charset=iso-8859-1", "a,ä\n1.50,2".encode("latin-1")) == (
        "a,ä\n1.50,2",
        None,
        None,
    )
    assert site.requests[-1].headers["Accept"] == "text/csv"


def test_text_that_looks_like_json_is_not_rewritten(export):
    assert export("text/plain", b"1.50")[0] == "1.50"


def test_long_text_becomes_a_file_and_the_model_sees_its_start(export):
    text, name, content = export("text/csv", ROWS.encode())
    assert (name, content) == ("answer.csv", ROWS.encode())
    assert text.startswith("id,name\r\n0,Größe 0") and len(text) < 2100


@pytest.mark.parametrize("declared", ["image/png", "application/json", "*/*"])
def test_a_binary_answer_is_kept_byte_for_byte_under_a_safe_name(export, declared):
    kept = export("image/png", PNG, declared, "filename*=UTF-8''..%2F..%2Fworkspace%2Fgr%C3%BCn.png")
    assert kept == ("", "_.._workspace_grün.png", PNG)


def test_a_pdf_comes_with_its_text(export):
    text, name, content = export("application/pdf", document := pdf("Invoice 7"))
    assert "Invoice 7" in text and (name, content) == ("answer.pdf", document)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_echoed_credential_is_in_neither_the_result_nor_the_file(export, encoding):
    kept = export(
        f"text/csv; charset={encoding}", f"key,{KEY}".encode(encoding), name=f'filename="{KEY}.csv"'
    )
    assert kept == ("key,[credential]", "_credential_.csv", b"key,[credential]")
