"""Keeps untrusted words as words on a forge: no markup, image, mention, closed issue or quick action."""

import re

from rebut_shared import speed_figures
from rebut_shared.wording import CONTROL, ZERO_WIDTH, clip, escape_markdown, one_line

LITERAL = re.compile(r"`([^`\n]+)`|((?:https?://|www\.)[^\s`]*[^\s`.,;:)])")
CLOSING = re.compile(
    r"\b((?i:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?|reopen(?:s|ed)?)"
    r":?\s+(?:issues?\s+)?)([\w./-]*[#!]\d+|https?://[^\s`]+|(?i:GH)-\d+|[A-Z][A-Z0-9_]+-\d+)"
)
SKIPS_CI = re.compile(
    r"\[\s*(?:(?:skip|no)[ _-]*(?:ci|actions|azp|azurepipelines)|(?:ci|actions|azp|azurepipelines)[ _-]*skip)\s*\]"
    r"|\*{3}NO_CI\*{3}|skip-checks\s*:\s*true",
    re.IGNORECASE,
)


def inert(words: str) -> str:
    """Disarms what a forge obeys in a commit message, which a title or description becomes in a squash merge."""
    while SKIPS_CI.search(words):
        words = SKIPS_CI.sub("", words)
    return CLOSING.sub(r"\1(\2)", words)


def harmless(words: str) -> str:
    """Cleans a title or a commit message. Neither is Markdown, but both can mention people."""
    return re.sub(r"(?<!\w)@", f"@{ZERO_WIDTH}", one_line(inert(speed_figures.without(one_line(words)))))


def subject(words: str) -> str:
    return harmless(clip(one_line(words), 120)) or "Apply the change"


def code(words: str, limit: int = 200) -> str:
    return f"`{inert(clip(one_line(words), limit)).replace('`', chr(39)) or ' '}`"


def line(words: str, limit: int = 400) -> str:
    """One line of text, in which only `code` keeps its meaning. Addresses become code, so that they are not links."""
    return measured(speed_figures.without(clip(one_line(words), limit)), limit)


def measured(words: str, limit: int = 400) -> str:
    """A line of the verifier's own, which alone may give a figure of speed."""
    pieces = LITERAL.split(inert(clip(one_line(words), limit)))
    return "".join(f"`{piece}`" if index % 3 else escape_markdown(piece) for index, piece in enumerate(pieces) if piece)


def cell(markdown: str) -> str:
    """Escapes bars, which end a table's cell even inside code."""
    return re.sub(r"(?<!\\)\|", r"\\|", markdown)


def prose(words: str, limit: int = 3000) -> str:
    """Paragraphs and lists of text."""
    return "\n".join(line(row, limit) for row in clip(words.strip(), limit).splitlines())


def fenced(words: str, limit: int = 4000) -> str:
    content = inert(CONTROL.sub("", clip(words.strip("\n"), limit)))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}\n{content}\n{fence}"


def label(words: str) -> str:
    """Cleans text for a quoted Mermaid label. Mermaid's escapes look like issue numbers, so none is used."""
    plain = clip(one_line(re.sub(r"[^\w.,:/()'+=?-]", " ", inert(speed_figures.without(words)))), 60) or " "
    # Mermaid would set __init__ in bold, but like Markdown it leaves underscores alone inside a word.
    return re.sub(r"\b_+|_+\b", rf"{ZERO_WIDTH}\g<0>{ZERO_WIDTH}", plain)


def without_quick_actions(markdown: str) -> str:
    """Disarms a slash at the start of a line, which GitLab obeys. Apply it last, once a text is whole."""
    return re.sub(r"^([ \t]*)/", rf"\1{ZERO_WIDTH}/", markdown.replace("\r", ""), flags=re.MULTILINE)
