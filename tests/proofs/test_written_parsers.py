"""The parsers of what people write. Each reads back what was written, or refuses in words."""

import json
from contextlib import suppress
from itertools import islice, pairwise

import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.proofs.generated import json_values, seeded, soup
from wakeful.errors import Invalid, WakefulError
from wakeful.manifest.known import Known
from wakeful.manifest.packages.package import Package, unpack
from wakeful.manifest.packages.secrets import find_secrets
from wakeful.manifest.reading.front_matter import front_matter
from wakeful.manifest.reading.text import decode
from wakeful.manifest.reading.yaml_text import parse_yaml
from wakeful.manifest.routine import Routine
from wakeful.manifest.skill import load_skill
from wakeful.manifest.zones import zone
from wakeful.models.script import parse_script
from wakeful.triggers.schedule import cron

YAML = soup(
    *"\n :-[]{},\"'|>#?",
    ": ",
    "- ",
    "  ",
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "---\n",
    "a",
    "1",
    "1e999",
    "0x",
    "\\ud800",
)
LINE = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1)


@seeded
@given(
    LINE,
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_text_reads_the_same_however_it_was_saved(line, encoding, end):
    assert decode(f"\ufeff{line}{end}{line}".encode(encoding)) == f"{line}\n{line}"


@seeded
@given(st.binary())
def test_any_bytes_are_clean_text_or_refused(data):
    with suppress(Invalid):
        assert not {"\0", "\r"} & set(decode(data))


@seeded
@given(json_values(), st.booleans())
def test_yaml_reads_back_what_a_library_wrote(value, flow):
    class Quoting(yaml.SafeDumper):
        """The library writes YAML 1.1, where some other texts are plain."""

    Quoting.add_representer(str, lambda d, text: d.represent_scalar("tag:yaml.org,2002:str", text, '"'))
    assert parse_yaml(yaml.dump(value, Dumper=Quoting, default_flow_style=flow), "f") == value


@seeded
@given(YAML)
def test_any_yaml_is_plain_data_or_refused(text):
    with suppress(Invalid):
        value = parse_yaml(text, "f")
        assert json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode()) == value


@seeded
@given(st.lists(LINE.map("a: {}\n".format)).map("".join), st.text())
def test_front_matter_is_parted_from_any_body(block, body):
    found = front_matter(f"---\n{block}---\n{body}")
    assert (found.text, found.body) == (block, body)


@seeded
@given(YAML)
def test_any_skill_loads_or_is_refused(noise):
    text = f"---\nname: style\ndescription: Ours.\nmetadata: {noise}\n---\nWrite."
    with suppress(Invalid):
        assert load_skill(Package({"SKILL.md": text.encode()})).name == "style"


FIELD = st.sampled_from(["*", "*", "*/2", "1", "2", "1-3", "1,5"])
ODD_FIELD = soup(*"*/,-#L01279", "30", "31", "W", "MON", "FEB", most=4)


@seeded
@given(st.lists(FIELD, min_size=5, max_size=5), st.integers(0, 4), FIELD | ODD_FIELD, st.integers(-3, 3))
def test_a_cron_line_is_refused_or_fires_in_order_across_a_clock_change(fields, index, odd, hours):
    line, oslo = " ".join([*fields[:index], odd, *fields[index + 1 :]]), zone("Europe/Oslo")
    try:
        cron.check_cron(line, simple=False)
    except ValueError as refusal:
        assert "field" in str(refusal) or "never fires" in str(refusal)
        return
    walls = cron.wall_times(line, 1824944400 + hours * 3600, oslo)  # The clocks go back on 2027-10-31.
    times = list(islice(cron.instants(line, walls, oslo), 70))
    assert cron.explain_cron(line) and times and all(a <= b for a, b in pairwise(times))


FILES = st.dictionaries(st.text("abé日 -", min_size=1, max_size=4), st.binary(), min_size=1, max_size=3)


@seeded
@given(FILES, st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), max_size=4))
def test_a_package_reads_back_and_a_damaged_one_never_gives_other_content(files, damage):
    packed = bytearray(Package(files).pack())
    assert unpack(bytes(packed)).files == files
    for at, byte in damage:
        packed[at % len(packed)] = byte
    with suppress(WakefulError):
        assert set(unpack(bytes(packed)).files.values()) <= set(files.values())


@seeded
@given(st.text(), st.text(), st.sampled_from(["utf-8", "utf-16"]))
def test_a_token_is_found_among_any_text_and_never_quoted(before, after, encoding):
    token = "ghp_" + "k3Jx9Qm2Vb7Lw4Tz8Rn5Yc1Hd6Fs0Ga2Pe9U"
    found = find_secrets(Package({"notes.txt": f"{before}\n{token}\n{after}".encode(encoding)}))
    assert found and token not in str(found)


@seeded
@given(
    st.sampled_from(list(Routine.model_fields)),
    json_values() | st.lists(soup("mcp:", "web", "a", "#", "(", ")")),
)
def test_any_routine_survives_saving_or_is_refused(key, value):
    try:
        routine = Routine.read({"name": "Digest", "prompt": "Look.", key: value}, "routine", Known())
        routine.check_rules("routine")
    except Invalid:
        return
    assert Routine.read(routine.written(), "routine", Known()) == routine


@seeded
@given(
    st.sampled_from(["say", "call", "calls", "match", "else"]),
    json_values(soup(*"()[]{}\\*?", "{{1}}", "{9999999999}", "(?P<n>", most=5)),
)
def test_any_model_script_is_read_or_refused(key, value):
    with suppress(Invalid):
        assert len(parse_script({"rules": [{"steps": [{"say": "Hi.", key: value}]}]}, "script").rules) == 1
