"""The media tools through the engine, against stand-in providers on loopback."""

import json
from base64 import b64encode

import pytest

from tests.support.model_server import KEY, calls
from tests.support.site import HangUp, Page
from wakeful.errors import Invalid
from wakeful.net import Net
from wakeful.tools.media.catalogue import MediaSettings
from wakeful.tools.media.tool import media_tool

PICTURE = {"data": [{"b64_json": b64encode(b"picture").decode()}]}


class Studio:
    """An agent with one media model."""

    def __init__(self, world, model_server):
        self.world, self.server = world, model_server

    def use(self, name, *, policy=None, files=None, **arguments):
        self.server.queue(calls(self.world.platform.known.media_models[name], **arguments), "Done.")
        manifest = {"tools": [f"model:@terminus/{name}"], "models": {"default": "local:m"}}
        self.install = self.world.install(policy=policy, files=files, **manifest)
        self.run = self.world.chat(self.install)

    @property
    def told(self):
        return self.server.requests[-1].results[-1]

    @property
    def usd(self):
        return pytest.approx(self.world.run(self.run).usage.usd)

    @property
    def files(self):
        return self.world.workspace(self.install)


@pytest.fixture
def studio(world, model_server, site):
    for name in ("OPENAI", "ELEVENLABS", "RUNWAY", "ACME"):
        world.environ |= {f"{name}_BASE_URL": site.url(), f"{name}_API_KEY": KEY}
    return Studio(world, model_server)


def test_a_picture_is_saved_and_charged_by_its_tokens(studio, site):
    site.route("POST /images/generations", PICTURE | {"usage": {"input_tokens": 0, "output_tokens": 2000}})
    studio.use("gpt-image-2", prompt="A bee", path="art/bee.JPG", shape="portrait")
    assert (studio.files, studio.usd) == ({"art/bee.JPG": b"picture"}, 0.06)
    assert "/workspace/art/bee.JPG" in studio.told
    assert site.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert site.requests[0].json() == {
        "model": "gpt-image-2",
        "prompt": "A bee",
        "size": "1024x1536",
        "quality": "medium",
        "output_format": "jpeg",
    }


def test_a_picture_can_be_changed(studio, site):
    site.route("POST /images/edits", PICTURE)
    studio.use("gpt-image-2", prompt="Make it blue!", source="/agent/logo.png", files={"logo.png": b"before"})
    assert (
        b'name="image"; filename="logo.png"\r\nContent-Type: image/png\r\n\r\nbefore' in site.requests[0].body
    )
    assert [name[:19] for name in studio.files] == ["media/make-it-blue-"]


@pytest.mark.parametrize(
    ("name", "arguments", "route", "sent", "usd"),
    [
        ("eleven-music", {"prompt": "Jazz", "seconds": 60}, "/v1/music", {"music_length_ms": 60_000}, 0.3),
        ("eleven-v4", {"text": "x" * 500, "voice": "v1"}, "/v1/text-to-speech/v1", {"text": "x" * 500}, 0.04),
        ("gpt-4o-mini-tts", {"text": "x" * 500}, "/audio/speech", {"voice": "marin"}, 0.01),
    ],
)
def test_music_and_speech_are_saved_and_charged(studio, site, name, arguments, route, sent, usd):
    site.route(f"POST {route}", b"sound")
    studio.use(name, path="out.mp3", **arguments)
    assert (studio.files, studio.usd) == ({"out.mp3": b"sound"}, usd)
    (request,) = site.requests
    assert sent.items() <= request.json().items()
    assert KEY in request.headers["xi-api-key" if name.startswith("eleven") else "authorization"]


def test_a_transcript_is_told_saved_and_charged_by_its_length(studio, site):
    site.route(
        "POST /audio/transcriptions", {"text": "Hello.", "usage": {"type": "duration", "seconds": 600}}
    )
    studio.use("gpt-transcribe", path="/agent/call.mp3", files={"call.mp3": b"sound"})
    assert (list(studio.files.values()), studio.usd) == ([b"Hello."], 0.045)
    assert "Hello." in studio.told
    assert b"\r\n\r\nsound\r\n" in site.requests[0].body


def test_a_video_is_ordered_once_and_awaited_with_no_worker(studio, site, world):
    site.route("POST /v1/text_to_video", {"id": "t1"})
    done = {"status": "SUCCEEDED", "output": [site.route("/out.mp4", b"film")]}
    site.route("GET /v1/tasks/t1", {"status": "RUNNING"}, Page(status=503), done)
    studio.use("runway-gen-4.5", prompt="A bee", seconds=5, path="bee.mp4")
    assert studio.run.status == "waiting"
    world.advance(60)
    assert (world.run(studio.run).status, studio.files, studio.usd) == ("success", {"bee.mp4": b"film"}, 0.6)
    (order,) = site.received("/v1/text_to_video")
    assert order.json() == {"model": "gen4.5", "promptText": "A bee", "ratio": "1280:720", "duration": 5}
    assert order.headers["x-runway-version"] == "2024-11-06"
    assert "authorization" not in site.received("/out.mp4")[0].headers


def test_a_video_counts_from_its_order_and_a_failure_gives_the_reason(studio, site, world):
    site.route("POST /v1/text_to_video", {"id": "t1"})
    site.route("/v1/tasks/t1", {"status": "FAILED", "failure": "Too many bees."})
    studio.use("veo-3.1-fast", prompt="Bees")
    assert studio.usd == 0.6
    world.advance(30)
    assert ("Too many bees." in studio.told, studio.files, studio.usd) == (True, {}, 0.6)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"path": ".env"}, "must end in .mp3"),
        ({"path": "/agent/a.mp3"}, "cannot be written"),
        ({"seconds": 600, "policy": {"budgets": {"usd_per_run": 0.5}}}, "$3.00, and the run has $0.50 left"),
    ],
)
def test_nothing_is_bought_that_cannot_be_saved_or_afforded(studio, site, options, says):
    studio.use("eleven-music", prompt="Jazz", **options)
    assert (says in studio.told, site.requests, studio.usd) == (True, [], 0)


def hang_up(request):
    raise HangUp


@pytest.mark.parametrize(
    ("answer", "says", "usd"),
    [
        (Page({"error": {"message": f"Unsafe, {KEY}"}}, 400), "400: Unsafe, [key]", 0),
        (hang_up, "broke off", 0.2),
        ({"data": []}, "in a form", 0.2),
    ],
)
def test_a_failure_is_charged_only_if_the_provider_may_have_charged(studio, site, answer, says, usd):
    site.route("/images/generations", answer)
    studio.use("gpt-image-2", prompt="A bee")
    assert (says in studio.told, len(site.requests), studio.files, studio.usd) == (True, 1, {}, usd)


def test_an_unexpected_exception_is_logged_and_reported_as_wakefuls_own(studio, site, caplog):
    site.route("/images/generations", {"data": []})
    studio.use("gpt-image-2", prompt="A bee")
    assert "Wakeful broke with IndexError" in studio.told and "Traceback" in caplog.text


def test_negative_usage_leaves_the_estimate(studio, site):
    site.route("/images/generations", PICTURE | {"usage": {"input_tokens": 0, "output_tokens": -2000}})
    studio.use("gpt-image-2", prompt="A bee")
    assert studio.usd == 0.2


def test_a_missing_key_names_the_variable(studio, world):
    del world.environ["ELEVENLABS_API_KEY"]
    studio.use("eleven-music", prompt="Jazz")
    assert "ELEVENLABS_API_KEY" in studio.told


def test_the_operator_can_add_a_model(studio, site, world):
    added = {"flux": {"kind": "image", "model": "acme:flux-2", "usd": 0.03}}
    world.environ["WAKEFUL_MEDIA_MODELS"] = json.dumps(added)
    site.route("/images/generations", PICTURE)
    studio.use("flux", prompt="A bee")
    assert (site.requests[0].json()["model"], studio.usd) == ("flux-2", 0.03)


def test_a_chat_model_is_no_tool():
    with pytest.raises(Invalid, match="chat or embedding model is no tool"):
        media_tool("gpt-5.6-luna", Net(), MediaSettings(), {})
