import pytest

from tests.support.model_server import Fault, sse
from wakeful.engine.compaction import compact
from wakeful.ports.model import ContextOverflow, ModelError, ModelUnavailable, ToolMessage, UserMessage

LUNA = "openai:gpt-5.6-luna"
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "look", "arguments": "{}"}


def said(text, **more):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "content": content, **more}


def stream(*items, stopped_by=None):
    events = []
    for item in items:
        events.append({"type": "response.output_item.added", "item": {**item, "encrypted_content": "early"}})
        for part in item.get("content", ()):
            events.append({"type": f"response.{part['type']}.delta", "delta": [*part.values()][-1]})
        events.append({"type": "response.output_item.done", "item": item})
    response = {"incomplete_details": stopped_by and {"reason": stopped_by}}
    return sse(
        *events, {"type": f"response.{'incomplete' if stopped_by else 'completed'}", "response": response}
    )


@pytest.fixture
def history(ask):
    message = ask(LUNA, stream(THOUGHT, said("Looking.", phase="commentary"), CALL)).message
    return [UserMessage(text="Hi"), message, ToolMessage(call_id="c1", text="seen")]


def test_commentary_is_neither_streamed_nor_the_reply(ask):
    pieces = []
    items = said("Thinking.", phase="commentary"), said("Paris.", phase="final_answer")
    message = ask(LUNA, stream(*items), on_text=pieces.append).message
    assert (message.commentary, message.text, pieces) == ("Thinking.", "Paris.", ["Paris."])


def test_reasoning_and_phases_go_back_whole_and_in_order(ask, history, model_server):
    ask(LUNA, "Done.", *history, cache_key="k" * 100)
    body = model_server.requests[-1].body
    assert body["input"][1:4] == [THOUGHT, said("Looking.", phase="commentary"), CALL]
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert len(body["prompt_cache_key"]) == 64


@pytest.mark.parametrize("other", ["openai:gpt-4.1", "local:llama"])
def test_another_model_gets_the_words_and_the_call_but_no_reasoning(ask, history, model_server, other):
    ask(other, "Done.", *history)
    sent = model_server.requests[-1].text
    assert [word for word in ("Looking.", "look", "encrypted", "fc_1") if word in sent] == [
        "Looking.",
        "look",
    ]


def test_a_conversation_outlives_a_change_of_account(ask, history, model_server):
    model_server.queue(Fault(400, "It could not be verified.", "invalid_encrypted_content"))
    assert ask(LUNA, "Done.", *history).message.text == "Done."
    assert "sealed" not in model_server.requests[-1].text


def test_a_refusal_is_the_reply(ask):
    refusal = {**said(""), "content": [{"type": "refusal", "refusal": "I can't help with that."}]}
    assert ask(LUNA, stream(refusal)).message.text == "I can't help with that."


def test_a_reply_that_was_cut_off_says_so(ask):
    text = ask(LUNA, stream(said("Once upon"), stopped_by="max_output_tokens")).message.text
    assert text.startswith("Once upon\n\n[Cut off")


@pytest.mark.parametrize("reason", ["max_output_tokens", "content_filter"])
def test_a_model_that_was_stopped_before_it_spoke_has_not_replied_with_nothing(ask, reason):
    with pytest.raises(ModelError, match=r"output limit|content filter"):
        ask(LUNA, stream(THOUGHT, stopped_by=reason))


@pytest.mark.parametrize(
    ("code", "kind"),
    [("server_error", ModelUnavailable), ("context_length_exceeded", ContextOverflow), ("bad", ModelError)],
)
def test_a_response_that_fails_in_the_stream_gets_its_class(ask, code, kind):
    with pytest.raises(kind, match="Why") as caught:
        ask(LUNA, sse({"type": "response.failed", "response": {"error": {"code": code, "message": "Why"}}}))
    assert type(caught.value) is kind


@pytest.mark.parametrize("reason", ["reasoning_deadline_exceeded", "max_messages"])
def test_an_ending_that_is_not_known_to_be_normal_is_a_failure(ask, reason):
    with pytest.raises(ModelError, match=reason):
        ask(LUNA, stream(THOUGHT, stopped_by=reason))


def test_an_incomplete_response_with_no_reason_is_a_failure(ask):
    with pytest.raises(ModelError, match="incomplete"):
        ask(LUNA, sse({"type": "response.incomplete", "response": {}}))


def test_text_that_compaction_cut_is_not_sent_again_with_the_reasoning(ask, model_server):
    message = ask(LUNA, stream(THOUGHT, said("long " * 2000, phase="commentary"), CALL)).message
    history = [UserMessage(text="Hi"), message, ToolMessage(call_id="c1", text="seen")]
    ask(LUNA, "Done.", *compact(history, 400, str))
    assert len(model_server.requests[-1].text) < 2000
