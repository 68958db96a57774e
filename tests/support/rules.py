"""What real providers refuse, and so the model server too. On Chat Completions, the model's name picks the vendor.

Each rule yields the words of a refusal. They follow the providers' documents and their users' reports.
"""

import base64
import hashlib
import json
import re

THOUGHT = "Let me think about that."
LONGEST_OUTPUT = {"deepseek": 8192, "gemini": 65_536, "gpt-4o": 16_384, "": 128_000}
MISTRAL_FIELDS = {"model", "messages", "tools", "tool_choice", "max_tokens", "stream", "response_format"}
OVERFLOW = {
    "chat": "The input token count ({}) exceeds the maximum number of tokens allowed ({}).",
    "messages": "prompt is too long: {} tokens > {} maximum",
    "responses": "Your input exceeds the context window of this model.",
}


def seal(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def signature(body, position):
    """A thinking block is signed over the system prompt, the tools and the messages before it."""

    def bare(value):
        if isinstance(value, list):
            return [*map(bare, value)]
        if not isinstance(value, dict):
            return value
        if isinstance(value.get("content"), str) and "role" in value:
            value = value | {"content": [{"type": "text", "text": value["content"]}]}
        return {name: bare(field) for name, field in value.items() if name != "cache_control"}

    return seal(bare([body.get("system"), body.get("tools"), body["messages"][:position]]))


def refusals(asked, context):
    body = asked.body
    name = next((name for name in ("max_tokens", "max_completion_tokens", "max_output_tokens") if name in body), None)
    longest = next(most for vendor, most in LONGEST_OUTPUT.items() if asked.model.startswith(vendor))
    if name and body[name] > longest:
        yield f"Invalid {name} value {body[name]}, the valid range of {name} is [1, {longest}]"
    if context and asked.size // 4 > context:
        yield OVERFLOW[asked.api].format(asked.size // 4, context)
    yield from _images(asked)
    yield from {"chat": _chat, "messages": _messages, "responses": _responses}[asked.api](body, asked.model)


def images(asked):
    """The media type and base64 of each image of a request."""
    for message in asked.body.get("messages") or asked.body["input"]:
        for part in message["content"] if isinstance(message.get("content"), list) else []:
            match asked.api, part:
                case "messages", {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}:
                    yield kind, data
                case ("chat", {"type": "image_url", "image_url": {"url": url}}) | (
                    "responses",
                    {"type": "input_image", "image_url": str(url)},
                ):
                    yield tuple(url.removeprefix("data:").split(";base64,"))


def _images(asked):
    for kind, data in images(asked):
        if asked.model.startswith("deepseek"):
            yield "Failed to deserialize the JSON body: unknown variant `image_url`, expected `text`"
        marks = {"image/png": b"PNG", "image/jpeg": b"\xff\xd8", "image/gif": b"GIF", "image/webp": b"WEBP"}
        if kind not in marks or marks[kind] not in base64.b64decode(data)[:12] or len(data) > 5 * 2**20:
            yield "The image does not match its media type, or exceeds 5 MB."


def _messages(body, model):
    if "max_tokens" not in body:
        yield "max_tokens: Field required"
    if json.dumps(body).count('"cache_control"') > 4:
        yield "A maximum of 4 blocks with cache_control may be provided."
    if re.match(r"claude-\w+-5-6", model):
        if {"temperature", "top_p", "top_k"} & set(body) or body.get("thinking", {}).get("type") == "enabled":
            yield "Sampling settings and budget_tokens are not supported for this model."
        if body.get("tool_choice", {}).get("type") in ("any", "tool"):
            yield "Forced tool use is not supported for this model."
    if body.get("output_config", {}).get("effort", "low") not in ("low", "medium", "high", "xhigh", "max"):
        yield "This model does not support that effort level."
    if schema := body.get("output_config", {}).get("format"):
        yield from _strict(schema["schema"])
        if json.dumps(schema).count('"anyOf"') > 16:
            yield "Schemas contain too many parameters with union types."
    yield from _blocks(body)


def _blocks(body):
    unanswered = set()
    for position, message in enumerate(body["messages"]):
        blocks = message["content"] if isinstance(message["content"], list) else []
        if {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"} != unanswered:
            yield f"messages.{position}: each tool_use needs a tool_result right after it"
        unanswered = {block["id"] for block in blocks if block["type"] == "tool_use"}
        if not all(re.fullmatch(r"[\w-]+", name) for name in unanswered):
            yield f"messages.{position}: tool_use.id should match the pattern"
        for block in blocks:
            if block["type"] == "text" and not block["text"].strip():
                yield "messages: text content blocks must contain non-whitespace text"
            if block["type"] == "thinking" and block["signature"] != signature(body, position):
                yield f"messages.{position}: Invalid `signature`. The block is bound to a different conversation."


def _responses(body, model):
    for name in {"messages", "max_tokens", "max_completion_tokens", "response_format", "reasoning_effort"} & set(body):
        yield f"Unknown parameter: '{name}'."
    if any(tool["type"] == "function" and "name" not in tool for tool in body.get("tools", [])):
        yield "Missing required parameter: 'tools[0].name'."
    if schema := body.get("text", {}).get("format", {}).get("schema"):
        yield from _strict(schema)
    items = body["input"]
    names = [item.get("id") or "" for item in items]
    for item, following in zip(items, [*items[1:], {}], strict=True):
        name = item.get("id") or ""
        if "status" in item and item["status"] is None:
            yield "Unknown parameter: 'input[].status'."
        if item.get("type") == "reasoning":
            if item.get("encrypted_content") != seal(name) and name:
                yield f"The encrypted content for item {name} could not be verified."
            if following.get("type") not in ("message", "function_call", "custom_tool_call"):
                yield f"Item '{name}' of type 'reasoning' was provided without its required following item."
        elif name.startswith("fc_") and f"rs_{name.split('_')[1]}" not in names:
            yield f"Item '{name}' was provided without its required 'reasoning' item."
    calls = {item["call_id"] for item in items if item.get("type", "").endswith("_call")}
    if calls != {item["call_id"] for item in items if item.get("type", "").endswith("_call_output")}:
        yield "No tool output found for a function call."


def _chat(body, model):
    messages = body["messages"]
    calls = [call for message in messages for call in message.get("tool_calls") or []]
    if sorted(call["id"] for call in calls) != sorted(m["tool_call_id"] for m in messages if m["role"] == "tool"):
        yield "Each tool call must be followed by its tool message."
    if not all(call["id"] for call in calls):
        yield "A tool call lacks its id."
    if schema := body.get("response_format", {}).get("json_schema"):
        yield from _strict(schema["schema"])
    callers = [message for message in messages if message.get("tool_calls")]
    for vendor, rule in VENDORS.items():
        if model.startswith(vendor):
            yield from rule(body, callers)


def _gpt(body, callers):
    if re.match(r"gpt-(5\.6|6)", body["model"]) and body.get("tools"):
        yield (
            f"Function tools with reasoning_effort are not supported for {body['model']} in /v1/chat/completions."
            " To use function tools, use /v1/responses."
        )
    if "max_tokens" in body and not body["model"].startswith("gpt-4"):
        yield "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."


def _gemini(body, callers):
    for call in (message["tool_calls"][0] for message in callers):
        if call.get("extra_content") != {"google": {"thought_signature": seal(call["function"]["name"])}}:
            yield "Function call is missing a thought_signature in functionCall parts."


def _deepseek(body, callers):
    if any("reasoning_content" not in message for message in callers):
        yield "The `reasoning_content` in the thinking mode must be passed back to the API."
    if body.get("response_format", {}).get("type") == "json_schema":
        yield "This response_format type is unavailable now"


def _mistral(body, callers):
    for name in set(body) - MISTRAL_FIELDS:
        yield f"Extra inputs are not permitted: body.{name}"
    roles = " ".join(message["role"] for message in body["messages"])
    if "tool user" in roles:
        yield "Unexpected role 'user' after role 'tool'"
    if not all(re.fullmatch(r"[A-Za-z0-9]{9}", call["id"]) for each in callers for call in each["tool_calls"]):
        yield "Tool call id must be a-z, A-Z, 0-9, with a length of 9."


def _openrouter(body, callers):
    details = [detail for message in callers for detail in message.get("reasoning_details", [])]
    if any((detail["text"], detail["signature"]) != (THOUGHT, "signed") for detail in details):
        yield "Invalid `signature` in `thinking` block"


VENDORS = {"gpt-": _gpt, "gemini": _gemini, "deepseek": _deepseek, "mistral": _mistral, "openrouter/": _openrouter}


def _strict(node):
    if isinstance(node, dict):
        closed = node.get("additionalProperties") is False
        if node.get("type") == "object" and not (closed and set(node.get("required", [])) == set(node["properties"])):
            yield "Invalid schema: each object needs additionalProperties false, and all its fields required."
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _strict(child)
