"""Requests that the orchestrator sends to the other services. `results` holds what comes back."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from rebut_schemas.base import Blob, Commit, Complexity, Document, Model, Name, Phase, Side
from rebut_schemas.budget import Allowance
from rebut_schemas.caveat import Caveat
from rebut_schemas.evidence import Declarations, Evidence, TestFailure, Validation
from rebut_schemas.issue import Attachment, Issue, Reference
from rebut_schemas.objection import ObjectionEntry, Proof, TestProof
from rebut_schemas.prior import Prior
from rebut_schemas.replies import ReviewMap, Task, Writeup
from rebut_schemas.run import Guidance, PullRequest, Run
from rebut_schemas.spec import QuestionEntry, Spec
from rebut_schemas.workspace import Source, Workspace


class Request(Document):
    id: str = Field(pattern=r"^[a-z0-9][a-z0-9-]{0,127}$")
    """The same on every repeat of the request."""
    run: Name

    outlives_cancel: ClassVar[bool] = False


class Brief(Model):
    """All that a role is told. Only the juror hears of what is settled."""

    phase: Phase
    round: int
    complexity: Complexity | None = None
    issue: Issue
    spec: Spec | None = None
    criteria: list[str] = []
    """The ids of the Definition of Done items that are being built now."""
    research: list[str] = []
    reading: list[str] = []
    """The lines that the spec's author pointed to."""
    references: list[Reference] = []
    priors: list[Prior] = []
    guidance: list[Guidance] = []
    questions: list[QuestionEntry] = []
    objections: list[ObjectionEntry] = []
    caveats: list[Caveat] = []
    settled_questions: list[QuestionEntry] = []
    settled_objections: list[ObjectionEntry] = []
    account: str = ""
    """The implementer's own summary of its latest work."""
    mended: list[ObjectionEntry] = []
    """The objections for which code has been written that no Challenger has seen."""
    validations: list[Validation] = []
    problems: list[str] = []
    """What a gate found wrong with this role's last work."""
    red: list[TestFailure] = []
    """How the new tests fail before the change."""
    evidence: Evidence | None = None
    history: list[str] = []
    """The failures of self-fix attempts that went nowhere, oldest first. A Challenger is asked for a redesign."""
    writeup: Writeup | None = None
    review_map: ReviewMap | None = None
    test_command: str = ""


class TakeTurn(Request):
    type: Literal["take-turn"] = "take-turn"
    role: Name
    side: Side
    task: Task
    number: int
    """1 for this role's first turn in the run. An attempt that failed or was lost does not count."""
    workspace: Workspace
    brief: Brief
    allowance: Allowance
    history: Blob | None = None
    """A git pack of the base's latest ancestors, once it is ready."""
    older_history: Blob | None = None
    """The rest of them, where they are in a second pack."""


class ListSeats(Request):
    """Asks which Challengers there are, the repository's own included. No model is called."""

    type: Literal["list-seats"] = "list-seats"
    workspace: Workspace


class RunBaseline(Request):
    """Sets the project up and runs its tests on the base, before any model is paid."""

    type: Literal["run-baseline"] = "run-baseline"
    workspace: Workspace


class RunRed(Request):
    """Runs the workspace's tests on the source of `source`, an ancestor, to see them fail."""

    type: Literal["run-red"] = "run-red"
    workspace: Workspace
    source: str
    validations: list[Validation]
    adopt: list[TestProof] = []
    """Accepted proofs, to be committed on top of the workspace first."""
    frozen: Commit | None = None
    """An ancestor whose tests are frozen."""
    delivered: Commit | None = None
    """In a follow-up, the branch's last commit. The tests are run on its source too."""


class ProofOf(Model):
    objection: str
    proof: Proof
    is_replay: bool = False
    """Whether the objection is said to be mended. A test is then run as it was first written, whatever has become
    of its file, and a quotation is sought wherever the change may have moved it."""


class CheckProofs(Request):
    type: Literal["check-proofs"] = "check-proofs"
    workspace: Workspace
    proofs: list[ProofOf]


class VerifyChange(Request):
    """The four runs, from the workspace's base to its commit."""

    type: Literal["verify-change"] = "verify-change"
    workspace: Workspace
    declarations: Declarations
    adopt: list[TestProof] = []
    """Accepted proofs, to be committed on top of the workspace first."""
    proofs: list[ProofOf] = []
    """Proofs of objections that are said to be mended, to be checked again."""
    delivered: Commit | None = None
    """In a follow-up, the branch's last commit."""
    interim: bool = False
    """More review may follow, so a long suite may be left for later."""


class TakeSnapshot(Request):
    type: Literal["take-snapshot"] = "take-snapshot"
    source: Source
    issue: Issue | None = None
    """An issue that has no text so far. Delivery reads it from the source's forge, or a review's from its commits."""
    follows: PullRequest | None = None
    """In a follow-up, what was delivered. The snapshot is refused if no commit could be added to that."""


class PackHistory(Request):
    """No stage waits for it, so that a long history does not delay a run."""

    type: Literal["pack-history"] = "pack-history"
    source: Source
    base: Commit


class RestoreSnapshot(Request):
    """Publishes the workspace's base again, because one of its blobs is gone."""

    type: Literal["restore-snapshot"] = "restore-snapshot"
    source: Source
    workspace: Workspace


class RestoreChange(Request):
    """Publishes the workspace's change again from the verifier's cache, because its blob is gone."""

    type: Literal["restore-change"] = "restore-change"
    workspace: Workspace


class Deliver(Request):
    """Commits the run's new milestones to its branch, and opens or updates the pull request."""

    type: Literal["deliver"] = "deliver"
    state: Run
    history: Blob | None = None
    """A git pack of the base's latest ancestors, for a repository that has lost them."""
    older_history: Blob | None = None


class ReportStatus(Request):
    """Brings the status comment on the run's issue up to date."""

    type: Literal["report-status"] = "report-status"
    state: Run

    outlives_cancel = True


class ResolveReferences(Request):
    type: Literal["resolve-references"] = "resolve-references"
    issue: Issue
    links: list[str] = []
    attachments: list[Attachment] = []


class RecallPriors(Request):
    type: Literal["recall-priors"] = "recall-priors"
    repo: str


class LearnPriors(Request):
    """Sent each time that a run ends. A run that is resumed or followed up ends more than once."""

    type: Literal["learn-priors"] = "learn-priors"
    state: Run

    outlives_cancel = True


SpecialistRequest = Annotated[TakeTurn | ListSeats, Field(discriminator="type")]
VerifierRequest = Annotated[
    RunBaseline | RunRed | CheckProofs | VerifyChange | RestoreChange, Field(discriminator="type")
]
DeliveryRequest = Annotated[
    TakeSnapshot | RestoreSnapshot | PackHistory | Deliver | ReportStatus, Field(discriminator="type")
]
PriorsRequest = Annotated[RecallPriors | LearnPriors, Field(discriminator="type")]
