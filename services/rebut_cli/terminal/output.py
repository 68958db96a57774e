"""Consoles, and the few shapes that every view is made of."""

import json
import re
import sys
from collections.abc import Iterable
from textwrap import TextWrapper
from typing import NamedTuple, NoReturn

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from rebut_cli.terminal.plain import harmless
from rebut_schemas.budget import Usage
from rebut_shared.errors import RebutError
from rebut_shared.wording import clip, cost, count

THEME = Theme(
    {
        "proposer": "cyan",
        "challenger": "magenta",
        "orchestrator": "blue",
        "good": "green",
        "warn": "yellow",
        "bad": "red",
    }
)
STATUS_STYLES = {
    "running": "proposer",
    "waiting": "warn",
    "delivered": "good",
    "unchanged": "good",
    "failed": "bad",
    "cancelled": "dim",
}

COMMAND = re.compile(r"`[^`\n]+`|\brebut \w+ [0-9a-f]{12}( \"\.\.\.\")?")
PIPED_WIDTH = 10_000


def console(stderr: bool = False) -> Console:
    """Reads no markup. Into a pipe it wraps no line, so that each can be searched."""
    made = Console(stderr=stderr, theme=THEME, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = PIPED_WIDTH
    return made


def text(words: str, style: str = "") -> Text:
    """All that came from an issue, a repository or a model reaches the terminal through here."""
    return Text(harmless(words), style)


def line(words: str, style: str = "", limit: int = 300) -> Text:
    return text(clip(" ".join(words.split()), limit), style)


class Verbatim(str):
    """A path or a command, which is left to the terminal to wrap, so that it can be copied."""


class Hanging(NamedTuple):
    """Words that wrap beside a label. A long word, or a command that a message names, stays in one piece."""

    label: Text
    words: str

    def __rich_console__(self, out: Console, options: ConsoleOptions) -> RenderResult:
        rows = [harmless(self.words)]
        if not isinstance(self.words, Verbatim):
            glued = COMMAND.sub(lambda command: command[0].replace(" ", "\0"), rows[0])
            width = max(options.max_width - len(self.label), 20)
            wrapper = TextWrapper(width, break_long_words=False, break_on_hyphens=False)
            rows = [row for paragraph in glued.split("\n") for row in wrapper.wrap(paragraph)]
        body = f"\n{' ' * len(self.label)}".join(rows).replace("\0", " ")
        yield Text.assemble(self.label, body, overflow="ignore")


def show(out: Console, *shapes: RenderableType) -> None:
    """Prints without the spaces that rich pads cells with, which would spoil copying and diffs."""
    with out.capture() as capture:
        for shape in shapes:
            out.print(shape, crop=False)
    out.file.write("".join(f"{row.rstrip(' ')}\n" for row in capture.get().splitlines()))
    out.file.flush()


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))  # in ASCII, so that it holds no escape code either


def announce(news: RenderableType, document: object, as_json: bool) -> None:
    """Tells a person the news. With `--json` that goes to standard error, and the document to standard output."""
    show(console(stderr=as_json), news)
    if as_json:
        print_json(document)


def fail(error: RebutError, as_json: bool, code: int = 2) -> NoReturn:
    show(console(stderr=True), Hanging(text("rebut: ", "bad"), str(error)))
    if as_json:
        print_json({"error": {"cause": error.cause, "nextStep": error.next_step}})
    sys.exit(code)


def grid(rows: Iterable[Iterable[Text]], *headings: str) -> Table:
    """Aligned columns with no rules. A heading that starts with `>` sets its column to the right."""
    table = Table(box=None, show_header=bool(headings), header_style="dim", pad_edge=False)
    cells = [list(row) for row in rows]
    for heading in headings or [""] * len(cells[0] if cells else []):
        table.add_column(heading.lstrip(">"), justify="right" if heading.startswith(">") else "left", overflow="fold")
    for row in cells:
        table.add_row(*row)
    return table


def spend(usage: Usage) -> str:
    tokens = f"{'about ' if usage.estimated else ''}{count(usage.tokens, 'token')}"
    paid = cost(usage) if usage.is_exact or usage.known_dollars else "cost unknown"
    return f"{count(usage.calls, 'call')} · {tokens} · {paid}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
