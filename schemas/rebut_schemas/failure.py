"""How any piece of work can fail."""

from typing import Literal

from rebut_schemas.base import Blob, Model
from rebut_schemas.budget import Budget, Usage

FailureKind = Literal[
    "error",  # trying again as things stand will not help
    "budget",  # the allowance of tokens, money or time ran out
    "outage",  # something outside is down, is limiting us or refuses our credential
    "lost",  # a paid attempt died with its process
]


class Failed(Model):
    type: Literal["failed"] = "failed"
    kind: FailureKind = "error"
    cause: str
    next_step: str = ""
    model: str = ""
    usage: Usage = Usage()
    needed: Budget | None = None
    """What a turn whose allowance ran out would have needed to make its next call."""
    in_flight: Budget | None = None
    """What to charge for the call during which a turn was lost. Empty if there was none, and None if nobody knows."""
    missing: Blob | None = None
    """The blob for want of which the work failed."""
    log: Blob | None = None
    """What the role read, wrote and ran: an `Activity` in JSON."""
