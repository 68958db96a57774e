"""Joins the pieces of a streamed Chat Completions message, whatever fields a server adds to it."""

import re
from typing import Any

from rebut_specialist.models.base import Body, read_call

WHOLE = re.compile(r"role|id|type|name|format|channel|.*signature")
"""These come in one piece, which a server may repeat. Any other text is streamed."""


def join(whole: Body, delta: Body) -> None:
    for name, piece in delta.items():
        held = whole.get(name)
        if held in (None, ""):
            whole[name] = [] if isinstance(piece, list) else piece
            held = whole[name] if isinstance(piece, list) else None
        if held is None or not piece:
            continue
        if isinstance(held, list) or isinstance(piece, list):
            whole[name] = _join_lists(_as_parts(held), _as_parts(piece))
        elif isinstance(held, dict) and isinstance(piece, dict):
            join(held, piece)
        elif isinstance(piece, str) and not WHOLE.fullmatch(name):
            whole[name] += piece


def _as_parts(content: Any) -> list[Any]:
    """Content can be text in one delta, and a list of parts in the next."""
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _join_lists(held: list[Any], pieces: list[Any]) -> list[Any]:
    earlier = list(held)  # the items of one delta never continue each other
    for piece in pieces:
        index = piece.get("index") if isinstance(piece, dict) else None
        candidates = [item for item in earlier if isinstance(item, dict) and item.get("index") == index]
        if candidates and isinstance(piece, dict) and _continues(candidates[-1], piece):
            join(candidates[-1], piece)
        else:
            held.append(piece)
    return held


def _continues(item: Body, piece: Body) -> bool:
    """An index alone does not tell: some servers give none, and some give every tool call the same."""
    if "function" not in item:
        return all(piece.get(name) in (None, item.get(name)) for name in ("type", "id"))
    if not (piece.get("function") or {}).get("name"):
        return True
    if piece.get("id") and piece["id"] != item.get("id"):
        return False
    arguments = item["function"].get("arguments")
    return not (arguments and piece["function"].get("arguments") and read_call("", "any", arguments))
