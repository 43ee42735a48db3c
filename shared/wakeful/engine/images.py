"""Pictures, in a form that every provider takes."""

import base64
import io
import re

from wakeful.ports.model import Image

MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64, the least that providers take.
# Pixels. Anthropic refuses more once a request has over 20 pictures. At this size any JPEG fits the bytes.
MAX_SIDE = 2000
MAX_PIXELS = 40_000_000  # Decoded, these fit the memory of the smallest worker.
_VIEWABLE = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8",
    "WEBP": rb"RIFF.{4}WEBP",
}
_UNVIEWABLE = {"HEIC": rb"\0.{3}ftyp(hei[cx]|mif1)", "AVIF": rb"\0.{3}ftypavif", "TIFF": rb"II\*\0|MM\0\*"}


def as_image(data: bytes) -> Image | None:
    """None if the file is no picture. A large picture is scaled down, and an unusable one says why."""
    signatures = (_VIEWABLE | _UNVIEWABLE).items()
    kind = next((kind for kind, signature in signatures if re.match(signature, data, re.DOTALL)), None)
    if kind is None:
        return None
    if kind in _UNVIEWABLE:
        return _omitted(kind, f"models cannot read {kind}, only JPEG, PNG, GIF and WebP")
    return _fitted(kind, data)


def _fitted(kind: str, data: bytes) -> Image:
    from PIL import Image as Pillow
    from PIL import ImageOps

    too_large = _omitted(kind, f"it has more than {MAX_PIXELS // 10**6} megapixels")
    try:
        with Pillow.open(io.BytesIO(data), formats=[kind]) as picture:
            if len(data) <= MAX_IMAGE_BYTES and max(picture.size) <= MAX_SIDE:
                return _image(kind, data)
            picture.draft(None, (MAX_SIDE, MAX_SIDE))  # A JPEG is then decoded at a fraction of its size.
            if picture.width * picture.height > MAX_PIXELS:
                return too_large
            picture.thumbnail((MAX_SIDE, MAX_SIDE))
            upright = ImageOps.exif_transpose(picture).convert("RGBA")
    except Pillow.DecompressionBombError:
        return too_large
    except (OSError, ValueError, SyntaxError):  # Pillow's decoders raise all three.
        return _omitted(kind, "its file is damaged")
    on_white = Pillow.alpha_composite(Pillow.new("RGBA", upright.size, "white"), upright)
    on_white.convert("RGB").save(scaled := io.BytesIO(), "JPEG", quality=85)
    return _image("JPEG", scaled.getvalue())


def _image(kind: str, data: bytes) -> Image:
    return Image(media_type=f"image/{kind.lower()}", base64=base64.b64encode(data).decode())


def _omitted(kind: str, why: str) -> Image:
    return Image(media_type=f"image/{kind.lower()}", base64="", omitted=why)
