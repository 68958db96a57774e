"""Chat Completions, which nearly every server speaks, each with habits of its own."""

import hashlib
import json
import re
from collections.abc import Collection
from uuid import uuid4

from rebut_specialist.conversation import Call, Conversation, ModelMessage, ToolResult, UserMessage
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
from rebut_specialist.models.deltas import join

STANDARD = {"role", "content", "tool_calls"}
"""The fields of an assistant's message that every server takes."""
TOO_LONG = re.compile(r"length|max_tokens")
UNSAFE = re.compile(r"content_filter|safety|sensitive|refusal|prohibited|guardrail")
BROKEN = re.compile(r"error|insufficient|abort")


class ChatReader(ResponseReader):
    def __init__(self) -> None:
        super().__init__()
        self._message: Body = {}
        self._reason = ""

    def fold(self, event: Body) -> None:
        for choice in (event.get("choices") or [])[:1]:
            if delta := choice.get("delta"):
                join(self._message, delta)
                self.written += sum(len(str(piece)) for name, piece in delta.items() if piece and name != "role")
            elif choice.get("message") and not self._message:
                self._message, self.finished = choice["message"], True
            self._reason = str(choice.get("finish_reason") or self._reason).lower()
            self.finished |= bool(self._reason)
            if choice.get("error") or BROKEN.search(self._reason):
                self.error = choice.get("error") or self.error or f"it stopped with the reason {self._reason}"
        if TOO_LONG.search(self._reason):  # some gateways also report that as an error
            self.error = None

    def result(self) -> Completion:
        message = {name: value for name, value in without_nulls(self._message).items() if value != []}
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        calls = _calls(message.get("tool_calls", []))
        fault = refusal = None
        if UNSAFE.search(self._reason) or message.get("refusal"):
            refusal = "refusal" if message.get("refusal") else self._reason
        elif TOO_LONG.search(self._reason):
            fault = CUT_OFF
        elif calls is None or "malformed" in self._reason:
            fault = BAD_ARGUMENTS
        if calls:
            message["tool_calls"] = [*map(_tool_call, calls, message["tool_calls"])]
        elif not content:
            message["content"] = NOTHING
        original = {"content": None} | message | {"role": "assistant"}
        return Completion(ModelMessage(content, calls or [], [original]), self._reason, fault, refusal)


class ChatCompletions(ModelApi):
    sdk, path, reader = "openai", "/chat/completions", ChatReader
    limit_fields = ("max_tokens", "max_completion_tokens")
    optional_fields = ("stream_options", "prompt_cache_key", "safety_identifier", "tool_choice")

    def request(self, conversation: Conversation, options: CallOptions, limit: int) -> Body:
        body: Body = {
            "model": options.model,
            "tools": [{"type": "function", "function": vars(tool)} for tool in conversation.tools],
            "messages": [
                {"role": "system", "content": conversation.system},
                {"role": "user", "content": _opening(conversation)},
            ],
            "stream": True,
        }
        for message in conversation.history(options.author):
            match message:
                case UserMessage():
                    self.add_note(body, message.text)
                case ToolResult():
                    body["messages"].append({"role": "tool", "tool_call_id": message.call, "content": message.text})
                case ModelMessage():
                    body["messages"].append(_assistant(message, options.refused))
        # OpenAI refuses the older name, and other servers ignore or refuse the newer.
        renamed = options.first_party != ("limit_name" in options.refused)
        body["max_completion_tokens" if renamed else "max_tokens"] = limit
        if "stream" not in options.refused:
            body["stream_options"] = {"include_usage": True}
        if options.schema and "json_schema" not in options.refused:
            schema = {"name": "reply", "strict": True, "schema": conversation.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif conversation.must_reply and "json_object" not in options.refused:
            body["response_format"] = {"type": "json_object"}
        if conversation.must_reply:
            body["tool_choice"] = "none"
        if options.first_party:  # or the project's logging setting would decide whether the code is kept there
            body |= {"store": False, "safety_identifier": options.user}
        if options.first_party and options.caching:  # other servers cache by themselves
            body["prompt_cache_key"] = hashlib.sha256(conversation.context.encode()).hexdigest()[:32]
        return body

    def set_effort(self, body: Body, effort: str) -> None:
        body["reasoning_effort"] = effort

    def add_note(self, body: Body, text: str) -> None:
        """Some chat templates take no user's message after a tool's or after another, so it joins the last one."""
        last = body["messages"][-1]
        if last["role"] not in ("user", "tool"):
            body["messages"].append({"role": "user", "content": text})
        elif isinstance(last["content"], list):
            last["content"].append({"type": "text", "text": text})
        else:
            last["content"] += f"\n\n{text}"

    def set_limit(self, body: Body, limit: int) -> None:
        """Also has a coding agent's stream report its usage."""
        super().set_limit(body, limit)
        if body.get("stream"):
            body["stream_options"] = {"include_usage": True}

    def dispensable(self, body: Body) -> set[str]:
        schema = {body["response_format"]["type"]} if "response_format" in body else set()
        answers = [set(message) - STANDARD for message in body["messages"] if message["role"] == "assistant"]
        # A field that some answer lacks may be named for its absence.
        return super().dispensable(body) | schema | (set.intersection(*answers) if answers else set())


def _calls(given: list[Body]) -> list[Call] | None:
    """None if any is broken. One whose id is missing or taken gets a new one."""
    calls: list[Call] = []
    for item in given:
        function, identifier = item.get("function") or {}, item.get("id")
        if not identifier or any(call.id == str(identifier) for call in calls):
            identifier = uuid4().hex[:9]
        if not (call := read_call(identifier, function.get("name"), function.get("arguments"))):
            return None
        calls.append(call)
    return calls


def _tool_call(call: Call, original: Body) -> Body:
    extras = {name: value for name, value in without_nulls(original).items() if name != "index"}
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return extras | {"id": call.id, "type": "function", "function": function}


def _assistant(message: ModelMessage, refused: Collection[str]) -> Body:
    if message.original:
        return {name: value for name, value in message.original[0].items() if name not in refused}
    if not message.calls:
        return {"role": "assistant", "content": message.text or NOTHING}
    calls = [_tool_call(call, {}) for call in message.calls]
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls}


def _opening(conversation: Conversation) -> str | list[Body]:
    if not conversation.images:  # not every server takes a message in parts
        return f"{conversation.context}\n\n{conversation.instructions}"
    return opening(
        conversation,
        lambda text: {"type": "text", "text": text},
        lambda image: {"type": "image_url", "image_url": {"url": image.url}},
    )
