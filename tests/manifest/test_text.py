import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.manifest.folders import RELEASE_NOTES, agent, problems
from wakeful.atomic import save
from wakeful.manifest.reading.edit import remove_value, set_value
from wakeful.manifest.reading.problems import Problems
from wakeful.manifest.reading.text import decode, parse_json
from wakeful.manifest.reading.yaml_text import parse_yaml

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_folder_saved_on_windows_reads_like_a_clean_one(encoding):
    files = {
        "AGENT.md": "# Café\n\nIt’s your job.\n",
        "terminus.json": json.dumps(RELEASE_NOTES, indent=2, ensure_ascii=False),
        "wakeful.json": '{\n"deny": ["web_fetch"]}',
    }
    saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()}
    assert agent(files=saved) == agent(files=files)


@pytest.mark.parametrize("data", ["Привет".encode("cp1251"), "é".encode() + b" \xe9", b"\x89PNG\r\n\0\0\0\r"])
def test_bytes_that_would_be_misread_are_refused(data):
    assert "UTF-8" in problems(decode, data, "AGENT.md")[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{\n  "a": 1,\n}', "line 2, column 9: A trailing comma"),
        ("[1, ]", "line 1, column 3: A trailing comma"),
        ('{\n  // note\n  "a": 1}', "line 2, column 3: JSON has no comments"),
        ("{'a': 1}", "Use straight double quotes"),
        ("{“a”: 1}", "Use straight double quotes"),
        ("```json\n{}\n```", "Markdown code fence"),
        ("{a: 1}", "A key in double quotes"),
        ('{"a": 1\n "b": 2}', "line 2, column 2: A comma"),
        ('{"a": "\\d+"}', "must be doubled"),
        ('{"a": "b\n}', "not closed"),
        ('{"a":\u00a01}', "U+00A0"),
        ('{"a": True}', "A value is expected"),
        ('{"a": [1', "ends too soon"),
        ("{}}", "More follows"),
        ("", "empty"),
        ('{"a": [{"b": 1, "b": 2}]}', "a[0].b: This key is repeated"),
        ('{"a": NaN}', "a: This is not a finite number"),
        ('{"a": "\\ud83d"}', "half of a character"),
        pytest.param("9" * 5000, "not a finite number", id="long number"),
        pytest.param("[" * 100_000, "nested more than 100", id="deep"),
    ],
)
def test_broken_json_gets_its_place_and_cause(text, said):
    (problem,) = problems(parse_json, text.encode(), "f.json")
    assert said in problem


@seeded
@given(st.text('{}[]",:\\ \n1e.-a', max_size=14))
def test_json_is_read_as_the_standard_library_reads_it_or_refused_in_words(text):
    try:
        value = parse_json(text.encode(), "f.json")
    except Problems as error:
        assert str(error).startswith("f.json")
    else:
        assert value == json.loads(text)


def test_yaml_is_read_as_the_json_it_stands_for():
    text = "a: &a {at: 16:00, on: no, 200: 2027-01-01}\nb: {<<: *a, n: 1.5, t: true, q: '1', z: ~}"
    first = {"at": "16:00", "on": "no", "200": "2027-01-01"}
    assert parse_yaml(text, "f") == {"a": first, "b": {**first, "n": 1.5, "t": True, "q": "1", "z": None}}


def test_yaml_that_repeats_a_key_or_multiplies_itself_is_refused():
    assert problems(parse_yaml, "a: 1\na: 2", "f") == [
        "f: line 2, column 1: The key a is repeated. Keep only one."
    ]
    bomb = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    assert "too large" in problems(parse_yaml, bomb, "f")[0]
    assert "No finished value" in problems(parse_yaml, "&a [*a]", "f")[0]


@pytest.mark.parametrize("encoding", ["utf-8", *ENCODINGS])
def test_an_edit_disturbs_nothing_else(encoding):
    before = '{\r\n\t"kind":"agent",\r\n\t"tools": [ "é" ]\r\n}\r\n'
    after = '{\r\n\t"kind":"agent",\r\n\t"id": "@a/b",\r\n\t"tools": [ "é", "x" ]\r\n}\r\n'
    edited = set_value(set_value(before.encode(encoding), ["id"], "@a/b"), ["tools", 1], "x")
    assert edited == after.encode(encoding)
    assert remove_value(remove_value(edited, ["id"]), ["tools", 1]) == before.encode(encoding)


def test_an_edit_makes_what_is_missing_on_the_way_and_refuses_what_cannot_be():
    edited = set_value(b"{}", ["triggers", "a", "enabled"], False)
    assert json.loads(edited) == {"triggers": {"a": {"enabled": False}}}
    assert remove_value(edited, ["triggers", "b", "enabled"]) == edited
    assert "no such place" in problems(set_value, b'{"a": 1}', ["a", "b"], 2)[0]


KEYS = st.text('ab",:{é', max_size=2)
VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\,]}語', max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@seeded
@given(st.dictionaries(KEYS, VALUES, max_size=3), KEYS, VALUES, st.sampled_from([None, 0, 2, "\t"]))
def test_editing_the_text_equals_editing_the_value(inner, key, value, indent):
    text = json.dumps({"x": inner, "y": 1}, indent=indent).encode()
    assert json.loads(set_value(text, ["x", key], value)) == {"x": {**inner, key: value}, "y": 1}
    inner.pop(key, None)
    assert json.loads(remove_value(text, ["x", key])) == {"x": inner, "y": 1}


def test_saving_keeps_a_link_and_the_permissions(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.touch(0o600)
    link.symlink_to(real)
    save(link, b"{}")
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, b"{}", 0o600)
    assert sorted(tmp_path.iterdir()) == [link, real]
