from dataclasses import field, make_dataclass
from typing import Annotated, ClassVar, Literal, Protocol

import pytest
import typer
from fastapi import FastAPI
from pydantic import Field, create_model

from tests.promises import surfaces
from tests.promises.output import NOT_RUN, not_covered, of_lines
from tests.promises.snapshot import FOLDER, broken, read, written
from wakeful.store.record import Record


@pytest.mark.parametrize("name", surfaces.SURFACES)
def test_nothing_that_was_promised_is_lost(name):
    promised, now = read((FOLDER / f"{name}.txt").read_text()), surfaces.SURFACES[name]()
    assert len(promised) > 20 and read(written(now)) == now
    assert broken(promised, now) == [], "See docs/compatibility.md."
    if name == "output":
        assert not_covered(surfaces.cli(), now) == [], "Run these commands in tests/promises/output.py."


def test_a_command_with_json_must_be_run_or_excused():
    commands = {"go": {"--json:flag"}, "stay": {"--json:flag"}, "quiet": set()}
    assert not_covered(commands, {"stay": set()}) == ["go"]
    assert not_covered(surfaces.cli(), {}) and set(NOT_RUN) <= set(surfaces.cli())


STARTED = {"type": "started", "at": 1, "tool": "bash", "usage": {"usd": 1}, "error": None}
ENDED = {"type": "ended", "at": 2, "tool": "bash", "files": [{"path": "a"}]}


@pytest.mark.parametrize(
    ("lines", "loss"),
    [
        ([STARTED | {"more": 1, "error": "Late.", "tool": "python"}, ENDED], None),
        ([STARTED], "<ended>:object"),
        ([STARTED | {"usage": {"cost": 1}}, ENDED], "<started>.usage.usd:present"),
        ([STARTED | {"at": "noon"}, ENDED], "<started>.at:number"),
        ([{k: v for k, v in STARTED.items() if k != "error"}, ENDED], "<started>.error:present"),
        ([STARTED, {k: v for k, v in ENDED.items() if k != "tool"}], "<ended>.tool:present"),
        ([STARTED, ENDED | {"files": [{"name": "a"}]}], "<ended>.files[].path:present"),
    ],
)
def test_printed_json_and_events_may_gain_keys_and_not_lose_them(lines, loss):
    losses = broken({"go": of_lines([STARTED, ENDED])}, {"go": of_lines(lines)})
    assert f"go lost {loss}" in losses if loss else losses == []


def test_a_record_whose_format_was_raised_upgrades_the_earlier_ones():
    kinds = surfaces.record_types()
    assert kinds and not [k for k in kinds if k.format > 1 and k.upgrade.__func__ is Record.upgrade.__func__]


def record(version=1, **fields):
    base = type("Base", (Record,), {"__annotations__": {"format": ClassVar[int]}, "format": version})
    return surfaces.of_record(create_model("Note", __base__=base, **fields))


def short(most):
    return Annotated[str, Field(max_length=most)]


def inner(**fields):
    return list[create_model("Inner", **fields)]


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ({"a": str}, {"b": (str, "")}, True),
        ({"a": str}, {"a": int}, True),
        ({"a": str}, {"a": str, "b": str}, True),
        ({"a": (str, "")}, {"a": str}, True),
        ({"a": str | None}, {"a": str}, True),
        ({"a": Literal["x", "y"]}, {"a": Literal["x"]}, True),
        ({"a": short(9)}, {"a": short(8)}, True),
        ({"a": str}, {"a": short(8)}, True),
        ({"a": inner(x=int)}, {"a": inner(x=int, y=int)}, True),
        ({"a": str}, {"a": str, "b": (short(8), "")}, False),
        ({"a": str}, {"a": str, "b": (inner(x=int), [])}, False),
        ({"a": str}, {"a": (str | None, None)}, False),
        ({"a": Literal["x"]}, {"a": Literal["x", "y"]}, False),
        ({"a": short(8)}, {"a": short(9)}, False),
    ],
)
def test_an_incompatible_record_fails_until_its_format_is_raised(old, new, breaks):
    assert bool(broken(record(**old), record(**new))) == breaks
    assert broken(record(**old), record(2, **new)) == []


def api(path="/notes", takes=None, gives=None, limit=20):
    body = create_model("New", **takes or {"text": str})
    view = create_model("Note", **gives or {"id": str, "text": str})

    def create(note: body, limit: int | None = limit) -> view: ...

    app = FastAPI()
    app.post(path)(create)
    return surfaces.of_openapi(app.openapi())


@pytest.mark.parametrize(
    ("change", "losses"),
    [
        ({"path": "/memos"}, ["POST /notes is gone"]),
        ({"takes": {"text": str, "tag": str}}, ["POST /notes now demands body.tag:required"]),
        ({"takes": {"text": int}}, ["POST /notes lost body.text:string"]),
        ({"gives": {"id": str}}, ["shape Note lost .text:string"]),
        ({"gives": {"id": str, "text": str | None}}, ["shape Note now demands .text:null"]),
        ({"takes": {"text": str, "tag": (str, "")}, "gives": {"id": str, "text": str, "n": int | None}}, []),
    ],
)
def test_a_route_may_gain_and_not_lose(change, losses):
    assert broken(api(), api(**change)) == losses


def command(function):
    app = typer.Typer(add_completion=False)
    app.command()(function)
    return surfaces.of_command("go", typer.main.get_command(app))


def test_a_command_may_gain_and_not_lose():
    def old(name: str, json: bool = False): ...
    def more(name: str, json: bool = False, limit: int = 1): ...
    def other(name: str, place: str): ...

    assert broken(command(old), command(more)) == []
    losses = [
        f"go lost {flag}:{fact}" for flag in ("--json", "--no-json") for fact in ("default=false", "flag")
    ]
    losses.append("go now demands #2:required")
    assert broken(command(old), command(other)) == losses


@pytest.mark.parametrize(
    ("new", "breaks"),
    [
        (lambda text, model=None, *, more=1: None, False),
        (lambda text: None, True),
        (lambda message, model=None: None, True),
        (lambda text, model: None, True),
        (lambda text, more=1, model=None: None, True),
        (lambda text, *, model=None: None, True),
    ],
)
def test_a_function_may_gain_and_not_lose(new, breaks):
    old = surfaces.of_object("ask", lambda text, model=None: None)
    assert bool(broken(old, surfaces.of_object("ask", new))) == breaks
    assert broken(old, {}) == ["ask is gone"]


def test_a_protocol_may_ask_no_more_of_a_plug_in():
    class Old(Protocol):
        def look(self): ...

    class New(Old, Protocol):
        def leap(self): ...

    assert broken(surfaces.of_object("P", Old), surfaces.of_object("P", New)) == [
        "P now demands leap:required"
    ]


def flag_with(default):
    def go(limit: int | None = default): ...

    return command(go)


def made(default):
    return field(default_factory=lambda: default)


WITH_DEFAULT = {
    "parameter": lambda default: surfaces.of_object("ask", lambda limit=default: None),
    "dataclass field": lambda default: surfaces.of_object(
        "D", make_dataclass("D", [("a", int, made(default))])
    ),
    "model field": lambda default: surfaces.of_object("M", create_model("M", a=(int | None, default))),
    "flag": flag_with,
    "query": lambda default: api(limit=default),
    "body field": lambda default: api(takes={"limit": (int | None, default)}),
    "record field": lambda default: record(a=(int | None, default)),
    "made record field": lambda default: record(a=(int | None, Field(default_factory=lambda: default))),
    "inner record field": lambda default: record(a=inner(x=(int | None, default))),
}


@pytest.mark.parametrize("where", WITH_DEFAULT)
@pytest.mark.parametrize(("old", "new"), [(1, 2), (None, 2), (1, None), (1, 1)])
def test_a_default_may_not_change(where, old, new):
    assert bool(broken(WITH_DEFAULT[where](old), WITH_DEFAULT[where](new))) == (old != new)


def test_an_sdk_event_may_gain_fields_but_not_lose_or_retype_them():
    def event(**fields):
        return surfaces.of_object("Done", create_model("Done", usage=inner(**fields)))

    assert broken(event(usd=float), event(usd=float, tokens=int)) == []
    assert broken(event(usd=float), event(usd=str)) == ["Done lost .usage[].usd:number"]
    assert broken(event(usd=float), event(cost=float)) == ["Done lost .usage[].usd:number"]
    assert broken(surfaces.of_object("E", int | str | bytes), surfaces.of_object("E", int | str))
