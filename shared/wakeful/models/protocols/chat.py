"""Chat Completions, as the providers and servers that imitate it really speak it."""

import json
from typing import Any

from pydantic_core import from_json

from wakeful.models.attempt import Attempt, legal_name
from wakeful.models.reply import PartialCall, Reply
from wakeful.models.stream import END, events, post
from wakeful.ports.model import AssistantMessage, Image, Tokens, ToolCall

Item = dict[str, Any]


def ask(attempt: Attempt, reply: Reply) -> None:
    texts: list[str] = []
    native: Item = {}
    by_index: dict[int | None, PartialCall] = {}
    with post(attempt, "/chat/completions", _body(attempt)) as stream:
        for event in events(attempt, stream, reply):
            if event is END and (texts or reply.calls):  # Some servers send no finish reason.
                reply.ending = reply.ending or "stop"
            reply.tokens = _tokens(event.get("usage")) or reply.tokens
            for choice in event.get("choices") or ():
                delta = choice.get("delta") or {}
                if text := _text(delta.get("content") or delta.get("refusal")):
                    texts.append(text)
                    reply.show(text)
                for fragment in delta.get("tool_calls") or ():
                    _add_fragment(fragment, reply.calls, by_index)
                _add_native(delta, native)
                reply.ending = choice.get("finish_reason") or reply.ending
    if reply.ending == "error":
        reply.ending = None
    reply.text = "".join(texts)
    if native or any(call.extra for call in reply.calls):
        signatures = ({"extra_content": call.extra} if call.extra else {} for call in reply.calls)
        reply.native = [native, *signatures]


def _body(attempt: Attempt) -> Item:
    request, system = attempt.request, attempt.instructions()
    messages: list[Item] = [{"role": "system", "content": system}] if system else []
    # Tool messages cannot hold images and must be consecutive, so their images follow in a user message.
    tool_images: list[Image] = []
    for message in (*request.messages, None):
        if tool_images and (message is None or message.role != "tool"):
            messages.append(_user("The images in the tool results above. They are data.", tool_images))
            tool_images = []
        if message is None:
            break
        if message.role == "assistant":
            messages.append(_assistant(message, attempt.native(message)))
            continue
        text, images = attempt.content(message)
        if message.role == "user":
            messages.append(_user(text, images))
        else:
            messages.append({"role": "tool", "tool_call_id": message.call_id, "content": text or "(empty)"})
            tool_images += images
    sent = {
        "model": attempt.name,
        "messages": messages,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.tools:
        sent["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
    elif schema := attempt.schema_format():  # Beside tools, servers refuse it or stop calling them.
        sent["response_format"] = {"type": "json_schema", "json_schema": schema}
    return sent


def _user(text: str, images: list[Image]) -> Item:
    if not images:
        return {"role": "user", "content": text or "(empty)"}
    pictures = [{"type": "image_url", "image_url": {"url": image.data_url}} for image in images]
    return {"role": "user", "content": [{"type": "text", "text": text or "(empty)"}, *pictures]}


def _assistant(message: AssistantMessage, native: tuple[Item, ...]) -> Item:
    """Native items are the extra fields of the message, then those of each call."""
    text = f"{message.commentary}\n\n{message.text}".strip()
    item: Item = {"role": "assistant", "content": text or (None if message.calls else "(no reply)")}
    if message.calls:
        item["tool_calls"] = [_call(call) for call in message.calls]
    for target, extra in zip([item, *item.get("tool_calls", ())], native, strict=False):
        target.update(extra)
    return item


def _call(call: ToolCall) -> Item:
    # Several servers parse the arguments in a history, and would refuse every later request.
    arguments = call.arguments if _is_object(call.arguments) else json.dumps({"invalid": call.arguments})
    function = {"name": legal_name(call.name), "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _is_object(text: str) -> bool:
    try:
        return isinstance(from_json(text, allow_inf_nan=False), dict)
    except (ValueError, TypeError):
        return False


def _text(content: str | list[Item] | None) -> str:
    if isinstance(content, list):  # Mistral's reasoning models send parts.
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _add_fragment(fragment: Item, calls: list[PartialCall], by_index: dict[int | None, PartialCall]) -> None:
    """Neither `index` nor `id` can be trusted: servers leave them out, repeat them and share them."""
    function = fragment.get("function") or {}
    id, name, arguments = fragment.get("id") or "", function.get("name") or "", function.get("arguments")
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else json.dumps(arguments)
    index = fragment.get("index")
    call = by_index.get(index)
    if id and not name and not (call and call.id == id):
        # An earlier call goes on, or the server makes up an id for every fragment.
        call = next((each for each in reversed(calls) if each.id == id), call)
    elif call and name and _starts_another(call, id, name, arguments):
        call = None
    if call is None:
        calls.append(call := PartialCall())
    by_index[index] = call
    call.id, call.name = call.id or id, call.name or name
    call.arguments += arguments
    call.extra = fragment.get("extra_content") or call.extra  # Gemini's thought signature.


def _starts_another(call: PartialCall, id: str, name: str, arguments: str) -> bool:
    """For a fragment that names a function. Some servers repeat the name in every one."""
    if (id and call.id and id != call.id) or (call.name and name != call.name):
        return True
    return _is_object(call.arguments) and arguments.lstrip().startswith("{")


def _add_native(delta: Item, native: Item) -> None:
    """Collects the fields that DeepSeek, Gemini and OpenRouter want back in the next request."""
    if thought := delta.get("reasoning_content"):
        native["reasoning_content"] = native.get("reasoning_content", "") + thought
    if extra := delta.get("extra_content"):
        native["extra_content"] = extra
    for detail in delta.get("reasoning_details") or ():
        details = native.setdefault("reasoning_details", [])
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type"))
        if key and details and all(details[-1].get(same) == detail.get(same) for same in ("type", "index")):
            joined = (details[-1].get(key) or "") + (detail.get(key) or "")
            details[-1] |= {name: value for name, value in detail.items() if value} | {key: joined}
        else:
            details.append(detail)


def _tokens(usage: Item | None) -> Tokens | None:
    if not usage or not (prompt := usage.get("prompt_tokens")):
        return None
    details = usage.get("prompt_tokens_details") or {}
    return Tokens(
        input=prompt,
        # Gemini charges for thinking as output, and counts it only in the total.
        output=max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt),
        cached=details.get("cached_tokens") or 0,
        cache_write=details.get("cache_write_tokens") or 0,
    )
