"""How figures, states and untrusted text read on the page."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from markupsafe import Markup, escape

from rebut_shared import claims, wording
from rebut_shared.spend import Spend

TONES = {
    "good": "delivered proven preserved passed mended answered support met added resolve",
    "bad": "failed refuted critical oppose deleted terminate",
    "warn": "waiting admitted unproven major caution unloadable flaky needs-person upheld contested escalate "
    "not-run left-open allowed unverified",
    "busy": "running raised mending open",
}
TONE_OF = {word: tone for tone, words in TONES.items() for word in words.split()}

# These reorder or hide what stands near them, so that code could read as something other than what it does.
INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\u200b\u202a-\u202e\u2066-\u2069]")


def tone(word: str) -> str:
    return TONE_OF.get(word.replace(" ", "-"), "plain")


def words(name: str) -> str:
    return name.replace("-", " ").capitalize()


def prose(text: str) -> Markup:
    """Text in backticks is set as code. No other markup means anything."""
    pieces = re.split(r"(?<!`)`([^`\n]+)`(?!`)", text)
    return Markup().join(
        Markup("<code>{}</code>").format(literal(piece)) if index % 2 else escape(piece)
        for index, piece in enumerate(pieces)
    )


def literal(code: str) -> str:
    return INVISIBLE.sub(lambda found: f"<U+{ord(found[0]):04X}>", code.replace("\r\n", "\n"))


def link(url: str | None, label: str) -> Markup:
    if url and url.startswith(("https://", "http://")):
        return Markup('<a href="{}" rel="noreferrer">{}</a>').format(url, label)
    return escape(label)


def place(repo: str) -> str:
    """The end of a repository's path or address, which is what tells it from others."""
    return "/".join(repo.rstrip("/").split("/")[-2 if "://" in repo else -1 :])


def count(number: int, noun: str) -> str:
    return wording.count(number, noun).replace(" ", "\N{NO-BREAK SPACE}", 1)


def cost(spend: Spend) -> str:
    return "not billed" if spend.is_recorded else wording.cost(spend.usage)


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def moment(time: datetime) -> str:
    time = time.astimezone(UTC)
    return f"{time.day} {time:%b %Y, %H:%M} UTC"


def ago(time: datetime) -> str:
    minutes = int((datetime.now(UTC) - time).total_seconds() // 60)
    for size, unit in ((1440, "day"), (60, "hour"), (1, "minute")):
        if minutes >= size:
            return f"{count(minutes // size, unit)} ago"
    return "just now"


SHOWN: list[Callable[..., object]] = [tone, words, prose, literal, link, place, cost, count, duration, moment, ago]
SHOWN += [wording.budget_flags, claims.not_run, claims.mutants, claims.outcome, claims.suite_run]
SHOWN += [claims.verdict_word, claims.headline, claims.observed, claims.after]
SHOWN += [claims.proof_outcome, claims.standing, claims.grounds]
SHOWN += [claims.line_ranges]
FILTERS = {function.__name__: function for function in SHOWN}
