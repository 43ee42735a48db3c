"""OpenAI's Responses API, with nothing stored at the provider."""

from hashlib import sha256
from typing import Any

from wakeful.models.attempt import Attempt, legal_name
from wakeful.models.failures import failure
from wakeful.models.reply import PartialCall, Reply
from wakeful.models.stream import events, post
from wakeful.ports.model import AssistantMessage, Tokens, ToolCall

PATH = "/responses"
Item = dict[str, Any]


def ask(attempt: Attempt, reply: Reply) -> None:
    items: list[Item] = []
    shown: list[str] = []
    phase = None
    with post(attempt, PATH, _body(attempt)) as stream:
        for event in events(attempt, stream, reply):
            match event.get("type"):
                case "response.output_text.delta" | "response.refusal.delta":
                    if phase != "commentary" and event["delta"]:
                        reply.show(event["delta"])
                        shown.append(event["delta"])
                case "response.output_item.added":
                    phase = event["item"].get("phase")
                case "response.output_item.done":
                    items.append(event["item"])
                case "response.failed":
                    raise failure(attempt.endpoint, attempt.id, None, event["response"])
                case "response.completed" | "response.incomplete":
                    response = event["response"]
                    reason = (response.get("incomplete_details") or {}).get("reason") or "stop"
                    reply.ending = "length" if reason == "max_output_tokens" else reason
                    reply.tokens = tokens(response.get("usage"))
                    _take(items or response.get("output") or [], reply)
                    # Keeps text that was only streamed: an empty reply would mean "nothing to report".
                    reply.text = reply.text or "".join(shown)


def _body(attempt: Attempt) -> Item:
    request, name = attempt.request, attempt.name
    items: list[Item] = []
    for message in request.messages:
        if message.role == "assistant":
            items += _assistant_items(message, attempt.native(message))
            continue
        text, images = attempt.content(message)
        content: str | list[Item] = text
        if images:
            content = [{"type": "input_text", "text": text}]
            content += [{"type": "input_image", "image_url": i.data_url, "detail": "auto"} for i in images]
        if message.role == "user":
            items.append({"role": "user", "content": content})
        else:
            items.append({"type": "function_call_output", "call_id": message.call_id, "output": content})
    sent: dict[str, Any] = {"model": name, "instructions": attempt.instructions(), "input": items}
    sent |= {"stream": True, "store": False}
    if not name.startswith(("gpt-3", "gpt-4", "chatgpt-")):  # These do not reason, and refuse the field.
        sent["include"] = ["reasoning.encrypted_content"]
    if request.tools:
        sent["tools"] = [{"type": "function", **vars(tool), "strict": False} for tool in request.tools]
    if schema := attempt.schema_format():
        sent["text"] = {"format": {"type": "json_schema", **schema}}
    if key := request.cache_key:
        sent["prompt_cache_key"] = key if len(key) <= 64 else sha256(key.encode()).hexdigest()
    return sent


def _assistant_items(message: AssistantMessage, native: tuple[Item, ...]) -> list[Item]:
    calls = map(_call_item, message.calls)
    if not native:
        texts = (text for text in (message.commentary, message.text) if text)
        return [*({"role": "assistant", "content": text} for text in texts), *calls]
    items = []
    for item in native:
        if item["type"] != "function_call":
            items.append(item)
        elif call := next(calls, None):
            items.append(item | call)
    return [*items, *calls]


def _call_item(call: ToolCall) -> Item:
    name = legal_name(call.name)
    return {"type": "function_call", "call_id": call.id, "name": name, "arguments": call.arguments}


def _take(items: list[Item], reply: Reply) -> None:
    texts: list[str] = []
    commentary: list[str] = []
    native: list[Item] = []
    for item in items:
        if item["type"] == "message":
            said = "".join(part.get("text") or part.get("refusal") or "" for part in item["content"])
            (commentary if item.get("phase") == "commentary" else texts).append(said)
            native.append(item)
        elif item["type"] == "function_call":
            reply.calls.append(PartialCall(item.get("call_id") or "", item["name"], item["arguments"]))
            # Only the position and id are kept, since the call is in the message and may be large.
            native.append({key: item[key] for key in ("type", "id") if key in item})
        elif item["type"] == "reasoning" and item.get("encrypted_content"):
            native.append(item)
    while native and native[-1]["type"] == "reasoning":  # The API refuses reasoning that no item follows.
        native.pop()
    if any(item["type"] == "reasoning" or item.get("phase") for item in native):
        reply.native = native
    reply.text, reply.commentary = ("\n\n".join(filter(None, each)) for each in (texts, commentary))


def tokens(usage: Item | None) -> Tokens | None:
    if not usage:
        return None
    details = usage.get("input_tokens_details") or {}
    return Tokens(
        input=usage.get("input_tokens") or 0,
        output=usage.get("output_tokens") or 0,
        cached=details.get("cached_tokens") or 0,
        cache_write=details.get("cache_write_tokens") or 0,
    )
