"""Failures that a user can act on."""

from rebut_schemas.results import Failed, FailureKind
from rebut_shared.masking import mask


class RebutError(Exception):
    """Names its cause and the next step. It is shown without a traceback, and the bus does not retry it."""

    kind: FailureKind = "error"

    def __init__(self, cause: str, next_step: str = "") -> None:
        cause, next_step = mask(cause), mask(next_step)
        super().__init__(f"{cause} {next_step}".strip())
        self.cause = cause
        self.next_step = next_step

    def as_outcome(self) -> Failed:
        return Failed(kind=self.kind, cause=self.cause, next_step=self.next_step)


class Outage(RebutError):
    """Something outside is down, is limiting us or refuses our credential. The run waits until it is resumed."""

    kind = "outage"
