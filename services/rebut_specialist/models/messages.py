"""Anthropic's Messages API."""

from typing import Any

from rebut_specialist.conversation import Conversation, Image, Message, ModelMessage, ToolResult, UserMessage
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

FAULTS = {
    "max_tokens": CUT_OFF,
    "model_context_window_exceeded": CUT_OFF,
    "pause_turn": CUT_OFF,
    "schema_enforcement_failed": "Your answer did not keep to the reply's schema.",
}
LEAST_THINKING = 1024


class MessagesReader(ResponseReader):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Body] = {}
        self._ending: Body = {}

    def fold(self, event: Body) -> None:
        match event:
            case {"type": "content_block_start", "index": index, "content_block": block}:
                self._blocks[index] = without_nulls(block)
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                for name, piece in delta.items():
                    if name != "type" and isinstance(piece, str):
                        self._blocks[index][name] = self._blocks[index].get(name, "") + piece
                        self.written += len(piece)
            case {"type": "message_delta", "delta": delta}:
                self._ending |= without_nulls(delta)
                self.finished = "stop_reason" in self._ending
            case {"content": list(blocks)}:
                self._blocks = dict(enumerate(map(without_nulls, blocks)))
                self._ending, self.finished = event, True

    def result(self) -> Completion:
        # The API sends blank text, and refuses to be sent it.
        blocks = [block for block in self._blocks.values() if block["type"] != "text" or block["text"].strip()]
        stop_reason = self._ending.get("stop_reason") or ""
        calls, fault, refusal = [], FAULTS.get(stop_reason), None
        for block in blocks:
            if "input" in block:
                call = read_call(block["id"], block["name"], block.pop("partial_json", "") or block["input"])
                if call is None:
                    fault = fault or BAD_ARGUMENTS
                    continue
                block["input"] = call.arguments
                if block["type"] == "tool_use":  # the server runs the other kinds itself
                    calls.append(call)
        if stop_reason == "refusal":
            refusal = str((self._ending.get("stop_details") or {}).get("category") or "refusal")
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        return Completion(ModelMessage(text, calls, blocks if text or calls else []), stop_reason, fault, refusal)


class Messages(ModelApi):
    sdk, path, reader = "anthropic", "/v1/messages", MessagesReader
    limit_fields = ("max_tokens",)
    optional_fields = ("tool_choice",)

    def request(self, conversation: Conversation, options: CallOptions, limit: int) -> Body:
        system = [_text(conversation.system)]
        messages: list[Any] = [{"role": "user", "content": opening(conversation, _text, _image)}]
        for message in conversation.history(options.author):
            role = "assistant" if isinstance(message, ModelMessage) else "user"
            if messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            messages[-1]["content"] += _blocks(message)
        if options.caching:  # for the role's next turn, the other roles of this one, and the next step
            for block in (system[0], messages[0]["content"][0], messages[-1]["content"][-1]):
                block["cache_control"] = {"type": "ephemeral"}
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in conversation.tools
        ]
        body = {"model": options.model, "max_tokens": limit, "tools": tools, "system": system, "messages": messages}
        if options.schema and "json_schema" not in options.refused:
            from anthropic import transform_schema  # the SDK is slow to load, and by now it is loaded

            body["output_config"] = {"format": {"type": "json_schema", "schema": transform_schema(conversation.schema)}}
        if conversation.must_reply:
            body["tool_choice"] = {"type": "none"}
        return body | {"stream": True}

    def set_effort(self, body: Body, effort: str) -> None:
        body.setdefault("output_config", {})["effort"] = effort

    def add_note(self, body: Body, text: str) -> None:
        """The API takes a system message at the end, and no user's after it."""
        messages = body["messages"]
        messages.insert(len(messages) - (messages[-1]["role"] == "system"), {"role": "user", "content": text})

    def set_limit(self, body: Body, limit: int) -> None:
        """Also lowers a coding agent's budget for thinking, which must be less than the limit."""
        super().set_limit(body, limit)
        thinking = body.get("thinking")
        if isinstance(thinking, dict) and thinking.get("budget_tokens", 0) >= limit:
            fits = limit >= 2 * LEAST_THINKING
            body["thinking"] = thinking | {"budget_tokens": limit // 2} if fits else {"type": "disabled"}

    def dispensable(self, body: Body) -> set[str]:
        schema = {"json_schema"} if "format" in body.get("output_config", {}) else set()
        return super().dispensable(body) | schema


def _image(image: Image) -> Body:
    return {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}


def _text(text: str) -> Body:
    return {"type": "text", "text": text}


def _blocks(message: Message) -> list[Body]:
    match message:
        case UserMessage():
            return [_text(message.text)]
        case ToolResult():
            return [{"type": "tool_result", "tool_use_id": message.call, "content": message.text}]
        case ModelMessage(original=[_, *_], follows_edit=False):  # thinking is signed over all that precedes it
            return [dict(block) for block in message.original]
    calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in message.calls]
    text = [_text(message.text)] if message.text.strip() else []
    return text + calls or [_text(NOTHING)]
