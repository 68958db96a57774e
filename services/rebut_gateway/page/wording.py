"""How figures, states and untrusted text read on the page."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from urllib.parse import urlencode

from markupsafe import Markup, escape

from rebut_schemas.budget import Usage
from rebut_schemas.queries import RunFilter
from rebut_schemas.run import RunSummary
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


def price(usage: Usage) -> str:
    return wording.cost(usage)


def run_cost(run: RunSummary) -> str:
    """For a list, in which no heading says that it is a cost."""
    if run.usage_by_model and all(map(is_recording, run.usage_by_model)):
        return "not billed"
    return wording.cost(run.usage).replace("unknown", "cost unknown")


def is_recording(model: str) -> bool:
    return model.startswith("replay:")


def model_name(model: str) -> str:
    return f"recorded replies ({'/'.join(model.split('/')[-2:])})" if is_recording(model) else model or "not on record"


def week(monday: str) -> str:
    day = date.fromisoformat(monday)
    return f"{day.day} {day:%b %Y}"


def in_week(wanted: RunFilter, monday: str) -> RunFilter:
    first = date.fromisoformat(monday)
    days = {"since": max(first, wanted.since or date.min), "until": min(first + timedelta(6), wanted.until or date.max)}
    return wanted.model_copy(update=days)


def query(wanted: RunFilter, **changes: object) -> str:
    """The end of an address that keeps a filter."""
    fields = {name: value for name, value in (dict(wanted) | changes).items() if value}
    return f"?{urlencode(fields)}" if fields else ""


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
SHOWN += [claims.line_ranges, price, run_cost, is_recording, model_name, week, in_week, query]
FILTERS = {function.__name__: function for function in SHOWN}
