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


class Command(Document):
    id: str = Field(default_factory=lambda: uuid4().hex)
    """A run takes each id once, so a command is safe to repeat."""
    run: Name
    author: str = "user"
    written: AwareDatetime | None = None
    """When its author gave it, if it may have been long on its way. A run takes no reply older than its question."""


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
    """Answers a waiting run's questions. A run that is at work takes the text as guidance."""

    type: Literal["answer-run"] = "answer-run"
    text: Words


class ApproveRun(Command):
    """Approves what a run waits at: its spec, or the hazards in its change."""

    type: Literal["approve-run"] = "approve-run"
    spec: Spec | None = None
    """The spec with the approver's edits."""


class ResumeRun(Command):
    """Goes on with a run that failed, or that stopped at its budget or an outage."""

    type: Literal["resume-run"] = "resume-run"
    more: Budget = Budget()


class CancelRun(Command):
    type: Literal["cancel-run"] = "cancel-run"


class FollowUp(Command):
    """Review comments or a failed CI run on the pull request. Starts a further Build on the same branch."""

    type: Literal["follow-up"] = "follow-up"
    text: Words
    references: list[Reference] = []


Input = Annotated[
    StartRun | AnswerRun | ApproveRun | ResumeRun | CancelRun | FollowUp | Result, Field(discriminator="type")
]


class Webhook(Document):
    """A forge's event whose signature the gateway has checked, on its way to the delivery service."""

    forge: Forge
    event: str
    """The forge's own name for it, from its event header."""
    body: str
