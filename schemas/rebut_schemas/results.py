"""What services answer to the requests in `work`."""

from typing import Annotated, Literal

from pydantic import Field

from rebut_schemas.base import Blob, Document, Model, Name
from rebut_schemas.budget import Budget, Usage
from rebut_schemas.evidence import Evidence, TestFailure, ValidationResult
from rebut_schemas.issue import Issue, Reference
from rebut_schemas.objection import ProofResult
from rebut_schemas.prior import Prior
from rebut_schemas.replies import Reply
from rebut_schemas.run import Hazard, PullRequest, Seat
from rebut_schemas.workspace import ChangedFile, Workspace


class Replied(Model):
    type: Literal["replied"] = "replied"
    reply: Reply
    workspace: Workspace | None = None
    """The new commit, if the role changed files."""
    model: str
    usage: Usage
    executed: bool | None = None
    """Whether Rebut saw the role run a command or the tests in this turn. The first release did not record it."""
    log: Blob | None = None
    """What the role read, wrote and ran: an `Activity` in JSON."""
    saw_images: bool = False
    """Whether the model was sent the images among the references, and took them."""


class SeatsListed(Model):
    type: Literal["seats-listed"] = "seats-listed"
    seats: list[Seat]


class BaselineRan(Model):
    type: Literal["baseline-ran"] = "baseline-ran"
    test_command: str
    detected: str
    passed: int
    failed: int


class RecipeFailed(Model):
    """The base's tests do not run, and another recipe may mend that."""

    type: Literal["recipe-failed"] = "recipe-failed"
    cause: str
    next_step: str = ""
    tried: str = ""
    """The commands that were tried, in TOML."""
    sets_up: bool = False
    """Whether they got as far as the tests."""


class RedRan(Model):
    type: Literal["red-ran"] = "red-ran"
    workspace: Workspace
    failures: list[TestFailure]
    """The new or changed tests that fail, as they should."""
    validations: list[ValidationResult]
    """Here `met` means ready: a `test` exists and fails, a `kept-test` exists and passes, a `check` exists."""
    altered: list[str] = []
    """The frozen tests whose text was changed or removed. A file is named where that cannot be told test by test."""
    failing_on_delivered: list[str] = []
    """In a follow-up, the validations' tests that fail on the source of the branch's last commit."""


class ProofsChecked(Model):
    type: Literal["proofs-checked"] = "proofs-checked"
    proofs: list[ProofResult]


class ChangeVerified(Model):
    type: Literal["change-verified"] = "change-verified"
    workspace: Workspace
    evidence: Evidence
    diff: Blob
    proofs: list[ProofResult] = []
    since_delivered: list[ChangedFile] | None = None
    """In a follow-up, what differs from the branch's last commit."""


class SnapshotTaken(Model):
    type: Literal["snapshot-taken"] = "snapshot-taken"
    workspace: Workspace
    """At the source's `head` if it names one, and then based on the merge base. Otherwise at the base."""
    base_branch: str | None
    issue: Issue | None = None
    warnings: list[str] = []


class Restored(Model):
    """The same commit, in blobs that exist."""

    type: Literal["restored"] = "restored"
    workspace: Workspace


class HistoryPacked(Model):
    type: Literal["history-packed"] = "history-packed"
    pack: Blob | None = None
    """None where the base has no ancestor that could be had."""
    older: Blob | None = None
    """The rest of them, in a pack that an earlier run made."""


class Delivered(Model):
    type: Literal["delivered"] = "delivered"
    pull_request: PullRequest
    warnings: list[str] = []


class DeliveryHeld(Model):
    """Nothing was pushed, because these hazards lack a person's approval."""

    type: Literal["delivery-held"] = "delivery-held"
    hazards: list[Hazard]


class BranchMoved(Model):
    """Nothing was pushed, because someone added commits to the run's branch that have not been verified."""

    type: Literal["branch-moved"] = "branch-moved"


class ReferencesResolved(Model):
    type: Literal["references-resolved"] = "references-resolved"
    references: list[Reference]
    issue: Issue | None = None
    """Where the run's input was a Jira issue."""


class PriorsRecalled(Model):
    type: Literal["priors-recalled"] = "priors-recalled"
    priors: list[Prior]
    """The most telling first."""


class Done(Model):
    type: Literal["done"] = "done"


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


Outcome = Annotated[
    Replied
    | SeatsListed
    | BaselineRan
    | RecipeFailed
    | RedRan
    | ProofsChecked
    | ChangeVerified
    | SnapshotTaken
    | Restored
    | HistoryPacked
    | Delivered
    | DeliveryHeld
    | BranchMoved
    | ReferencesResolved
    | PriorsRecalled
    | Done
    | Failed,
    Field(discriminator="type"),
]


class Result(Document):
    type: Literal["result"] = "result"
    id: str
    """The request's id."""
    run: Name
    outcome: Outcome
    seconds: float = 0
