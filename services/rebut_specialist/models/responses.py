"""OpenAI's Responses API, with nothing kept on the server: each request carries the reasoning so far."""

import hashlib
import json

from rebut_specialist.conversation import Conversation, Message, ModelMessage, ToolResult, UserMessage
from rebut_specialist.models.base import (
    BAD_ARGUMENTS,
    CUT_OFF,
    NOTHING,
    Body,
    CallOptions,
    Completion,
    ModelApi,
    ResponseReader,
    opening,
    read_call,
    without_nulls,
)


class ResponsesReader(ResponseReader):
    def __init__(self) -> None:
        super().__init__()
        self._items: dict[int, Body] = {}
        self._response: Body = {}

    def fold(self, event: Body) -> None:
        match event:
            case {"type": "response.output_item.done", "item": item}:
                self._items[event.get("output_index", len(self._items))] = item
            case {"delta": str(piece)}:
                self.written += len(piece)
            case {"type": "response.completed" | "response.incomplete" | "response.failed", "response": response}:
                self._end(response)
            case {"output": list()}:
                self._end(event)

    def _end(self, response: Body) -> None:
        self._response, self.finished = response, response.get("status") != "failed"
        self.error = response.get("error")

    def result(self) -> Completion:
        # Encrypted reasoning is whole in an item's own last event. Not every server sends one for each item.
        streamed, listed = [item for _, item in sorted(self._items.items())], self._response.get("output") or []
        items = [without_nulls(item) for item in max(streamed, listed, key=len)]
        read = [
            read_call(item["call_id"], item.get("name"), item.get("arguments"))
            for item in items
            if item["type"] == "function_call"
        ]
        calls = [call for call in read if call]
        messages = [item for item in items if item["type"] == "message"]
        answers = [message for message in messages if message.get("phase") != "commentary"] or messages
        parts = answers[-1]["content"] if answers else []
        text = "".join(part.get("text") or "" for part in parts)

        reason = (self._response.get("incomplete_details") or {}).get("reason")
        fault = refusal = None
        if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
            refusal = reason or "refusal"
        elif reason or self._response.get("status") == "incomplete":
            fault = CUT_OFF
        elif None in read:
            fault = BAD_ARGUMENTS
        message = ModelMessage(text, calls, items if text or calls else [])  # reasoning alone may not be sent back
        return Completion(message, reason or self._response.get("status") or "", fault, refusal)


class Responses(ModelApi):
    sdk, path, reader = "openai", "/responses", ResponsesReader
    limit_fields = ("max_output_tokens",)
    optional_fields = ("include", "prompt_cache_key", "safety_identifier", "tool_choice")

    def request(self, conversation: Conversation, options: CallOptions, limit: int) -> Body:
        items: list[Body] = [
            {"role": "system", "content": conversation.system},  # as `instructions`, some models would not cache it
            {"role": "user", "content": _opening(conversation)},
        ]
        for message in conversation.history(options.author):
            items += _items(message)
        body: Body = {
            "model": options.model,
            "tools": [{"type": "function", **vars(tool), "strict": False} for tool in conversation.tools],
            "input": items,
            "max_output_tokens": limit,
            "stream": True,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "safety_identifier": options.user,  # without it, a block can hit the whole organisation
        }
        if options.caching:
            body["prompt_cache_key"] = hashlib.sha256(conversation.context.encode()).hexdigest()[:32]
        if options.schema and "json_schema" not in options.refused:
            schema = {"type": "json_schema", "name": "reply", "strict": True, "schema": conversation.schema}
            body["text"] = {"format": schema}
        if conversation.must_reply:
            body["tool_choice"] = "none"
        return body

    def set_effort(self, body: Body, effort: str) -> None:
        body["reasoning"] = (body.get("reasoning") or {}) | {"effort": effort}

    def add_note(self, body: Body, text: str) -> None:
        body["input"].append({"role": "user", "content": text})

    def dispensable(self, body: Body) -> set[str]:
        return super().dispensable(body) | ({"json_schema"} if "text" in body else set())


def _items(message: Message) -> list[Body]:
    match message:
        case UserMessage():
            return [{"role": "user", "content": message.text}]
        case ToolResult():
            return [{"type": "function_call_output", "call_id": message.call, "output": message.text}]
        case ModelMessage(original=[_, *_]):
            return message.original
    return [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)}
        for call in message.calls
    ] or [{"role": "assistant", "content": message.text or NOTHING}]


def _opening(conversation: Conversation) -> str | list[Body]:
    if not conversation.images:  # not every server takes a message in parts
        return f"{conversation.context}\n\n{conversation.instructions}"
    return opening(
        conversation,
        lambda text: {"type": "input_text", "text": text},
        lambda image: {"type": "input_image", "image_url": image.url, "detail": "auto"},
    )
