import json
import re

import pytest

from tests.support.model_server import Fault, calls, sse
from wakeful.engine.compaction import compact
from wakeful.ports.model import (
    MalformedCall,
    ModelError,
    ModelUnavailable,
    Progress,
    ReplyTooLong,
    Tokens,
    ToolMessage,
    ToolSpec,
    UserMessage,
)

LLAMA = "local:llama"


def stream(*deltas, finish="stop", usage=None):
    end = {"choices": [{"delta": {}, "finish_reason": finish}], "usage": usage}
    return sse(*({"choices": [{"delta": delta}]} for delta in deltas), end, "[DONE]")


def piece(name=None, arguments=None, **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]}


ONE, TWO = [("a", {"n": 1})], [("a", {"n": 1}), ("a", {"n": 2})]
FRAGMENTS = {
    "no id": ([piece("a", '{"n"', index=0), piece(None, ":1}", index=0)], ONE),
    "no id and no index": ([piece("a", '{"n"'), piece(None, ":1}")], ONE),
    "a late id": ([piece("a", '{"n"', index=0), piece(None, ":1}", index=0, id="x")], ONE),
    "all repeated": ([piece("a", part, index=0, id="x") for part in ('{"n"', ":1}", "")], ONE),
    "a new id each time": ([piece("a", '{"n"', index=0, id="x"), piece(None, ":1}", index=0, id="y")], ONE),
    "arguments as an object": ([piece("a", {"n": 1}, index=0, id="x")], ONE),
    "no arguments": ([piece("a", index=0, id="x")], [("a", {})]),
    "a shared index": ([piece("a", '{"n":1}', index=0, id="x"), piece("a", '{"n":2}', index=0, id="y")], TWO),
    "a shared index and no id": ([piece("a", '{"n":1}', index=0), piece("a", '{"n":2}', index=0)], TWO),
    "a shared id": ([piece("a", '{"n":1}', index=0, id="x"), piece("a", '{"n":2}', index=1, id="x")], TWO),
    "interleaved": (
        [piece("a", index=0), piece("a", '{"n":2}', index=1), piece(None, '{"n":1}', index=0)],
        TWO,
    ),
    "interleaved on one index": (
        [piece("a", index=0, id="x"), piece("a", '{"n":2}', index=0, id="y"), piece(None, '{"n":1}', id="x")],
        TWO,
    ),
}


@pytest.mark.parametrize(("deltas", "expected"), FRAGMENTS.values(), ids=FRAGMENTS)
def test_fragments_become_whole_calls_with_ids_of_their_own(ask, deltas, expected):
    calls = ask(LLAMA, stream(*deltas)).message.calls
    assert [(call.name, json.loads(call.arguments)) for call in calls] == expected
    assert len({call.id for call in calls} - {""}) == len(expected)


def answered(message):
    return [UserMessage(text="Hi"), message, *(ToolMessage(call_id=c.id, text="ok") for c in message.calls)]


def test_an_id_from_an_earlier_step_is_not_used_again(ask):
    reply = stream(piece("a", "{}", id="call_0"))
    first = ask(LLAMA, reply).message
    assert first.calls[0].id == "call_0" != ask(LLAMA, reply, *answered(first)).message.calls[0].id


def test_what_a_provider_wants_back_is_echoed_to_it_alone(ask, model_server):
    signature = {"google": {"thought_signature": "signed"}}
    detail = {"type": "reasoning.text", "index": 0}
    deltas = [
        {"reasoning_content": "Let ", "reasoning_details": [{**detail, "text": "Let "}]},
        {"reasoning_content": "me.", "reasoning_details": [{**detail, "text": "me.", "signature": "s"}]},
        piece("a", "{}", id="x", extra_content=signature),
        piece("b", "{}", id="y"),
    ]
    history = answered(ask(LLAMA, stream(*deltas)).message)
    ask(LLAMA, "Done.", *history)
    ask("local:other", "Done.", *history)
    own, other = (request.items[2] for request in model_server.requests[1:])
    assert [call.get("extra_content") for call in own["tool_calls"]] == [signature, None]
    assert own["reasoning_content"] == "Let me."
    assert own["reasoning_details"] == [{**detail, "text": "Let me.", "signature": "s"}]
    assert set(other) == {"role", "content", "tool_calls"}
    assert "signed" not in json.dumps(other)


@pytest.mark.parametrize("arguments", ['{"path": "a', ""])
def test_a_call_that_was_cut_off_cannot_run_and_does_not_spoil_the_history(ask, model_server, arguments):
    message = ask(LLAMA, stream(piece("my.tool", arguments, id="x"), finish="length")).message
    with pytest.raises(json.JSONDecodeError):
        json.loads(message.calls[0].arguments)
    ask(LLAMA, "Sorry.", *answered(message))
    function = model_server.requests[1].items[2]["tool_calls"][0]["function"]
    assert (function["name"], type(json.loads(function["arguments"]))) == ("my_tool", dict)


def test_a_character_split_between_chunks_is_joined(ask):
    assert ask(LLAMA, stream({"content": "\ud83d"}, {"content": "\ude42"})).message.text == "🙂"


def test_a_refusal_is_the_reply(ask):
    assert ask(LLAMA, stream({"refusal": "No."})).message.text == "No."


def test_done_ends_a_reply_that_has_no_finish_reason_but_not_an_empty_stream(ask):
    assert ask(LLAMA, stream({"content": "Hi"}, finish=None)).message.text == "Hi"
    with pytest.raises(ModelUnavailable):
        ask(LLAMA, sse("[DONE]"))


def test_thinking_that_only_the_total_shows_counts_as_output(ask):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 50}
    assert ask(LLAMA, stream({"content": "Hi"}, usage=usage)).tokens == Tokens(input=10, output=40)


def test_a_schema_never_keeps_a_model_from_its_tools(ask, model_server):
    ask(LLAMA, "{}", tools=[ToolSpec("a", "A.", {})], output_schema={"type": "object"})
    assert "response_format" not in model_server.requests[0].body


def test_a_long_call_with_no_text_can_be_stopped(ask):
    with pytest.raises(ReplyTooLong):
        ask(LLAMA, stream(piece("a", id="x"), *[piece(None, " ")] * 100), progress=Progress(10))


@pytest.mark.parametrize("finish", ["STOP", "end_turn", "eos", "tool_calls"])
def test_other_servers_words_for_a_normal_ending_are_known(ask, finish):
    assert ask(LLAMA, stream({"content": "Hi"}, finish=finish)).message.text == "Hi"


@pytest.mark.parametrize(
    ("finish", "kind"),
    [
        ("content_filter: PROHIBITED_CONTENT", ModelError),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", MalformedCall),
        ("something_new", ModelError),
    ],
)
def test_any_other_ending_is_a_failure_that_names_it(ask, finish, kind):
    with pytest.raises(kind, match=finish) as caught:
        ask(LLAMA, stream(finish=finish))
    assert type(caught.value) is kind


@pytest.mark.parametrize(
    ("sent", "reply"),
    [
        ("<think>\nIs 1 < 2?\n</think>\n\nNO_REPLY", "NO_REPLY"),
        ("<reasoning>One</reasoning><reasoning> two.</reasoning>Paris.", "Paris."),
        ("<thought>All quiet.</thought>", ""),
        ("Use <think>tags</think>.", "Use <think>tags</think>."),
        ("  <b>Bold</b>", "  <b>Bold</b>"),
        ("<thin", "<thin"),
    ],
)
@pytest.mark.parametrize("size", [1, 5, 100])
def test_reasoning_at_the_start_of_the_text_is_neither_shown_nor_the_reply(ask, sent, reply, size):
    shown, deltas = [], ({"content": sent[at : at + size]} for at in range(0, len(sent), size))
    assert ask(LLAMA, stream(*deltas), on_text=shown.append).message.text == "".join(shown) == reply


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_reasoning_whose_opening_tag_was_in_the_prompt_is_not_the_reply(ask, gap):
    assert ask(LLAMA, stream({"content": f"No news.\n</think>{gap}NO_REPLY"})).message.text == "NO_REPLY"


@pytest.mark.parametrize("finish", ["stop", "length"])
def test_reasoning_that_never_ends_is_not_an_empty_reply(ask, finish):
    with pytest.raises(ModelError, match=r"its reasoning|output limit"):
        ask(LLAMA, stream({"content": "<think>Hm"}, finish=finish))


@pytest.fixture
def hosted(model_server):
    for name in ("ANTHROPIC", "GOOGLE", "BEDROCK"):
        model_server.environ |= {f"{name}_BASE_URL": model_server.base_url, f"{name}_API_KEY": "dummy"}
    return model_server.requests


def test_anthropic_gets_an_output_schema_only_in_words(ask, hosted):
    ask("anthropic:claude-haiku-4-5", "{}", output_schema={"type": "object"})
    assert "response_format" not in hosted[0].body
    assert '{"type": "object"}' in hosted[0].instructions


def test_a_server_that_refuses_the_schemas_field_is_asked_without_it(ask, model_server):
    model_server.queue(Fault(400, "response_format.json_schema.strict: Input should be True"))
    assert ask(LLAMA, "{}", output_schema={"type": "object"}).message.text == "{}"
    assert ["response_format" in request.body for request in model_server.requests] == [True, False]


def test_claude_sees_only_legal_argument_names_and_the_tool_gets_its_own(ask, hosted):
    page = {"type": "object", "properties": {"page[size]": {}}}
    schema = {"properties": {"$filter": {"default": {"$a": 1}}, "default": page}, "required": ["$filter"]}

    def call(asked):
        shown = asked.body["tools"][0]["function"]["parameters"]
        (filter, _), (size,) = shown["properties"], shown["properties"]["default"]["properties"]
        assert re.fullmatch(r"[\w.-]+", filter + size) and shown["required"] == [filter]
        assert shown["properties"][filter] == {"default": {"$a": 1}}
        return calls("find", **{filter: "new", "default": {size: 5}})

    (made,) = ask("anthropic:claude-haiku-4-5", call, tools=[ToolSpec("find", "Find.", schema)]).message.calls
    assert json.loads(made.arguments) == {"$filter": "new", "default": {"page[size]": 5}}


def test_bedrocks_gpt_models_speak_responses_and_its_others_chat(ask, hosted):
    for name in ("global.openai.gpt-5.6-sol", "us.openai.gpt-6-luna", "openai.gpt-oss-20b-1:0"):
        ask(f"bedrock:{name}", "Hi")
    assert [request.protocol for request in hosted] == ["responses", "responses", "chat"]


def test_a_call_to_gemini_always_has_a_signature_after_compaction_or_a_change_of_model(ask, hosted):
    signed = {"google": {"thought_signature": "signed"}}
    long_call = piece("a", json.dumps({"text": "x" * 9000}), id="x", extra_content=signed)
    history = answered(ask("google:gemini-3", stream(long_call)).message)
    ask("google:gemini-3", "Done.", *compact(history, 400, str))
    ask("google:gemini-4", "Done.", *history)
    compacted, moved = (request.items[2]["tool_calls"][0] for request in hosted[1:])
    assert (compacted["function"]["arguments"], compacted["extra_content"]) == ("{}", signed)
    assert moved["extra_content"] == {"google": {"thought_signature": "skip_thought_signature_validator"}}
