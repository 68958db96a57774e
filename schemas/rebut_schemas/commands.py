"""What people tell the orchestrator, through the CLI, the HTTP API or a forge."""

from typing import Annotated, Literal
from uuid import uuid4

from pydantic import AwareDatetime, Field

from rebut_schemas.base import Document, Model, Name
from rebut_schemas.budget import Budget
from rebut_schemas.issue import Attachment, Issue, Reference
from rebut_schemas.results import Result
from rebut_schemas.spec import Spec
from rebut_schemas.workspace import Forge, Source

Words = Annotated[str, Field(min_length=1, max_length=60_000)]
StopNumber = Annotated[int, Field(ge=0, le=10**6)]


class Command(Document):
    id: str = Field(default_factory=lambda: uuid4().hex)
    """A run takes each id once, so a command is safe to repeat."""
    run: Name
    author: str = "user"
    written: AwareDatetime | None = None
    """When its author wrote it on a forge. A run takes no reply older than its question, and says so in the thread."""


class Overrides(Model):
    """Where one run departs from the operator's options."""

    debate: bool | None = None
    approve_spec: bool | None = None
    auto_approve: bool | None = None
    budget: Budget = Budget()


class StartRun(Command):
    type: Literal["start-run"] = "start-run"
    mode: Literal["change", "review"] = "change"
    issue: Issue
    source: Source
    links: list[str] = []
    attachments: list[Attachment] = []
    overrides: Overrides = Overrides()


class AnswerRun(Command):
    """Answers a waiting run's questions, says what should change, or guides a run that asks nothing."""

    type: Literal["answer-run"] = "answer-run"
    text: Words
    to: StopNumber | None = None
    """The `stop.number` that it was written for, or 0 for guidance. Needed once the run has asked anything before."""


class ApproveRun(Command):
    """Approves what a run waits at: its spec, or the hazards in its change."""

    type: Literal["approve-run"] = "approve-run"
    spec: Spec | None = None
    """The spec with the approver's edits."""
    to: StopNumber | None = None
    """The `stop.number` that was read. A run's second approval needs this, `revision` or `hazards`."""
    revision: int | None = None
    """The revision of the spec that was read, from 1. Edits to a spec that has been revised need this or `to`."""
    hazards: list[str] | None = None
    """The ids of the hazards that were read."""


class ResumeRun(Command):
    """Goes on with a run that failed, or that stopped at its budget or an outage."""

    type: Literal["resume-run"] = "resume-run"
    more: Budget = Budget()


class CancelRun(Command):
    type: Literal["cancel-run"] = "cancel-run"


class FollowUp(Command):
    """A request, review comments or a failed CI run for delivered work. Starts a further Build on the same branch."""

    type: Literal["follow-up"] = "follow-up"
    text: Words
    references: list[Reference] = []
    direct: bool = False
    """Whether a person sent it to Rebut, and waits to hear if it is taken. A forge's may queue behind another."""
    more: Budget = Budget()


Input = Annotated[
    StartRun | AnswerRun | ApproveRun | ResumeRun | CancelRun | FollowUp | Result, Field(discriminator="type")
]


class Webhook(Document):
    """A forge's event whose signature the gateway has checked, on its way to the delivery service."""

    forge: Forge
    event: str
    """The forge's own name for it, from its event header."""
    body: str
