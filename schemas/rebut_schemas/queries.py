"""Questions that the gateway and the delivery service put to the services that hold a store."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from rebut_schemas.base import Document, Model, Name
from rebut_schemas.budget import Usage
from rebut_schemas.events import CloudEvent
from rebut_schemas.prior import Prior
from rebut_schemas.run import Run, RunSummary, Status


class GetRun(Document):
    type: Literal["get-run"] = "get-run"
    run: Name


class RunFound(Document):
    run: Run | None


class RunFilter(Model):
    """A run must fit all that is given."""

    search: str | None = None
    """Words, in any case, of its title, name, repository or branch, or of its issue's or pull request's address."""
    status: Status | None = None
    repo: str | None = None
    model: str | None = None
    """The SPEC of a model that it used."""
    since: date | None = None
    """The first day, in UTC, on which it may have started."""
    until: date | None = None
    """The last such day."""


class ListRuns(RunFilter, Document):
    """Newest first. Give at most one of `status` and `url`."""

    type: Literal["list-runs"] = "list-runs"
    url: str | None = None
    """The address of a run's issue or pull request."""
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(50, ge=1, le=200)


class RunPage(Document):
    runs: list[RunSummary]
    next_offset: int | None = None


class SumSpend(RunFilter, Document):
    """With `model`, only what was spent on that model counts."""

    type: Literal["sum-spend"] = "sum-spend"


class SpendTotal(Model):
    name: str
    runs: int
    usage: Usage


class SpendReport(Document):
    runs: int
    usage: Usage
    by_repo: list[SpendTotal]
    by_model: list[SpendTotal]
    """The empty name holds what was spent on a model that is not on record."""
    by_week: list[SpendTotal]
    """Newest first, by the date of the Monday. A run counts in the week in which it started, in UTC."""


class ListEvents(Document):
    type: Literal["list-events"] = "list-events"
    run: Name
    after: int = Field(0, ge=0)


class EventPage(Document):
    """The next events in order. Ask again until a page is empty."""

    events: list[CloudEvent]


class CheckSignIn(Document):
    """Whether a browser's sign-in still holds. Gateways have no store, and must agree."""

    type: Literal["check-sign-in"] = "check-sign-in"
    id: Name


class EndSignIn(Document):
    type: Literal["end-sign-in"] = "end-sign-in"
    id: Name


class SignInFound(Document):
    has_ended: bool


class ListPriors(Document):
    type: Literal["list-priors"] = "list-priors"
    repo: str | None = None


class ForgetPriors(Document):
    """Answered with the priors that were forgotten."""

    type: Literal["forget-priors"] = "forget-priors"
    repo: str
    id: str | None = None
    """None forgets all of the repository's priors."""


class PriorPage(Document):
    priors: list[Prior]


RunsQuery = Annotated[GetRun | ListRuns | SumSpend | ListEvents | CheckSignIn | EndSignIn, Field(discriminator="type")]
PriorsQuery = Annotated[ListPriors | ForgetPriors, Field(discriminator="type")]
