"""Failing tests, told briefly. The rows of one test, or its copies in subclasses, fail in almost the same words."""

from collections.abc import Sequence

MOST_IN_FULL = 8
MOST_NAMED = 30
MOST_DIFFERING_LINES = 2
MESSAGE_CHARS = 1000
NAME_CHARS = 300


def digest(failures: Sequence[tuple[str, str]]) -> str:
    """Each is a name and a message. One that nearly repeats an earlier message shows only its own lines."""
    told, entries = dict[int, list[str]](), list[str]()
    for number, (name, message) in enumerate(failures[:MOST_NAMED], 1):
        lines = [line for line in message.splitlines() if line.strip()]
        shown = _as_repeat(lines, told)
        if not shown and len(told) < MOST_IN_FULL:
            shown = told[number] = lines
        text = "\n".join(shown) or "".join(lines[:1])[:NAME_CHARS]
        if len(text) > MESSAGE_CHARS:  # runners put the error first and its place last
            text = f"{text[: MESSAGE_CHARS // 2]} [cut] {text[-MESSAGE_CHARS // 2 :]}"
        entries.append(f"{number}. {name[:NAME_CHARS]}\n{text}".rstrip().replace("\n", "\n   "))
    if rest := failures[MOST_NAMED:]:
        entries.append(f"And {len(rest)} more.")
    return "\n".join(entries)


def _as_repeat(lines: list[str], told: dict[int, list[str]]) -> list[str]:
    for number, earlier in told.items():
        if len(lines) == len(earlier) > 2 * MOST_DIFFERING_LINES:
            own = [line[:NAME_CHARS] for line, other in zip(lines, earlier, strict=True) if line != other]
            if len(own) <= MOST_DIFFERING_LINES:
                return [f"As {number}, but with:", *own] if own else [f"As {number}."]
    return []
