"""How the model server words an answer in each API, whole or as a stream of events."""

import json
from uuid import uuid4

from tests.support.rules import THOUGHT, seal, signature


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def chat_completion(asked, text, calls, stop, written):
    message, read, hidden = {"role": "assistant", "content": None if calls else text}, asked.size // 4, 0
    if calls:
        message["tool_calls"] = [
            {"id": uuid4().hex[:9], "type": "function", "function": {"name": name, "arguments": as_text(arguments)}}
            for name, arguments in calls
        ]
    if asked.model.startswith("deepseek"):
        message["reasoning_content"] = THOUGHT
    elif asked.model.startswith("gemini"):
        hidden = 50
        for call in message.get("tool_calls", [])[:1]:
            call["extra_content"] = {"google": {"thought_signature": seal(call["function"]["name"])}}
    elif asked.model.startswith("mistral") and not calls:
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}
        message["content"] = [thinking, {"type": "text", "text": text}]
    elif asked.model.startswith("openrouter/"):
        message["reasoning_details"] = [{"type": "reasoning.text", "index": 0, "text": THOUGHT, "signature": "signed"}]
    elif asked.model.startswith("qwen") and not calls:
        message["content"] = f"<think>\n{THOUGHT}\n</think>\n\n{text}"
    return {
        "id": "chatcmpl-mock",
        "object": "chat.completion",
        "created": 0,
        "model": asked.model,
        "choices": [{"index": 0, "message": message, "finish_reason": stop or ("tool_calls" if calls else "stop")}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written + hidden},
    }


def chat_events(completion, request):
    choice, chunk = completion["choices"][0], completion | {"object": "chat.completion.chunk", "usage": None}
    message = dict(choice["message"])
    calls, deltas = message.pop("tool_calls", []), [message]
    if isinstance(message["content"], str):
        message["content"], rest = halves(message["content"])
        deltas.append({"content": rest})
    for index, call in enumerate(calls):
        start, rest = halves(call["function"]["arguments"])
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": start}}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": rest}}]})
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if request.get("stream_options") or completion["model"].startswith("mistral"):
        yield chunk | {"choices": [], "usage": completion["usage"]}
    yield "[DONE]"


def message(asked, text, calls, stop, written):
    body = asked.body
    thinking = {"type": "thinking", "thinking": THOUGHT, "signature": signature(body, len(body["messages"]))}
    uses = [
        {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": arguments}
        for name, arguments in calls
    ]
    return {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": asked.model,
        "content": [thinking, *(uses or [{"type": "text", "text": text}])],
        "stop_reason": stop or ("tool_use" if calls else "end_turn"),
        "stop_details": {"type": "refusal", "category": "cyber"} if stop == "refusal" else None,
        "stop_sequence": None,
        "usage": {"input_tokens": asked.size // 4, "output_tokens": written},
    }


def message_events(whole, request):
    usage, ending = whole["usage"], {name: whole[name] for name in ("stop_reason", "stop_details", "stop_sequence")}
    start = whole | dict.fromkeys(ending) | {"content": [], "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "tool_use":
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(as_text(block["input"]))]
        else:
            empty = {name: "" for name in block if name != "type"}
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in empty]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage["output_tokens"]}}
    yield {"type": "message_stop"}


def response(asked, text, calls, stop, written):
    name, read = uuid4().hex, asked.size // 4
    reasoning = {"type": "reasoning", "id": f"rs_{name}", "summary": [], "encrypted_content": seal(f"rs_{name}")}
    content = [{"type": "output_text", "text": text, "annotations": []}]
    items = [_call_item(f"{name}_{index}", *call) for index, call in enumerate(calls)] or [
        {"type": "message", "id": f"msg_{name}", "role": "assistant", "phase": "final_answer", "content": content}
    ]
    return {
        "id": f"resp_{name}",
        "object": "response",
        "created_at": 0,
        "model": asked.model,
        "status": "incomplete" if stop else "completed",
        "incomplete_details": {"reason": stop} if stop else None,
        "output": [reasoning, *(item | {"status": "completed"} for item in items)],
        "usage": {"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
    }


def _call_item(number, name, arguments):
    item = {"id": f"fc_{number}", "call_id": f"call_{number}", "name": name}
    if as_text(arguments).startswith("{"):
        return {"type": "function_call", **item, "arguments": as_text(arguments)}
    return {"type": "custom_tool_call", **item, "input": arguments}


def response_events(whole, request):
    yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        place = {"item_id": item["id"], "output_index": index}
        empty = {"content": [], "encrypted_content": "not yet whole", "arguments": ""}
        begun = {name: empty.get(name, value) for name, value in item.items()}
        yield {"type": "response.output_item.added", "output_index": index, "item": begun}
        if item["type"] == "message":
            yield {
                "type": "response.output_text.delta",
                **place,
                "content_index": 0,
                "delta": item["content"][0]["text"],
            }
        elif item["type"] == "function_call":
            yield {"type": "response.function_call_arguments.delta", **place, "delta": item["arguments"]}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{whole['status']}", "response": whole}


WIRES = {
    "chat": (chat_completion, chat_events),
    "messages": (message, message_events),
    "responses": (response, response_events),
}
