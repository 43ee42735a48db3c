import io
import random

import pytest
from PIL import ExifTags, Image

from tests.support.model_server import calls
from tests.support.pictures import pictures_in
from tests.support.tools import tool
from wakeful.engine.images import MAX_IMAGE_BYTES, MAX_SIDE, as_image
from wakeful.engine.tool import Effect


def large(picture, kind, **options):
    """Bytes after a picture's end are ignored, so padding makes it large at no cost."""
    picture.save(saved := io.BytesIO(), kind, **options)
    return saved.getvalue() + bytes(MAX_IMAGE_BYTES)


def read_as_file(world, model_server, data):
    world.tools.append(
        tool("fetch", lambda _, call: call.files.write("a", data) or "Saved.", Effect.WORKSPACE)
    )
    model_server.queue(calls("fetch"), calls("read_file", path="a"), calls("list_files"), "Seen.")
    run = world.chat(world.install())
    omitted = [event["why"] for event in world.events(run) if event["type"] == "image.omitted"]
    return pictures_in(model_server.requests[-1]), omitted


def test_a_large_photo_that_the_agent_reads_is_scaled_and_upright(world, model_server):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    [shown], omitted = read_as_file(
        world, model_server, large(Image.new("RGB", (4000, 400)), "JPEG", exif=exif)
    )
    assert (shown.size, omitted) == ((200, 2000), [])


@pytest.mark.parametrize(
    ("size", "shown_as"), [((900, 9000), ("JPEG", (200, 2000))), ((2000, 9), ("PNG", (2000, 9)))]
)
def test_a_small_file_is_scaled_only_if_a_side_is_too_long(world, model_server, size, shown_as):
    Image.new("1", size).save(saved := io.BytesIO(), "PNG")
    [shown], _ = read_as_file(world, model_server, saved.getvalue())
    assert (shown.format, shown.size) == shown_as


def test_what_is_transparent_becomes_white(world, model_server):
    [shown], _ = read_as_file(world, model_server, large(Image.new("RGBA", (8, 8)), "PNG"))
    assert shown.getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: b"\xff\xd8\xff" + bytes(MAX_IMAGE_BYTES), "its file is damaged"),
        (lambda: b"\x89PNG\r\n\x1a\n", "its file is damaged"),
        (lambda: large(Image.new("1", (8000, 6000)), "PNG"), "it has more than 40 megapixels"),
    ],
)
def test_the_model_and_the_person_are_told_once_of_an_unusable_picture(world, model_server, make, why):
    assert read_as_file(world, model_server, make()) == ([], [why])
    assert why in model_server.requests[-1].text


def test_even_noise_fits_once_it_is_scaled():
    noise = Image.frombytes("1", (MAX_SIDE, MAX_SIDE), random.Random(0).randbytes(MAX_SIDE**2 // 8))
    assert len(as_image(large(noise, "PNG")).base64) <= 5_000_000
