"""Anthropic's Messages API."""

import json
import re
from typing import Any

import anthropic
from anthropic.types import Message as Response
from anthropic.types import Usage

from rebut_specialist.conversation import Call, Conversation, Message, ModelMessage, ToolResult, UserMessage
from rebut_specialist.engines.hosted import Answer
from rebut_specialist.engines.tool_loop import CUT_OFF, REFUSED
from rebut_specialist.models.prices import Tokens
from rebut_specialist.models.provider import Provider, Rejection

FAULTS = {
    "max_tokens": CUT_OFF,
    "model_context_window_exceeded": CUT_OFF,
    "pause_turn": CUT_OFF,
    "refusal": REFUSED,
    "schema_enforcement_failed": "Your answer did not keep to the reply's schema.",
}


class Client:
    def __init__(self, provider: Provider, model: str) -> None:
        self.provider, self.model = provider, model
        self.messages = anthropic.AsyncAnthropic(
            api_key=provider.key,
            base_url=provider.url,
            max_retries=provider.endpoint.retries,
            timeout=anthropic.Timeout(1200, connect=10),  # with its default, the SDK refuses long unstreamed answers
            default_headers=provider.sdk_headers(anthropic.omit),
            # A redirect to another host would take the key along: the HTTP client strips only Authorization.
            http_client=anthropic.DefaultAsyncHttpxClient(follow_redirects=False),
            open_telemetry=False,  # or each call would have two spans
        ).messages

    async def send(self, conversation: Conversation, limit: int) -> Answer:
        endpoint = self.provider.endpoint
        system: Any = [_text(conversation.system)]
        messages: list[Any] = [
            {"role": "user", "content": [_text(conversation.context), _text(conversation.instructions)]}
        ]
        for message in conversation.messages:
            role = "assistant" if isinstance(message, ModelMessage) else "user"
            if messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            messages[-1]["content"] += self._blocks(message)
        if endpoint.prompt_caching:  # shared by every role, by the roles of this turn, and by this role's next step
            for block in (system[0], messages[0]["content"][0], messages[-1]["content"][-1]):
                block["cache_control"] = {"type": "ephemeral"}
        options: dict[str, Any] = {}
        if conversation.must_reply or endpoint.schema_with_tools is not False:
            schema = anthropic.transform_schema(conversation.schema)
            options["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        if conversation.must_reply:
            options["tool_choice"] = {"type": "none"}
        try:
            response = await self.messages.create(
                model=self.model,
                max_tokens=limit,
                tools=[
                    {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                    for tool in conversation.tools
                ],
                system=system,
                messages=messages,
                **options,
            )
        except anthropic.APIStatusError as error:
            raise Rejection(error.status_code, error.response.text) from None
        except (anthropic.APIError, json.JSONDecodeError, UnicodeError) as error:
            raise Rejection(None, str(error)) from None
        if not isinstance(response, Response) or not _well_formed(response):
            raise Rejection(None, f"this is not a message: {response}")
        return self._answer(response)

    def _blocks(self, message: Message) -> list[dict[str, Any]]:
        match message:
            case UserMessage():
                return [_text(message.text)]
            case ToolResult():
                return [{"type": "tool_result", "tool_use_id": _id(message.call), "content": message.text}]
        if blocks := message.thinking.get(self.model):
            return [dict(block) for block in blocks]
        calls = [
            {"type": "tool_use", "id": _id(call.id), "name": call.name, "input": call.arguments}
            for call in message.calls
        ]
        text = [_text(message.text)] if message.text.strip() else []  # the API refuses an empty block
        return text + calls or [_text("(nothing)")]

    def _answer(self, response: Response) -> Answer:
        blocks = [block for block in response.content if block.type != "text" or block.text.strip()]
        thought = any(block.type.endswith("thinking") for block in blocks)
        said = ModelMessage(
            "".join(block.text for block in blocks if block.type == "text"),
            [Call(block.id, block.name, block.input) for block in blocks if block.type == "tool_use"],
            {self.model: [block.to_dict() for block in blocks]} if thought else {},
        )
        stop_reason = response.stop_reason or ""
        return Answer(said, _tokens(response.usage), stop_reason, FAULTS.get(stop_reason))


def _well_formed(response: Response) -> bool:
    """The SDK does not validate."""
    needs: dict[str, dict[str, type]] = {"text": {"text": str}, "tool_use": {"id": str, "name": str, "input": dict}}
    return isinstance(response.content, list) and all(
        isinstance(kind := getattr(block, "type", None), str)
        and all(isinstance(getattr(block, name, None), form) for name, form in needs.get(kind, {}).items())
        for block in response.content
    )


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _id(call: str) -> str:
    """After a fallback, the id may be another provider's, with characters that this one refuses."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call)


def _tokens(usage: Usage | None) -> Tokens | None:
    if not usage:
        return None
    read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    total = (usage.input_tokens or 0) + read + written  # `input_tokens` leaves the cached ones out
    return Tokens(total, usage.output_tokens or 0, read, written) if total else None
