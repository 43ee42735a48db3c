import io
import json
import os
import random
import stat
import struct
import zipfile

import pytest
import yaml

from tests.manifest.folders import package, write
from wakeful.errors import Invalid, TooLarge, WakefulError
from wakeful.manifest.packages.package import MAX_BYTES, MAX_FILES, Package, read_folder, unpack
from wakeful.manifest.packages.secrets import find_secrets


def zipped(*entries):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in entries:
            archive.writestr(name, content)
    return data.getvalue()


def test_the_same_files_pack_to_the_same_bytes_and_come_back():
    one, other = Package({"a.md": b"1", "docs/é.md": b""}), Package({"docs/é.md": b"", "a.md": b"1"})
    assert (one.pack(), one.digest) == (other.pack(), other.digest)
    assert unpack(one.pack()) == one
    assert one.digest != Package({"a.md": b"", "docs/é.md": b"1"}).digest


def test_dot_files_and_links_that_leave_the_folder_are_never_packed(tmp_path):
    folder = write(tmp_path / "agent", package({"AGENT.md": "x", "docs/a.md": "a"}))
    for name in ("outside.txt", "agent/.env", "agent/docs/.notes"):
        (tmp_path / name).write_text("private")
    links = {
        "out": "../outside.txt",
        "up": "..",
        "env": ".env",
        "gone": "none",
        "self": "self",
        "docs/loop": "..",
    }
    for name, target in {**links, "copy.md": "docs/a.md"}.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe")
    assert read_folder(folder).files == {"AGENT.md": b"x", "copy.md": b"a", "docs/a.md": b"a"}


def test_a_folder_over_either_limit_is_refused(tmp_path):
    write(tmp_path, package({f"{n}.md": "" for n in range(MAX_FILES)}))
    assert len(read_folder(tmp_path).files) == MAX_FILES
    os.truncate(tmp_path / "0.md", MAX_BYTES + 1)
    with pytest.raises(TooLarge, match="50 MB"):
        read_folder(tmp_path)
    (tmp_path / "0.md").write_text("")
    (tmp_path / "more.md").touch()
    with pytest.raises(TooLarge, match="2,000 files"):
        read_folder(tmp_path)


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x", "a\\x", "C:/x", "a//x", ".git/config", "a\nb"])
def test_a_zip_with_an_unsafe_name_is_refused(name):
    with pytest.raises(Invalid, match="cannot be a file of a package"):
        unpack(zipped((name, "x")))


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_zip_with_a_link_or_clashing_names_is_refused():
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    for entries, said in (([link], "is a link"), (["a", "a"], "twice"), (["a", "a/b"], "also a file")):
        with pytest.raises(Invalid, match=said):
            unpack(zipped(*((entry, "x") for entry in entries)))


def test_a_zip_bomb_is_refused_whether_or_not_it_tells_its_size():
    bomb = zipped(("a", bytes(MAX_BYTES + 1)))
    with pytest.raises(TooLarge):
        unpack(bomb)
    with pytest.raises(Invalid, match="not a readable zip"):
        unpack(bomb.replace(struct.pack("<I", MAX_BYTES + 1), struct.pack("<I", 10)))


def test_a_damaged_zip_is_refused_in_words_and_never_misread():
    dice, sound = random.Random(1), Package({"a.md": b"hello " * 20, "b/c": b"x"})
    for _ in range(1500):
        data = bytearray(sound.pack())
        data[dice.randrange(len(data))] = dice.randrange(256)
        try:
            assert unpack(bytes(data)).files.items() <= sound.files.items()
        except WakefulError as error:
            assert str(error).endswith(".")


def made_up(length, letters="abcdefABCDEF0123456789"):
    return "".join(random.Random(length).choices(letters, k=length))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("start", "rest"),
    [
        ("sk-proj-", made_up(48)),
        ("ghp_", made_up(36)),
        ("xoxb-", "1234-" + made_up(24)),
        ("AKIA", made_up(16, "ABCDEFG234567")),
        ("-----BEGIN RSA PRIVATE ", "KEY-----\n" + made_up(64)),
        ('"client_secret": "', made_up(32)),
        ("Authorization: Bearer ", made_up(40)),
        ("postgres://app:", made_up(16) + "@db.example.com"),
    ],
    ids=range(8),
)
def test_a_key_is_found_by_file_and_line_and_never_quoted(start, rest, encoding):
    (found,) = find_secrets(package({"docs/setup.md": f"# Setup\nUse {start}{rest}\n".encode(encoding)}))
    assert found.place == "docs/setup.md: line 2"
    assert rest not in found.message


def test_talk_of_keys_is_no_key():
    text = f"""Set OPENAI_API_KEY=sk-proj-your-key-goes-here-and-is-long, or AKIAIOSFODNN7EXAMPLE.
    A task-{made_up(40)} id, commit {made_up(40)}, ghp_{"x" * 36}, password: settings.database_password_field
    -----BEGIN PRIVATE KEY----- starts such a file. postgres://user:password@localhost"""
    assert find_secrets(package({"AGENT.md": text})) == []


def vendor_file(name, **schema):
    document = {"openapi": "3.0.1", "components": {"schemas": {"Credential": schema}}}
    return package({name: json.dumps(document, indent=2) if name.endswith("json") else yaml.dump(document)})


def private_key(body):
    return f"-----BEGIN RSA PRIVATE {'KEY'}-----{body}-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize("name", ["openapi.json", "spec/vendor.yaml"])
@pytest.mark.parametrize(
    "schema",
    [
        {
            "examples": {
                "create": {"value": {"client_secret": made_up(64), "access_token": made_up(90) + "="}}
            }
        },
        {"example": f"https://app:{made_up(16)}@db.acme.com/?api_key={made_up(32)}"},
        {"x-codeSamples": [{"source": f"curl -H 'Authorization: Bearer {made_up(40)}'"}]},
        {"description": f"The key, such as `{private_key(made_up(64) + chr(92) + 'n.')}`"},
        {"description": private_key(f"\n{made_up(64)}\n...\n")},
        {"description": private_key(f"{made_up(64)} . ")},
    ],
    ids=range(6),
)
def test_a_vendors_samples_are_no_keys(name, schema):
    assert find_secrets(vendor_file(name, **schema)) == []


@pytest.mark.parametrize("name", ["openapi.json", "spec/vendor.yaml"])
@pytest.mark.parametrize(
    "schema",
    [
        {"example": "ghp_" + made_up(36)},
        {"example": private_key(made_up(1600))},
        {"description": f"Use {private_key(made_up(64))}. It is ours."},
        {"default": {"api_key": made_up(32)}},
        {"example": {"api_key": made_up(32)}, "default": made_up(32)},
    ],
    ids=range(5),
)
def test_a_key_in_a_vendors_file_is_still_found(name, schema):
    assert find_secrets(vendor_file(name, **schema))


def test_only_an_openapi_document_has_examples():
    assert find_secrets(package({"notes.json": json.dumps({"example": {"api_key": made_up(32)}})}))
