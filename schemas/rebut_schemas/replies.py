"""What a role must reply, for each task. Models see these as JSON Schema, so none has a dict field."""

from typing import Annotated, Literal

from pydantic import Field

from rebut_schemas.base import Complexity, Model
from rebut_schemas.caveat import Settlement
from rebut_schemas.evidence import Validation
from rebut_schemas.objection import Dispute, Objection, Response, Ruling
from rebut_schemas.spec import Answer, Question, Spec

Decision = Literal["continue", "steer", "resolve", "terminate", "escalate"]


class RecipeDraft(Model):
    type: Literal["recipe-draft"] = "recipe-draft"
    summary: str
    recipe: str
    """The whole of it, in TOML. Empty if no recipe can make the tests run here."""


class Research(Model):
    type: Literal["research"] = "research"
    summary: str
    notes: list[str]
    """Facts that the spec must respect, each with its file and line."""


class SpecDraft(Model):
    type: Literal["spec-draft"] = "spec-draft"
    summary: str
    spec: Spec
    complexity: Complexity
    """`critical` for all security-sensitive work."""
    complexity_reason: str
    needs_research: bool = False
    answers: list[Answer] = []
    """One for each open question that you were given."""
    reading: list[str] = []
    """At most 120 lines that later roles must see, as `path:10-40`: the code to change, and a test to imitate."""
    caveats: list[str] = []
    """Paths or inputs that you did not check, and that could hide a fault. The verifier runs the suite."""


class Questioning(Model):
    type: Literal["questioning"] = "questioning"
    summary: str
    questions: list[Question]


class TestPlan(Model):
    __test__ = False

    type: Literal["test-plan"] = "test-plan"
    summary: str
    validations: list[Validation]
    """At least one for each Definition of Done item that you were given."""
    already_holds: bool = False
    """True if your tests show that the code already does all that the spec asks."""
    example: str = ""
    """If the issue gives an example, a shell command that runs it and prints the result."""
    responses: list[Response] = []
    caveats: list[str] = []
    """Paths or inputs that you did not check, and that could hide a fault. The verifier runs the suite."""


class Implementation(Model):
    type: Literal["implementation"] = "implementation"
    summary: str
    responses: list[Response] = []
    dispute: Dispute | None = None
    caveats: list[str] = []
    """Paths or inputs that you did not check, and that could hide a fault. The verifier runs the suite."""


class Challenge(Model):
    type: Literal["challenge"] = "challenge"
    summary: str
    tried: list[str]
    """What you tried to break without success, a few words each."""
    objections: list[Objection]
    settled: list[Settlement] = []
    caveats: list[str] = []
    """What you did not check and could hide a fault, or a side effect that you saw and do not object to."""


class Pointer(Model):
    path: str
    why: str


class Writeup(Model):
    type: Literal["writeup"] = "writeup"
    title: str
    """Imperative, at most 72 characters. Also the commit's subject."""
    summary: str
    """What changed and why. No test counts or results: Rebut adds those from its records."""
    look_first: list[Pointer]
    risks: list[str]
    responses: list[Response] = []


class MapNode(Model):
    id: str
    label: str
    path: str
    changed: bool


class MapEdge(Model):
    source: str
    target: str
    label: str = ""


class ReviewMap(Model):
    type: Literal["review-map"] = "review-map"
    summary: str
    nodes: list[MapNode]
    edges: list[MapEdge]


class Judgement(Model):
    type: Literal["judgement"] = "judgement"
    decision: Decision
    summary: str
    """The reason for the decision."""
    rulings: list[Ruling] = []
    guidance: str = ""
    """With `steer` or `continue`, what to do next. With `escalate`, the question for a person."""
    settled: list[Settlement] = []


Reply = Annotated[
    RecipeDraft
    | Research
    | SpecDraft
    | Questioning
    | TestPlan
    | Implementation
    | Challenge
    | Writeup
    | ReviewMap
    | Judgement,
    Field(discriminator="type"),
]

Task = Literal[
    "repair-recipe",
    "research",
    "draft-spec",
    "revise-spec",
    "question-spec",
    "write-tests",
    "amend-tests",
    "challenge-tests",
    "implement",
    "fix",
    "challenge-code",
    "describe",
    "map",
    "challenge-delivery",
    "mediate",
    "judge",
]

REPLY_TO: dict[Task, type[Reply]] = {
    "repair-recipe": RecipeDraft,
    "research": Research,
    "draft-spec": SpecDraft,
    "revise-spec": SpecDraft,
    "question-spec": Questioning,
    "write-tests": TestPlan,
    "amend-tests": TestPlan,
    "challenge-tests": Challenge,
    "implement": Implementation,
    "fix": Implementation,
    "challenge-code": Challenge,
    "describe": Writeup,
    "map": ReviewMap,
    "challenge-delivery": Challenge,
    "mediate": Judgement,
    "judge": Judgement,
}
