"""The Spec phase's contract, and the questions that sharpen it."""

from typing import Literal

from pydantic import Field

from rebut_schemas.base import Model, Severity

Risk = Literal["low", "medium", "high"]
Kind = Literal[
    "changes-behaviour", "preserves-behaviour", "adds-tests", "steadies", "faster", "untestable", "exploration"
]


class Clause(Model):
    """A requirement (R1, R2, ...) or a constraint (C1, C2, ...)."""

    id: str
    text: str


class Assumption(Model):
    """A guess that is safe to make: low in risk, and easy to reverse."""

    id: str
    """A1, A2, ..."""
    text: str


class Criterion(Model):
    """One item of the Definition of Done."""

    id: str
    """D1, D2, ..."""
    text: str
    """One observable outcome."""
    check: str
    """How a program can tell that it holds."""


class Part(Model):
    """A slice of a large spec, with its own Build and commit."""

    title: str
    """Also the subject of its commit."""
    criteria: list[str]
    """Ids from the Definition of Done. Each item belongs to exactly one part."""
    awaits_decision: bool = False
    """Whether this part, or one that it builds on, depends on an open question."""


class Interpretation(Model):
    requirements: list[Clause] = []
    constraints: list[Clause] = []
    definition_of_done: list[Criterion] = []
    assumptions: list[Assumption] = []
    open_questions: list[str] = []
    """Only what a person must decide: a guess would be unsafe, destructive, externally constrained or irreversible."""


class Spec(Interpretation):
    objective: str
    approach: str
    kind: Kind = "changes-behaviour"
    """`preserves-behaviour` is for refactors, renames and version bumps. `adds-tests` changes no source. `steadies`
    mends a flaky test. `untestable` is for styles and prose. An `exploration` ends in findings, not code."""
    paths: list[str] = []
    """The files that the change is expected to touch."""
    expected_changes: list[str] = []
    """Globs over test ids, such as `*test_rounding`: existing tests whose expectations must change."""
    parts: list[Part] = []
    """Empty, unless the work is too large for one reviewable commit."""
    findings: list[str] = []
    """What an exploration found, each with the place that shows it."""
    unread_references: list[str] = []
    """Filled in by Rebut."""


class Question(Model):
    id: str
    """Q1, Q2, ..."""
    severity: Severity
    section: str
    """The part of the spec that it concerns, such as `constraints`."""
    question: str
    why_it_matters: str
    requires_user_input: bool
    """True only if any guess would be unsafe, destructive, externally constrained or irreversible."""
    assumption_risk: Risk
    """The harm of guessing wrong."""
    confidence: float = Field(ge=0, le=1)
    """How sure you are that the spec leaves this open."""


class Answer(Model):
    question: str
    """The question's id."""
    kind: Literal["answer", "assumption", "needs-person"]
    """An `answer` rests on the issue or the code. An `assumption` must also be written into the spec."""
    text: str


class QuestionEntry(Question):
    """A question in the ledger."""

    role: str
    round: int
    status: Literal["open", "contested", "needs-person", "answered", "assumed"] = "open"
    answer: str = ""
