"""One side's move, merged by code from its roles' replies. Fields that a turn does not use stay empty."""

from typing import Literal

from rebut_schemas.base import Document, Model
from rebut_schemas.evidence import Validation
from rebut_schemas.objection import Objection, Response, Ruling
from rebut_schemas.replies import Decision
from rebut_schemas.spec import Answer, Interpretation, Question

TurnKind = Literal[
    "research", "spec", "questions", "answers", "tests", "change", "objections", "package", "decision"
]  # fmt: skip


class SpecialistInput(Model):
    name: str
    stance: Literal["support", "caution", "oppose"]
    opinion: str


class Payload(Model):
    ready: bool = False
    interpretation: Interpretation = Interpretation()
    questions: list[Question] = []
    answers: list[Answer] = []
    validations: list[Validation] = []
    objections: list[Objection] = []
    responses: list[Response] = []
    rulings: list[Ruling] = []
    decision: Decision | None = None


class Turn(Document):
    turn: TurnKind
    status: Literal["ready", "needs-revision", "blocked"]
    summary: str
    specialist_inputs: list[SpecialistInput]
    decision_rationale: str
    payload: Payload
