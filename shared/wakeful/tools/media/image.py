"""Pictures, on OpenAI's Images API."""

import posixpath
from base64 import b64decode
from typing import Literal

from pydantic import Field

from wakeful.engine.tool import Result
from wakeful.errors import Invalid
from wakeful.tools.media.call import MediaCall, OutputArguments

_FORMATS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}
_SIZES = {"square": "1024x1024", "landscape": "1536x1024", "portrait": "1024x1536"}


class Picture(OutputArguments):
    prompt: str = Field(min_length=1, max_length=32_000)
    shape: Literal["square", "landscape", "portrait"] = "square"
    quality: Literal["low", "medium", "high"] = "medium"
    source: str | None = Field(None, description="The path of a picture to change, as the prompt says.")


def generate_image(picture: Picture, media: MediaCall) -> Result:
    path = media.destination(picture.path, picture.prompt, *_FORMATS)
    body = {
        "model": media.model.name,
        "prompt": picture.prompt,
        "size": _SIZES[picture.shape],
        "quality": picture.quality,
        "output_format": _FORMATS["." + path.lower().rpartition(".")[2]],
    }
    units = None if media.model.usd_per_million_tokens else 1
    if picture.source:
        if not picture.source.lower().endswith(tuple(_FORMATS)):
            raise Invalid("source must be a PNG, JPEG or WebP file.")
        upload = "image", (posixpath.basename(picture.source), media.call.files.read(picture.source))
        answer = media.buy("/images/edits", body, units=units, uploads=[upload]).json()
    else:
        answer = media.buy("/images/generations", body, units=units).json()
    media.apply_usage(answer.get("usage"))
    return media.save(path, b64decode(answer["data"][0]["b64_json"]))
