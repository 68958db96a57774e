"""What happened in a run. Events are stored as its steps, and published as CloudEvents."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, ConfigDict, Field, TypeAdapter, ValidationError, model_validator
from pydantic.json_schema import SkipJsonSchema

from rebut_schemas.base import Blob, Complexity, Document, Model, Name, Phase, has_unknown_value
from rebut_schemas.budget import Budget
from rebut_schemas.caveat import Caveat
from rebut_schemas.evidence import Evidence, Validation
from rebut_schemas.issue import Attachment, Issue, Reference
from rebut_schemas.objection import ObjectionEntry
from rebut_schemas.replies import ReviewMap
from rebut_schemas.results import Outcome
from rebut_schemas.run import Confidence, Guidance, Milestone, Options, PullRequest, Refusal, Stop, TurnEntry, Work
from rebut_schemas.spec import QuestionEntry, Spec
from rebut_schemas.workspace import Source


class RunStarted(Model):
    type: Literal["run-started"] = "run-started"
    mode: Literal["change", "review"]
    issue: Issue
    source: Source
    options: Options
    links: list[str] = []
    attachments: list[Attachment] = []
    requester: str | None = None
    """The login of whoever asked for the run on its forge."""


class StageEntered(Model):
    """Progress, for display. Stage names may change between releases."""

    type: Literal["stage-entered"] = "stage-entered"
    phase: Phase
    stage: str
    round: int
    excused: list[Name] = []
    """The Challengers that have a seat, and nothing to look at in this turn."""


class WorkRequested(Model):
    type: Literal["work-requested"] = "work-requested"
    work: Work


class WorkFinished(Model):
    type: Literal["work-finished"] = "work-finished"
    work: Work
    outcome: Outcome
    seconds: float


class TurnTaken(TurnEntry):
    type: Literal["turn-taken"] = "turn-taken"


class Routed(Model):
    type: Literal["routed"] = "routed"
    complexity: Complexity
    reason: str


class SpecRevised(Model):
    type: Literal["spec-revised"] = "spec-revised"
    spec: Spec
    author: str


class QuestionAsked(Model):
    type: Literal["question-asked"] = "question-asked"
    question: QuestionEntry


class QuestionUpdated(Model):
    type: Literal["question-updated"] = "question-updated"
    question: QuestionEntry


class ObjectionRaised(Model):
    type: Literal["objection-raised"] = "objection-raised"
    objection: ObjectionEntry


class ObjectionUpdated(Model):
    type: Literal["objection-updated"] = "objection-updated"
    objection: ObjectionEntry


class CaveatRaised(Model):
    type: Literal["caveat-raised"] = "caveat-raised"
    caveat: Caveat


class CaveatUpdated(Model):
    type: Literal["caveat-updated"] = "caveat-updated"
    caveat: Caveat


class GateFailed(Model):
    """Code found fault with a Proposer's work, and sends it back."""

    type: Literal["gate-failed"] = "gate-failed"
    problems: list[str]
    signature: str = ""
    """For a failed verification, what stays the same when the same failure returns."""


class TestsFrozen(Model):
    __test__ = False

    type: Literal["tests-frozen"] = "tests-frozen"
    validations: list[Validation]


class VerdictReached(Model):
    type: Literal["verdict-reached"] = "verdict-reached"
    evidence: Evidence


class SelfFixStopped(Model):
    """The implementer's attempts go nowhere, so the Challengers are asked for a redesign."""

    type: Literal["self-fix-stopped"] = "self-fix-stopped"
    reason: Literal["oscillation", "repetition", "limit"]
    history: list[str]


class MilestoneReached(Model):
    type: Literal["milestone-reached"] = "milestone-reached"
    milestone: Milestone


class BuildReopened(Model):
    """The juror sent the work back, or the pull request got feedback."""

    type: Literal["build-reopened"] = "build-reopened"
    reason: Literal["juror", "follow-up", "branch-moved"]


class MapChecked(Model):
    """The review map, made to agree with the diff. An empty one withdraws a map that is out of date."""

    type: Literal["map-checked"] = "map-checked"
    review_map: ReviewMap


class ConfidenceAssessed(Model):
    type: Literal["confidence-assessed"] = "confidence-assessed"
    confidence: Confidence


class GuidanceGiven(Model):
    type: Literal["guidance-given"] = "guidance-given"
    guidance: Guidance
    references: list[Reference] = []


Remedy = Literal["restore-snapshot", "restore-change", "redo", "resolve-references", "drop", "repeat"]


class LossNoticed(Model):
    """A blob is gone. With `redo`, the debate goes back to before the work that made it, and reuses later ids."""

    type: Literal["loss-noticed"] = "loss-noticed"
    blob: Blob
    remedy: Remedy
    note: str


class CommandRefused(Model):
    """A person's command changed nothing, and never will."""

    type: Literal["command-refused"] = "command-refused"
    refusal: Refusal


class RunEscalated(Model):
    """The run waits for a person, and holds no worker meanwhile."""

    type: Literal["run-escalated"] = "run-escalated"
    stop: Stop


class ApprovalGiven(Model):
    type: Literal["approval-given"] = "approval-given"
    author: str
    subject: Literal["spec", "change"]
    hazards: list[str] = []


class RunResumed(Model):
    type: Literal["run-resumed"] = "run-resumed"
    more: Budget = Budget()


class RunDelivered(Model):
    type: Literal["run-delivered"] = "run-delivered"
    pull_request: PullRequest


class RunEnded(Model):
    """The run is over without a delivery."""

    type: Literal["run-ended"] = "run-ended"
    status: Literal["unchanged", "failed", "cancelled"]
    stop: Stop


Event = Annotated[
    RunStarted
    | StageEntered
    | WorkRequested
    | WorkFinished
    | TurnTaken
    | Routed
    | SpecRevised
    | QuestionAsked
    | QuestionUpdated
    | ObjectionRaised
    | ObjectionUpdated
    | CaveatRaised
    | CaveatUpdated
    | GateFailed
    | TestsFrozen
    | VerdictReached
    | SelfFixStopped
    | MilestoneReached
    | BuildReopened
    | MapChecked
    | ConfidenceAssessed
    | GuidanceGiven
    | LossNoticed
    | CommandRefused
    | RunEscalated
    | ApprovalGiven
    | RunResumed
    | RunDelivered
    | RunEnded,
    Field(discriminator="type"),
]


class UnknownEvent(Model):
    """An event with a type or value that a later release added. Readers pass over it; a stored step never holds one."""

    model_config = ConfigDict(extra="allow")

    type: str

    @model_validator(mode="after")
    def refuse_what_is_only_invalid(self) -> Self:
        try:
            TypeAdapter(Event).validate_python(self.model_dump())
        except ValidationError as error:
            if has_unknown_value(error):
                return self
        raise ValueError(f"a {self.type} event must have that type's fields")


class Step(Document):
    """All that one input caused. A run is stored as its steps, and as nothing else."""

    run: Name
    sequence: int
    input: str
    """The input's id."""
    time: AwareDatetime
    events: list[Event]


class CloudEvent(Model):
    """An event as outside tools get it: CloudEvents 1.0, in structured JSON."""

    specversion: Literal["1.0"] = "1.0"
    id: str
    source: str
    type: str
    """`rebut.` and then the type of `data`."""
    time: AwareDatetime
    datacontenttype: Literal["application/json"] = "application/json"
    schemaversion: int
    run: Name
    phase: Phase
    sequence: int
    """Counts a run's events from 1, with no gap. After a crash they may arrive twice, or out of order."""
    causationid: str = ""
    """The id of the command or the result that caused it."""
    title: str = ""
    """The run's, on one line of at most 200 characters."""
    repo: str = ""
    data: Event | SkipJsonSchema[UnknownEvent] = Field(union_mode="left_to_right")
