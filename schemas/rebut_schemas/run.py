"""A run as it stands: what `rebut show --json` prints and the HTTP API returns."""

from typing import Literal

from pydantic import AwareDatetime, Field

from rebut_schemas.activity import RoleLog
from rebut_schemas.base import Blob, Commit, Complexity, Document, Model, Name, Phase, Service, Side
from rebut_schemas.budget import Allowance, Budget, Charge, Usage
from rebut_schemas.caveat import Caveat
from rebut_schemas.evidence import Evidence, TestFailure, Validation
from rebut_schemas.issue import Issue, Reference
from rebut_schemas.objection import ObjectionEntry
from rebut_schemas.prior import Prior
from rebut_schemas.replies import ReviewMap, Task, Writeup
from rebut_schemas.spec import QuestionEntry, Spec
from rebut_schemas.turn import Turn
from rebut_schemas.workspace import Source, Workspace

Status = Literal["running", "waiting", "delivered", "unchanged", "failed", "cancelled"]
Wait = Literal["question", "spec-approval", "change-approval"]
"""The kinds of stop at which a run asks for a person's word."""


class Options(Model):
    """How a run is conducted. The operator sets these, under `[run]`."""

    debate: bool = True
    """False drops the Challengers, and keeps the verifier."""
    approve_spec: bool = False
    """Waits for a person's approval of the spec before Build."""
    auto_approve: bool = False
    """Lets recorded facts waive the spec's approval and mark a pull request as low in risk."""
    budget: Budget = Budget(dollars=30, unpriced_tokens=10_000_000, seconds=4 * 3600)
    """For one run. Setting one limit keeps the others."""
    phase_budgets: dict[Phase, Budget] = {}
    """Further limits for `spec`, `build` or `delivery`."""
    turn: Allowance = Allowance(seconds=3600, steps=150)
    self_fixes: int = Field(4, ge=0)
    """How often the implementer may try again before the Challengers are asked for a redesign."""
    follow_ups: int = Field(3, ge=0)
    """How many further Builds may follow a delivery."""
    sensitive_paths: list[str] = []
    """Paths that make a change critical, beside the built-in ones. As `protected_paths`, but `*` also spans folders."""


class Seat(Model):
    """A Challenger's place in the debate, from its role file."""

    role: Name
    phase: Phase
    joins: Complexity
    """The lowest route on which it takes part."""
    reviews_tests: bool = False
    """Whether it also challenges the validation design, before the tests are frozen."""
    focus: Literal["code", "tests"] | None = None
    """On the simple route, it sits out a turn that has nothing of this kind for it to look at."""
    team: bool = False
    """Whether the repository defines it."""


class Work(Model):
    """A request that is out with a service."""

    id: str
    service: Service
    kind: str
    """The request's `type`."""
    role: Name | None = None
    side: Side | None = None
    task: Task | None = None
    allowance: Allowance | None = None
    errand: bool = False
    """The run goes on without waiting for an errand, and whatever becomes of it."""
    optional: bool = False
    """Whether the run can do without it."""


class Hazard(Model):
    """Something in a change that only a person may let through."""

    id: str
    kind: Literal["protected-path", "destructive", "rewritten-base"]
    path: str
    detail: str


class Stop(Model):
    """Why a run waits or has ended, and what a person can do next."""

    kind: Literal[
        "question",  # answer
        "spec-approval",  # approve, or answer with what should change
        "change-approval",  # approve
        "budget",  # resume with more
        "outage",  # resume
        "could-not-start",
        "failure",
        "cancelled",
        "nothing-to-change",
        "explored",
        "reviewed",
    ]
    number: int | None = None
    """At a question or an approval, which of the run's it is, from 1. A reply names it, as `to`."""
    reason: str
    next_step: str = ""
    questions: list[str] = []
    hazards: list[Hazard] = []
    more: Budget | None = None
    """At a spent budget, a sum with which resuming gets further."""


class Guidance(Model):
    """Words from a person, the mediator or the juror that later turns must heed."""

    author: str
    kind: Literal["answer", "guidance", "steer", "feedback"]
    text: str
    direct: bool = False
    """Whether it is feedback that a person sent to Rebut, so that no thread on a forge shows it."""


class Intervention(Model):
    """Something that a person told the run, and where in the debate."""

    author: str
    kind: Literal["answer", "change-request", "guidance", "feedback", "spec-edit", "spec-approval", "change-approval"]
    turn: int
    """How many of the run's `turns` came before."""
    text: str = ""
    questions: list[str] = []
    """What an answer is to."""
    revision: int = 0
    """The revision of the spec at the time. For an edit, the one that it made."""
    hazards: list[Hazard] = []
    """What an approval let through."""


class Refusal(Model):
    """A person's command that no longer fitted the run when it arrived."""

    command: str
    """Its id."""
    author: str
    text: str = ""
    reason: str
    on_forge: bool = False


class Confidence(Model):
    low_risk: bool
    reasons: list[str]


class Milestone(Model):
    """A finished part or follow-up. Each becomes one commit."""

    title: str | None
    """None takes the pull request's title."""
    workspace: Workspace


class PullRequest(Model):
    branch: str
    commit: Commit
    title: str
    text: Blob
    evidence: Blob
    url: str | None = None
    files: list[str] = []
    """For a run in a folder, where the text and the evidence were written."""
    milestones: int = 1
    """How many of the run's milestones are on the branch."""


class TurnEntry(Model):
    phase: Phase
    round: int
    """0 for what comes before a phase's first challenge."""
    side: Side
    turn: Turn


class Attempt(Model):
    """Something that a Challenger says it tried to break, without success, in its own words."""

    role: str
    text: str
    executed: bool = False
    """Whether Rebut saw it run something in that turn. Only the first release kept attempts without that."""
    commit: Commit | None = None
    """The commit that it was given."""


class RunSummary(Document):
    run: Name
    mode: Literal["change", "review"] = "change"
    status: Status = "running"
    title: str
    repo: str
    base: Commit | None = None
    branch: str | None = None
    phase: Phase = "spec"
    round: int = 0
    stop: Stop | None = None
    usage: Usage = Usage()
    usage_by_model: dict[str, Usage] = {}
    """By SPEC, which is empty for an attempt that was lost before it named its model."""
    started: AwareDatetime
    updated: AwareDatetime
    sequence: int = 0
    """That of the latest event."""


class Run(RunSummary):
    issue: Issue
    source: Source
    options: Options
    requester: str | None = None
    """The login of whoever asked for the run on its forge."""
    base_branch: str | None = None
    stage: str = ""
    """What is happening, for display. Stage names may change between releases."""
    pending: list[Work] = []
    asked: AwareDatetime | None = None
    """When it last stopped to wait for a person."""
    waits: list[Wait] = []
    """Each question and approval at which it has stopped, in order."""
    stopped_in: Phase | None = None
    """The phase in which it last stopped. `phase` is where it would go on."""
    refusals: list[Refusal] = []
    warnings: list[str] = []
    complexity: Complexity | None = None
    route_reasons: list[str] = []
    references: list[Reference] = []
    priors: list[Prior] = []
    guidance: list[Guidance] = []
    guidance_heard: int = 0
    """How many of those, from the first, a role has had before it in a turn that it finished."""
    interventions: list[Intervention] = []
    specs: list[Spec] = []
    """Every revision. The last one binds."""
    questions: list[QuestionEntry] = []
    validations: list[Validation] = []
    failures_before: list[TestFailure] = []
    """How each new or changed test failed, when the verifier last ran it before its change was written."""
    objections: list[ObjectionEntry] = []
    caveats: list[Caveat] = []
    attempts: list[Attempt] = []
    oscillations: list[str] = []
    """The failures that self-fixing kept coming back to."""
    turns: list[TurnEntry] = []
    role_logs: list[RoleLog] = []
    workspace: Workspace | None = None
    milestones: list[Milestone] = []
    evidence: Evidence | None = None
    diff: Blob | None = None
    """From the base to the latest commit that the verifier saw."""
    writeup: Writeup | None = None
    review_map: ReviewMap | None = None
    confidence: Confidence | None = None
    approved_hazards: list[str] = []
    pull_request: PullRequest | None = None
    follow_ups: int = 0
    charges: list[Charge] = []
    seconds: dict[Phase, float] = {}
    """Time worked. Roles that work side by side count once."""

    @property
    def spec(self) -> Spec | None:
        return self.specs[-1] if self.specs else None

    @property
    def unheard(self) -> list[Guidance]:
        """What people said that no role has heard."""
        return [given for given in self.guidance[self.guidance_heard :] if given.kind != "steer"]
