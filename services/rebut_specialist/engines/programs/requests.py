"""A coding agent's request to its model: how large it is, and what must be taken out of it."""

import json
import re

from rebut_specialist.conversation import estimate_tokens
from rebut_specialist.models.base import Body

HOSTED_TOOLS = ("web_", "mcp", "code_", "file_search", "image_generation", "shell", "advisor")
"""A provider runs these itself, with its own network and at a price that no token count shows."""
HOSTED_FIELDS = ("mcp_servers", "container", "web_search_options", "background", "n")
ENCODED = re.compile(r"[A-Za-z0-9+/_=-]{8000,}")
ENCODED_TOKENS = 2000
"""Images and sealed reasoning travel as base64, and cost far less than their size."""


def size_in_tokens(body: Body) -> int:
    text, encoded = ENCODED.subn("", json.dumps(body, ensure_ascii=False, separators=(",", ":")))
    return estimate_tokens(text) + encoded * ENCODED_TOKENS


def drop_hosted_work(body: Body) -> None:
    for name in HOSTED_FIELDS:
        body.pop(name, None)
    _drop_hosted_tools(body)


def _drop_hosted_tools(holder: Body) -> None:
    """Responses also takes tools in the items of its input, and in groups."""
    if tools := holder.get("tools"):
        holder["tools"] = [tool for tool in tools if not str(tool.get("type")).startswith(HOSTED_TOOLS)]
    for part in (*(holder.get("tools") or ()), *(holder.get("input") or ())):
        if isinstance(part, dict):
            _drop_hosted_tools(part)
