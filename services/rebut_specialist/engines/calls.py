"""A coding agent's call to its model, in any of three formats: Messages, Responses and Chat Completions."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rebut_specialist.conversation import estimate_tokens
from rebut_specialist.models.prices import Tokens

Body = dict[str, Any]

LIMITS = {
    "/v1/messages": "max_tokens",
    "/v1/responses": "max_output_tokens",
    "/v1/chat/completions": "max_completion_tokens",
}
"""The calls that are relayed, and the field that limits the output of each."""
HOSTED_TOOLS = ("web_", "mcp", "code_", "file_search", "image_generation", "shell", "advisor")
"""A provider runs these itself, with its own network and at a price that no token count shows."""
HOSTED_FIELDS = ("mcp_servers", "container", "web_search_options", "background", "n")
LEAST_THINKING = 1024
ENCODED = re.compile(r"[A-Za-z0-9+/_=-]{8000,}")
ENCODED_TOKENS = 2000
"""Images and sealed reasoning travel as base64, and cost far less than their size."""


def reading(body: Body) -> int:
    text, encoded = ENCODED.subn("", json.dumps(body, ensure_ascii=False, separators=(",", ":")))
    return estimate_tokens(text) + encoded * ENCODED_TOKENS


def wanted(path: str, body: Body) -> int | None:
    limit = body.get(LIMITS[path]) or body.get("max_tokens")
    return limit if isinstance(limit, int) and limit > 0 else None


def restrain(path: str, body: Body, limit: int) -> None:
    for name in ("max_tokens", *HOSTED_FIELDS):
        body.pop(name, None)
    body[LIMITS[path]] = limit
    _drop_hosted_tools(body)
    thinking = body.get("thinking")
    if isinstance(thinking, dict) and thinking.get("budget_tokens", 0) >= limit:  # the API would refuse that
        body["thinking"] = (
            thinking | {"budget_tokens": limit // 2} if limit >= 2 * LEAST_THINKING else {"type": "disabled"}
        )
    if path == "/v1/chat/completions" and body.get("stream"):
        body["stream_options"] = {"include_usage": True}


def _drop_hosted_tools(holder: Body) -> None:
    """Responses also takes tools in the items of its input, and in groups."""
    if tools := holder.get("tools"):
        holder["tools"] = [tool for tool in tools if not str(tool.get("type")).startswith(HOSTED_TOOLS)]
    for part in (*(holder.get("tools") or ()), *(holder.get("input") or ())):
        if isinstance(part, dict):
            _drop_hosted_tools(part)


def tell(path: str, body: Body, text: str) -> None:
    messages = body["input" if path == "/v1/responses" else "messages"]
    # Messages takes a system message at the end, and no user's after it.
    end = len(messages) - (path == "/v1/messages" and messages[-1]["role"] == "system")
    messages.insert(end, {"role": "user", "content": text})


class Receipt:
    """What a response, whole or cut short, says about itself."""

    def __init__(self, content: bytes) -> None:
        self.error = ""
        self.written = 0
        """An estimate, for a response that never gave its count."""
        self._usage: Body = {}
        self._final = False
        for event in _events(content):
            inner = event.get("message") or event.get("response")
            inner = inner if isinstance(inner, dict) else event
            if inner.get("error") or event.get("type") == "error":
                self.error = json.dumps(inner.get("error") or event)
            if isinstance(usage := event.get("usage") or inner.get("usage"), dict):
                self._usage |= {name: count for name, count in usage.items() if count}
                self._final = event.get("type") != "message_start"
            self.written += len(json.dumps(event.get("delta") or event.get("choices") or event.get("content"))) // 4

    @property
    def tokens(self) -> Tokens | None:
        usage = self._usage
        details = usage.get("input_tokens_details") or usage.get("prompt_tokens_details") or {}
        read, stored = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
        # Only Messages has those two, and it leaves them out of `input_tokens`.
        total = (usage.get("input_tokens") or usage.get("prompt_tokens", 0)) + read + stored
        if not (total and self._final):
            return None
        output = usage.get("output_tokens") or usage.get("completion_tokens", 0)
        return Tokens(
            total, output, read or details.get("cached_tokens") or 0, stored or details.get("cache_write_tokens") or 0
        )


def _events(content: bytes) -> Iterator[Body]:
    streamed = [line[5:] for line in content.splitlines() if line.startswith(b"data:")]
    for text in streamed or [content]:
        with suppress(ValueError):
            if isinstance(event := json.loads(text), dict):
                yield event
