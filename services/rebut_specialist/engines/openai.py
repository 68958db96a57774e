"""Chat Completions, which OpenAI and nearly every local server speak."""

import hashlib
import json
from typing import Any

import openai
from openai.types import CompletionUsage
from openai.types.chat import (
    ChatCompletion,
    ChatCompletionFunctionToolParam,
    ChatCompletionMessage,
    ChatCompletionMessageParam,
)

from rebut_specialist.conversation import Call, Conversation, Message, ModelMessage, ToolResult, ToolSpec, UserMessage
from rebut_specialist.engines.hosted import Answer
from rebut_specialist.engines.tool_loop import BAD_ARGUMENTS, CUT_OFF, REFUSED
from rebut_specialist.models.prices import Tokens
from rebut_specialist.models.provider import Provider, Rejection


class Client:
    def __init__(self, provider: Provider, model: str) -> None:
        self.provider, self.model = provider, model
        self.completions = openai.AsyncOpenAI(
            api_key=provider.key,
            base_url=provider.url,
            max_retries=provider.endpoint.retries,
            timeout=openai.Timeout(1200, connect=10),  # a slow answer that is given up is paid for, and asked for again
            default_headers=provider.sdk_headers(openai.omit),
        ).chat.completions

    async def send(self, conversation: Conversation, limit: int) -> Answer:
        endpoint, official = self.provider.endpoint, self.provider.base_url is None
        options: dict[str, Any] = {}
        # Most local servers enforce a schema with a grammar, which leaves the model no way to call a tool.
        if conversation.must_reply or (official if endpoint.schema_with_tools is None else endpoint.schema_with_tools):
            schema = {"name": "reply", "strict": True, "schema": conversation.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        if conversation.must_reply:
            options["tool_choice"] = "none"
        if official:  # or the project's logging setting would decide whether the code is kept there
            options["store"] = False
        if official and endpoint.prompt_caching:  # other servers cache by themselves, and some refuse this field
            options["prompt_cache_key"] = hashlib.sha256(conversation.context.encode()).hexdigest()[:32]
        # As arguments, the SDK would walk these by their types on every call, which takes longer than a tool does.
        bulk = {"tools": list(map(_tool, conversation.tools)), "messages": _messages(conversation)}
        try:
            completion = await self.completions.create(
                model=self.model, messages=[], max_completion_tokens=limit, extra_body=bulk, **options
            )
        except openai.APIStatusError as error:
            raise Rejection(error.status_code, error.response.text) from None
        except (openai.APIError, json.JSONDecodeError, UnicodeError) as error:
            raise Rejection(None, str(error)) from None
        # The SDK does not validate: a page of HTML comes back as a string, and an error as a completion with no choice.
        if not isinstance(completion, ChatCompletion) or not completion.choices or not completion.choices[0].message:
            raise Rejection(None, f"this is not a chat completion: {completion}")
        return _answer(completion, len(conversation.messages))


def _tool(tool: ToolSpec) -> ChatCompletionFunctionToolParam:
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
    }


def _messages(conversation: Conversation) -> list[ChatCompletionMessageParam]:
    messages: list[Any] = [
        {"role": "system", "content": conversation.system},
        {"role": "user", "content": f"{conversation.context}\n\n{conversation.instructions}"},
    ]
    for message in conversation.messages:
        if (
            isinstance(message, UserMessage) and messages[-1]["role"] == "user"
        ):  # some chat templates insist on alternation
            messages[-1]["content"] += f"\n\n{message.text}"
        else:
            messages.append(_message(message))
    return messages


def _message(message: Message) -> ChatCompletionMessageParam:
    match message:
        case UserMessage():
            return {"role": "user", "content": message.text}
        case ToolResult():
            return {"role": "tool", "tool_call_id": message.call, "content": message.text}
        case ModelMessage(calls=[]):
            return {"role": "assistant", "content": message.text or "(nothing)"}
    return {
        "role": "assistant",
        "content": message.text or None,
        "tool_calls": [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in message.calls
        ],
    }


def _answer(completion: ChatCompletion, position: int) -> Answer:
    choice = completion.choices[0]
    calls, fault = _calls(choice.message, position), None
    if choice.finish_reason == "length":
        fault = CUT_OFF
    elif choice.finish_reason == "content_filter" or choice.message.refusal:
        fault = REFUSED
    elif calls is None:
        fault = BAD_ARGUMENTS
    said = ModelMessage(str(choice.message.content or ""), calls or [])
    return Answer(said, _tokens(completion.usage), choice.finish_reason or "", fault)


def _calls(message: ChatCompletionMessage, position: int) -> list[Call] | None:
    calls = []
    for index, call in enumerate(message.tool_calls or []):
        try:
            function = call.function  # type: ignore[union-attr]  # a custom call has none, nor has a malformed one
            name, given = function.name, function.arguments or "{}"
            arguments = json.loads(given) if isinstance(given, str) else given
        except (ValueError, AttributeError):
            return None
        if not (isinstance(name, str) and isinstance(arguments, dict)):
            return None
        calls.append(Call(call.id or f"call_{position}_{index}", name, arguments))
    return calls


def _tokens(usage: CompletionUsage | None) -> Tokens | None:
    if not usage or not usage.prompt_tokens:
        return None
    details = usage.prompt_tokens_details
    read, written = (details.cached_tokens, details.cache_write_tokens) if details else (0, 0)
    return Tokens(usage.prompt_tokens, usage.completion_tokens or 0, read or 0, written or 0)
