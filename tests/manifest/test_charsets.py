"""`validate`, `read_file` and `edit_file` read a file's bytes alike."""

import subprocess
import sys

import pytest

from wakeful import charsets
from wakeful.engine.file_tools import EditFile, edited, show
from wakeful.errors import Invalid
from wakeful.manifest.reading.text import decode

UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
SAVED = [("\ufeff", name) for name in UNICODE] + [("", name) for name in (*UNICODE, "cp1252")]


@pytest.mark.parametrize(("mark", "encoding"), SAVED)
@pytest.mark.parametrize("text", ["café", "Zoë: 5 €", "Déjà vu, à bientôt.\n" * 20])
def test_a_file_is_read_alike_everywhere_and_an_edit_keeps_its_encoding(mark, encoding, text):
    data = (mark + text).encode(encoding)
    assert decode(data) == show("a.txt", data).text == text
    edit = EditFile(path="a.txt", old_text=text, new_text="Olá")
    assert edited(data, edit) == f"{mark}Olá".encode(encoding)


@pytest.mark.parametrize("text", ["£5", "語", "\x1b[31mred\x1b[0m", "GIF89a is old", "# coding: latin-1\né"])
@pytest.mark.parametrize("declared", [None, "utf-8", "cp1252"])
def test_valid_utf_8_is_never_taken_for_anything_else(text, declared):
    assert charsets.text_of(text.encode(), declared) == text


@pytest.mark.parametrize("encoding", ["iso2022_jp", "cp932", "utf-16-le"])
def test_a_declared_charset_is_used(encoding):
    assert charsets.text_of("日本語".encode(encoding), encoding) == "日本語"


@pytest.mark.parametrize(
    "data", [b"\0" * 100, b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", bytes(range(256)), "Привет".encode("cp1251")]
)
def test_what_would_be_garbled_is_refused_everywhere(data):
    for read in (decode, lambda data: show("a.bin", data)):
        with pytest.raises(Invalid, match=r"not (a )?text"):
            read(data)


def test_utf_8_is_read_without_loading_the_detector():
    code = "import sys, wakeful.charsets as c; c.decode(b'\\xc3\\xa9'); sys.exit('chardet' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
