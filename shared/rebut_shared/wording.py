"""Figures and lists read the same in the terminal, on the page, in a pull request and in a prompt."""

from collections.abc import Sequence, Sized


def clip(words: str, limit: int) -> str:
    return words if len(words) <= limit else words[: limit - 1].rstrip() + "…"


def count(things: Sized | int, noun: str) -> str:
    number = things if isinstance(things, int) else len(things)
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def listed(names: Sequence[str], most: int = 3) -> str:
    shown = ", ".join(clip(name, 200) for name in names[:most])
    return f"{shown} and {len(names) - most} more" if names[most:] else shown
