import json

import pytest

from wakeful.engine.fence import fence
from wakeful.errors import Invalid
from wakeful.models.providers import open_model
from wakeful.models.script import ScriptedModel, parse_script
from wakeful.models.settings import ModelSettings
from wakeful.ports.model import ModelError, ModelRequest, ToolMessage, UserMessage

SCRIPT = {
    "rules": [
        {
            "when": r"^read (\S+)",
            "steps": [
                {"call": "read_file", "arguments": {"path": "{{1}}"}},
                {"match": r"total: (?P<sum>\d+)", "else": "No total in {{result}}", "say": "{{1}} it is."},
            ],
        },
        {
            "when": "both",
            "steps": [{"calls": [{"call": "a"}, {"call": "b"}]}, {"say": {"got": "{{result}}"}}],
        },
        {"when": "quietly", "steps": [{"call": "a", "arguments": {"keep": "{{unknown}}"}}]},
        {"when": "café", "steps": [{"say": "You said {{text}}"}]},
    ]
}


def turn(text, result="", messages=None):
    """Each step is taken by a new model, as after a hand-over."""
    messages = [*(messages or ()), UserMessage(text=text)]
    while True:
        model = ScriptedModel(parse_script(SCRIPT, "script"))
        messages.append(message := model.respond(ModelRequest("", messages), lambda text: None).message)
        if not message.calls:
            return messages
        messages += [ToolMessage(call_id=call.id, text=fence(call.name, result)) for call in message.calls]


def test_a_script_calls_a_tool_and_quotes_what_it_captured():
    messages = turn('read a"b.txt', "total: 42")
    assert json.loads(messages[1].calls[0].arguments) == {"path": 'a"b.txt'}
    assert messages[-1].text == "42 it is."


def test_a_result_that_does_not_match_gets_the_else():
    assert turn("read a", "{{1}} \\1")[-1].text == "No total in {{1}} \\1"


def test_a_later_turn_starts_its_own_rule_from_the_top():
    messages = turn("both", "x", turn("read a", "total: 1"))
    assert json.loads(messages[-1].text) == {"got": "x\nx"}


def test_past_its_last_step_a_rule_replies_with_nothing():
    messages = turn("quietly")
    assert (messages[1].calls[0].arguments, messages[-1].text) == ('{"keep": "{{unknown}}"}', "")


def test_a_turn_that_no_rule_matches_fails():
    with pytest.raises(ModelError, match="No rule"):
        turn("other")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_script_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = json.dumps(SCRIPT, indent=2, ensure_ascii=False)
    (tmp_path / "s.json").write_text(text, encoding, newline="\r\n")
    model, pieces = open_model("script:s.json", ModelSettings(), {}, scripts=tmp_path), []
    model.respond(ModelRequest("", [UserMessage(text="café")]), pieces.append)
    assert (model.id, "".join(pieces)) == ("script:s.json", "You said café")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (None, "no script at s.json"),
        ('{"token": "private"}', "no script at s.json"),
        ('{"rules": [],}', "line 1, column 13"),
        ('{"rules": [{"when": "(", "steps": [{"say": ""}]}]}', "when: This is not a regular expression"),
        ('{"rules": [{"steps": [{"sya": "x"}]}]}', "sya: This key is unknown"),
        ('{"rules": [{"steps": [{}]}]}', "does nothing"),
    ],
)
def test_a_broken_script_says_where(tmp_path, text, says):
    if text:
        (tmp_path / "s.json").write_text(text)
    with pytest.raises(Invalid, match=says):
        open_model("script:s.json", ModelSettings(), {}, scripts=tmp_path)


def test_through_the_engine_a_script_sees_the_plain_turn_and_the_plain_result(world):
    world.models["script:inline"] = ScriptedModel(parse_script(SCRIPT, "script"))
    install = world.install(models={"default": "script:inline"}, files={"bill.txt": "Unpaid"})
    run = world.chat(install, "read bill.txt")
    assert (run.reply, run.usage.usd) == ("No total in Unpaid", 0)
