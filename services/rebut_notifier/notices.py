"""What an event says to a person. Words from issues and models stay words, on whichever service shows them."""

import re
from dataclasses import dataclass
from typing import Literal

from pydantic import AwareDatetime, Field, JsonValue

from rebut_schemas.base import Model, Name
from rebut_schemas.events import RunDelivered, RunEnded, RunEscalated
from rebut_schemas.run import Stop
from rebut_shared.masking import mask
from rebut_shared.wording import ZERO_WIDTH, clip, one_line

KINDS = ("run-escalated", "run-delivered", "run-ended")
WAITS = {
    "question": "has a question",
    "spec-approval": "awaits approval of a spec",
    "change-approval": "awaits approval of a change",
    "budget": "needs more budget",
}
# No escape means the same to Slack, Teams and mail, so each sign of markup gives way to one that resembles it.
LOOKALIKES = str.maketrans("<>[]*~|", "\u2039\u203a()\u2217\u223c\u2223", "`")
EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
DISARMED = re.compile(r"^(?=[-#+=]|\d+[.)])|@|&(?=#?\w+;)|:(?=//)|\bwww(?=\.)", re.IGNORECASE)
"""What would begin a heading, a list, a mention, an entity or a link."""
WEB_ADDRESS = re.compile(r"https?://[\w.:%/~-]{1,250}")


class Happening(Model):
    """As much of a CloudEvent as a notice needs."""

    id: str
    time: AwareDatetime
    run: Name
    title: str = ""
    repo: str = ""
    data: RunEscalated | RunDelivered | RunEnded | JsonValue = Field(None, union_mode="left_to_right")
    """A very large event has none, and a later release's may not be readable."""


@dataclass(frozen=True)
class Notice:
    tone: Literal["success", "warning", "failure"]
    title: str
    body: str
    """Short enough for Teams, for which Apprise cuts it at 1,000 characters."""


def as_words(text: str, limit: int) -> str:
    plain = EMPHASIS.sub("\uff3f", clip(one_line(mask(text)), limit).translate(LOOKALIKES))
    return DISARMED.sub(rf"\g<0>{ZERO_WIDTH}", plain)


def notice_of(event: Happening, page: str | None) -> Notice | None:
    """None for a run that was cancelled or had nothing to change."""

    def notice(tone: Literal["success", "warning", "failure"], news: str, *details: str) -> Notice:
        place = as_words(event.repo.partition("://")[2] or event.repo, 100)
        link = f"{page.rstrip('/')}/runs/{event.run}" if page else ""
        rows = [f"Run {event.run} in {place}" if place else f"Run {event.run}", link, *details]
        return Notice(tone, f"Rebut {news}: {as_words(event.title, 100) or event.run}", "\n\n".join(filter(None, rows)))

    match event.data:
        case RunEscalated(stop=stop):
            return notice("warning", WAITS.get(stop.kind, "is waiting"), *_details(stop))
        case RunDelivered(pull_request=pull):
            where = pull.url if WEB_ADDRESS.fullmatch(pull.url or "") else f"Branch {as_words(pull.branch, 100)}"
            return notice("success", "delivered", as_words(pull.title, 150), where or "")
        case RunEnded(status=status, stop=stop):
            return notice("failure", "failed", *_details(stop)) if status == "failed" else None
    return notice("warning", "has stopped", f"See: rebut show {event.run}")


def _details(stop: Stop) -> tuple[str, str]:
    asked = stop.questions or [stop.reason, *(hazard.path for hazard in stop.hazards)]
    return as_words(" ".join(asked), 350), as_words(stop.next_step, 250)
