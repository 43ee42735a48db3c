"""Each refusal at an outside door names its limit, and comes before the work."""

import asyncio
import gzip
import io
import json
import re
import tracemalloc
import zipfile
from importlib import import_module
from pathlib import Path

import pytest

from tests.registry.samples import blobs, rows
from tests.support.api import package
from wakeful.errors import Invalid, TooLarge
from wakeful.manifest.packages.package import unpack
from wakeful.triggers.webhook.payloads import read_body

DOCS = Path(__file__).parents[2] / "docs"
MB = 2**20


@pytest.fixture
def refused(api, tmp_path, model_server):
    """Sends a request that must be refused with these words, and leave nothing behind."""

    def send(method, route, status, words, **options):
        api.owner.get("/v1/me")  # Records the token's last use, which the refused request then need not.
        before = rows(tmp_path), blobs(tmp_path)
        headers = {**api.owner.headers, "Content-Type": "application/json"}
        response = api.http.request(method, route, headers=headers, **options)
        assert (response.status_code, words in response.text) == (status, True), response.text[:500]
        assert len(response.content) < 10_000 and not model_server.requests
        assert (rows(tmp_path), blobs(tmp_path)) == before

    return send


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def peak_while_refused(error, work):
    tracemalloc.start()
    try:
        with pytest.raises(error):
            work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_request_over_a_limit_is_refused_in_words_and_stores_nothing(api, world, refused):
    install = f"/v1/installs/{world.install().id}"
    attachments = [{"name": str(number), "upload": "0" * 24} for number in range(11)]
    refused("POST", f"{install}/chat", 413, "4 MB", content=b" " * (4 * MB + 1))
    refused("POST", f"{install}/chat", 413, "500,000", json={"message": "a" * 500_001})
    refused("POST", f"{install}/chat", 422, "at most 10", json={"message": "Hi", "attachments": attachments})
    refused("POST", "/v1/uploads", 413, "55 MB", json={"size": 55 * MB + 1})
    refused("PUT", api.owner.post("/v1/uploads", {"size": 3})["url"], 413, "3 bytes", content=b"four")
    refused("GET", "/v1/runs?limit=201", 422, "200")


@pytest.mark.parametrize("depth", [101, 400, 100_000])
def test_a_deeply_nested_body_is_refused_at_any_route(api, refused, depth):
    install = api.owner.install(api.owner.publish("plan", triggers={"hook": {"webhook": {}}}))
    deep = "[" * depth + "]" * depth
    fire = f"/v1/installs/{install.id}/triggers/hook/run"
    call = f'{{"name": "a", "service": "web", "operation": "web_fetch", "arguments": {{"url": {deep}}}}}'
    refused("POST", fire, 400, "100 deep", content=f'{{"payload": {deep}}}')
    refused("POST", "/v1/toolbox", 400, "100 deep", content=call)


def test_brackets_inside_text_are_not_nesting(api, world):
    message = '\\"' + "[{" * 500
    api.owner.post(f"/v1/installs/{world.install().id}/chat", {"message": message, "wait": 0}, status=202)


@pytest.mark.parametrize("route", ["/v1/sign-in", "/hooks/any"])
def test_an_endless_body_is_not_read_past_the_limit(api, route):
    chunks, answers = iter(range(1, 64)), []

    async def receive():
        next(chunks)
        return {"type": "http.request", "body": bytes(MB), "more_body": True}

    async def send(message):
        answers.append(message)

    scope = {"type": "http", "method": "POST", "path": route, "headers": [], "query_string": b""}
    asyncio.run(api.app(scope, receive, send))
    assert answers[0]["status"] in (404, 413) and next(chunks) <= 6


def test_a_package_over_a_limit_is_refused_in_words_and_leaves_no_draft(api, refused):
    agent, deep = package().files, "[" * 101 + "]" * 101
    laughs = "".join(f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 10)}]\n" for n in range(9))
    hooks = {f"hook-{number}": {"webhook": {}} for number in range(201)}
    for files, status, words in [
        ({**agent, "zeros": bytes(50 * MB)}, 413, "50 MB"),
        ({str(number): b"" for number in range(2001)}, 413, "2,000 files"),
        ({**agent, "a/" * 300 + "b": b""}, 400, "512 bytes"),
        ({**agent, "../up": b""}, 400, "relative path"),
        ({**agent, "terminus.json": deep}, 400, "nested"),
        ({**agent, "terminus.json": json.dumps({"kind": "agent", "triggers": hooks})}, 400, "200"),
        ({"SKILL.md": f"---\nk0: &k0 ha\n{laughs}---\n"}, 400, "too large"),
    ]:
        body = {"upload": api.owner.upload(zipped(files))}
        refused("PUT", "/v1/creations/ada/plan/draft", status, words, json=body)


def test_an_archive_is_never_inflated_past_its_limit():
    honest = zipped({"zeros": bytes(60 * MB)})
    lying = honest.replace((60 * MB).to_bytes(4, "little"), (10).to_bytes(4, "little"))
    assert peak_while_refused(TooLarge, lambda: unpack(honest)) < MB
    assert peak_while_refused(Invalid, lambda: unpack(lying)) < MB
    bomb = gzip.compress(bytes(60 * MB), 1)
    assert peak_while_refused(TooLarge, lambda: read_body(bomb, {"content-encoding": "gzip"})) < 20 * MB


def test_an_archive_of_countless_entries_is_refused_before_they_are_listed():
    one = zipped({"folder/": b""})
    start, end = one.index(b"PK\1\2"), one.index(b"PK\5\6")
    listed = one[start:end] * 500_000  # The end record goes on saying that there is one.
    folders = one[:start] + listed + one[end : end + 12] + len(listed).to_bytes(4, "little") + one[end + 16 :]
    assert peak_while_refused(TooLarge, lambda: unpack(folders)) < MB


def test_a_delivery_over_a_limit_is_refused_and_not_kept(api, world):
    world.environ["WAKEFUL_WEBHOOK_PER_MINUTE"] = "2"
    install = api.owner.install(api.owner.publish("plan", triggers={"hook": {"webhook": {}}}))
    trigger = f"/v1/installs/{install.id}/triggers/hook"
    url, large = api.owner.post(f"{trigger}/url")["url"], bytes(4 * MB + 1)
    for body, headers in ((large, {}), (gzip.compress(large), {"Content-Encoding": "gzip"})):
        answer = api.http.post(url, content=body, headers=headers)
        assert answer.status_code == 413 and "4 MiB" in answer.text
    answers = [api.http.post(url, json={}) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [202, 202, 429] and answers[2].headers["Retry-After"]
    assert len(api.owner.items(f"{trigger}/waiting")) == 2


def test_a_full_queue_is_refused_with_its_length(api, refused):
    install = api.owner.install(
        api.owner.publish("plan", triggers={"daily": {"schedule": {"every": "hour"}}})
    )
    chat, fire = f"/v1/installs/{install.id}/chat", f"/v1/installs/{install.id}/triggers/daily/run"
    message = {"message": "Hi", "wait": 0}
    message["conversation_id"] = api.owner.post(chat, message)["conversation_id"]
    for route, body, most in ((chat, message, 50), (fire, None, 21)):
        for _ in range(most):
            api.owner.post(route, body)
    refused("POST", chat, 429, "50 messages", json=message)
    refused("POST", fire, 429, "20 wakes")


def test_the_table_of_limits_agrees_with_the_code_and_its_links_lead_somewhere():
    text = (DOCS / "limits.md").read_text()
    stated = re.findall(
        r"^\|[^|]+\| ([\d,]+)( MiB| MB| KiB)?[^|]*\|[^|]+\| `([\w.]+)\.(\w+)` \|$", text, re.M
    )
    units = {"": 1, " KiB": 2**10, " MiB": MB, " MB": 10**6}
    for number, unit, module, name in stated:
        assert (
            getattr(import_module(f"wakeful.{module}"), name) == int(number.replace(",", "")) * units[unit]
        ), name
    assert len(stated) == text.count("` |\n") > 30
    for page, anchor in re.findall(r"\]\(([\w-]+\.md)#?([\w-]*)\)", text):
        headings = re.findall(r"^#+ (.+)", (DOCS / page).read_text().lower(), re.M)
        assert anchor in {"", *(re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings)}, (
            page,
            anchor,
        )
