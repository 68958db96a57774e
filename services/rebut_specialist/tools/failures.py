"""Summarises failing tests. The rows of one test, or its copies in subclasses, fail in almost the same words."""

from collections.abc import Sequence

from rebut_shared.wording import shorten_middle

MAX_IN_FULL = 4
MAX_NAMED = 30
MAX_DIFFERING_LINES = 2
MESSAGE_CHARS = 1000
NAME_CHARS = 300


def digest(failures: Sequence[tuple[str, str]]) -> str:
    """Lists failures, each a name and a message. One that nearly repeats another shows only its own lines."""
    in_full, entries = dict[int, list[str]](), list[str]()
    for number, (name, message) in enumerate(failures[:MAX_NAMED], 1):
        lines = [line for line in message.splitlines() if line.strip()]
        shown = _as_repeat(lines, in_full)
        if not shown and len(in_full) < MAX_IN_FULL:
            shown = in_full[number] = lines
        text = shorten_middle("\n".join(shown), MESSAGE_CHARS) or "".join(lines[:1])[:NAME_CHARS]
        entries.append(f"{number}. {name[:NAME_CHARS]}\n{text}".rstrip().replace("\n", "\n   "))
    if rest := failures[MAX_NAMED:]:
        entries.append(f"And {len(rest)} more.")
    return "\n".join(entries)


def _as_repeat(lines: list[str], in_full: dict[int, list[str]]) -> list[str]:
    for number, earlier in in_full.items():
        if len(lines) == len(earlier) > 2 * MAX_DIFFERING_LINES:
            own = [line[:NAME_CHARS] for line, other in zip(lines, earlier, strict=True) if line != other]
            if len(own) <= MAX_DIFFERING_LINES:
                return [f"As {number}, but with:", *own] if own else [f"As {number}."]
    return []
