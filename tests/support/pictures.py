import base64
import io
import re

from PIL import Image


def tiny_png():
    Image.new("RGB", (1, 1)).save(saved := io.BytesIO(), "PNG")
    return saved.getvalue()


def pictures_in(asked):
    """The pictures of a request to the stand-in model."""
    found = re.findall(r"data:image/\w+;base64,([\w+/=]+)", asked.text)
    return [Image.open(io.BytesIO(base64.b64decode(text))) for text in found]
