"""Puts figures and untrusted text into words, for the terminal, the page, a pull request and a prompt."""

import math
import re
from collections.abc import Sequence, Sized

from rebut_schemas.budget import Budget, Measure, Usage

ZERO_WIDTH = "\u200b"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]")
MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|[-=](?=[-= ]*$)")
REFERENCE = re.compile(r"[@#]|[!%](?=[\w\"])|\bGH-(?=\d)", re.IGNORECASE)


def one_line(words: str) -> str:
    """Folds white space and control characters into single spaces."""
    return " ".join(CONTROL.sub(" ", words).split())


def escape_markdown(words: str) -> str:
    """Escapes a line, so that a forge makes no markup, tag, mention or reference of it."""
    words = MARKUP.sub(r"\\\g<0>", words).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return REFERENCE.sub(rf"\g<0>{ZERO_WIDTH}", words)


def shorten_middle(words: str, limit: int) -> str:
    """Cuts the middle out of a long text. Test runners put an error first and its place last."""
    half = (limit - len(" [...] ")) // 2
    return words if len(words) <= limit else f"{words[:half]} [...] {words[-half:]}"


def clip(words: str, limit: int) -> str:
    return words if len(words) <= limit else words[: limit - 1].rstrip() + "…"


def count(things: Sized | int, noun: str) -> str:
    number = things if isinstance(things, int) else len(things)
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(figure: float) -> str:
    """To the cent, or to two digits that matter for less than a cent."""
    if 0 < figure < 0.01:
        return f"${figure:.{1 - math.floor(math.log10(figure))}f}".rstrip("0")
    return f"${figure:,.2f}"


def cost(usage: Usage) -> str:
    """A sum, a lower bound or the word "unknown", as far as the cost is known."""
    if usage.is_exact:
        return dollars(usage.known_dollars)
    return f"at least {dollars(usage.known_dollars)}" if usage.known_dollars else "unknown"


def amount(measure: Measure, figure: float) -> str:
    """A figure of a budget, with its unit."""
    if measure == "dollars":
        return dollars(figure)
    if measure == "seconds":
        return count(round(figure), "second") if figure < 120 else count(round(figure / 60), "minute")
    return count(round(figure), measure.replace("_", " ").removesuffix("s"))


def budget_flags(budget: Budget) -> dict[str, int]:
    """A budget in the words that `rebut resume` and `/rebut resume` take, rounded up."""
    figures = {"tokens": budget.tokens, "dollars": budget.dollars, "minutes": (budget.seconds or 0) / 60}
    return {name: math.ceil(figure) for name, figure in figures.items() if figure}


def listed(names: Sequence[str], most: int = 3) -> str:
    shown = ", ".join(clip(name, 200) for name in names[:most])
    return f"{shown} and {len(names) - most} more" if names[most:] else shown
