"""What a schema cannot say about a reply. Each fault is worded for the model that must mend it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from rebut_repo.project import insertion
from rebut_repo.project.recipe import parse_recipe
from rebut_schemas.objection import ObjectionEntry, Response, TestProof
from rebut_schemas.replies import (
    Challenge,
    Implementation,
    Judgement,
    MapNode,
    Pointer,
    Questioning,
    RecipeDraft,
    Reply,
    ReviewMap,
    SpecDraft,
    TestPlan,
    Writeup,
)
from rebut_schemas.spec import Spec
from rebut_schemas.work import Brief, TakeTurn
from rebut_shared import speed_figures
from rebut_shared.errors import RebutError

LONGEST_TITLE = 72
ENDS_AS_QUESTION = re.compile(r"[?\uff1f\u061f\u037e]\W*$")
TEST_COUNT = re.compile(
    r"(?<![\w.#-])\d+(/\d+)? +((new|old|existing|added|more|unit|passing|failing|regression) +)*tests?\b"
    r"|(?<![\w.#-])\d+ +(passed|failed|skipped) *([,.;)]|$)"
    r"|\btests?( pass\w*)?: *\d",
    re.IGNORECASE,
)
LOOSE_IMPORT = re.compile(r"\s*(import|from|package|const|class) ")
TARGETS = {"challenge-tests": ["tests"], "challenge-code": ["code", "tests"]}


@dataclass(frozen=True)
class Files:
    """The commit that the role was given."""

    present: Collection[str]
    changed: Collection[str]
    joined: Mapping[str, bytes] = field(default_factory=dict)
    """The content of the files that proofs are to join."""


def faults(request: TakeTurn, reply: Reply, files: Files) -> Iterator[str]:
    brief = request.brief
    if isinstance(reply, Challenge | Judgement):
        yield from _match("`settled`", (each.caveat for each in reply.settled), [each.id for each in brief.caveats])
    match reply:
        case RecipeDraft():
            try:
                parse_recipe(reply.recipe)
            except RebutError as error:
                yield str(error)
        case SpecDraft():
            yield from _spec(reply.spec)
            yield from _answers(reply, brief)
        case Questioning():
            yield from _questions(reply)
        case TestPlan():
            yield from _validations(reply, request)
            yield from _responses(reply.responses, brief.objections, due=brief.objections)
        case Implementation():
            yield from _implementation(reply, request)
        case Challenge():
            yield from _objections(reply, request, files)
        case Writeup():
            yield from _writeup(reply, files, brief)
            to_text = [entry for entry in brief.objections if entry.target == "text"]
            yield from _responses(reply.responses, brief.objections, due=to_text)
        case ReviewMap():
            yield from _paths("nodes", reply.nodes, files)
        case Judgement():
            yield from _judgement(reply, brief)


def _match(what: str, given: Iterable[str], known: Collection[str], needed: Iterable[str] = ()) -> Iterator[str]:
    """Each of `needed` is given, none twice, and none that is not known."""
    counts = Counter(iter(given))  # of a dict, Counter would take the values for counts
    yield from (f"{what} has no entry for {name}." for name in needed if name not in counts)
    for name, count in counts.items():
        if name not in known:
            yield f"{what} names {name!r}, which is not one of: {', '.join(known) or '(there are none)'}."
        elif count > 1:
            yield f"{what} has {name} more than once."


def _clause_ids(spec: Spec) -> list[str]:
    lists = (spec.requirements, spec.constraints, spec.assumptions, spec.definition_of_done)
    return [clause.id for clauses in lists for clause in clauses]


def _spec(spec: Spec) -> Iterator[str]:
    ids, criteria = _clause_ids(spec), [criterion.id for criterion in spec.definition_of_done]
    yield from _match("The spec", ids, ids)
    if not all(name.strip() for name in ids):
        yield "Every clause needs an id."
    if not spec.objective.strip():
        yield "The spec needs an objective."
    if spec.kind == "exploration":
        if not spec.findings:
            yield "An exploration needs `findings`."
        return
    if not spec.requirements or not criteria:
        yield "The spec needs at least one requirement and one Definition of Done item."
    yield from (f"{item.id} needs a `check`." for item in spec.definition_of_done if not item.check.strip())
    for item in spec.definition_of_done if spec.kind == "faster" else []:
        if figure := speed_figures.find(item.text, is_about_speed=True):
            yield f"Leave {figure!r} out of {item.id}: Rebut shows only that a benchmark is faster, and by how much."
    if spec.parts:
        yield from _match("`parts`", (name for part in spec.parts for name in part.criteria), criteria, criteria)
        yield from (f"The part {part.title!r} has no criteria." for part in spec.parts if not part.criteria)


def _answers(draft: SpecDraft, brief: Brief) -> Iterator[str]:
    asked = [question.id for question in brief.questions]
    yield from _match("`answers`", (answer.question for answer in draft.answers), asked, asked)
    written = draft.spec.assumptions
    any_new = any(not brief.spec or assumption not in brief.spec.assumptions for assumption in written)
    for answer in draft.answers:
        cited = any(re.search(rf"\b{re.escape(assumption.id)}\b", answer.text) for assumption in written)
        if answer.kind == "assumption" and not (cited or any_new):
            yield f"Write the assumption that answers {answer.question} into the spec's `assumptions`, and cite its id."


def _questions(reply: Questioning) -> Iterator[str]:
    for question in reply.questions:
        if not ENDS_AS_QUESTION.search(question.question):
            yield f"{question.id} does not end in a question mark. You may only ask."


def _validations(plan: TestPlan, request: TakeTurn) -> Iterator[str]:
    brief = request.brief
    standing = brief.validations if request.task == "write-tests" else []
    covered = dict.fromkeys(validation.criterion for validation in [*standing, *plan.validations])
    is_untestable = brief.spec and brief.spec.kind == "untestable"
    known = [item.id for item in brief.spec.definition_of_done] if brief.spec else brief.criteria
    yield from _match("`validations`", covered, known, [] if is_untestable else brief.criteria)
    for validation in plan.validations:
        if not validation.target.strip() or (validation.kind == "quotation" and not validation.text.strip()):
            yield f"The validation of {validation.criterion} needs a `target`, and a quotation also its `text`."


def _responses(responses: list[Response], objections: list[ObjectionEntry], due: list[ObjectionEntry]) -> Iterator[str]:
    """Any of the objections may be answered, and those that are `due` must be."""
    status = {entry.id: entry.status for entry in objections}
    needed = [entry.id for entry in due if entry.status == "admitted"]
    yield from _match("`responses`", (response.objection for response in responses), status, needed)
    for response in responses:
        if response.stance != "accept" and status.get(response.objection) == "upheld":
            yield f"{response.objection} was upheld: it must be mended, and can no longer be contested."
        elif response.stance == "reject" and not response.proof:
            yield f"Rejecting {response.objection} needs a `proof`."


def _implementation(reply: Implementation, request: TakeTurn) -> Iterator[str]:
    objections = request.brief.objections
    yield from _responses(reply.responses, objections, due=[] if request.task == "implement" else objections)
    if reply.dispute and not any(test.strip() for test in reply.dispute.tests):
        yield "A dispute must name its tests."


def _objections(challenge: Challenge, request: TakeTurn, files: Files) -> Iterator[str]:
    clauses = ["objective", *(_clause_ids(request.brief.spec) if request.brief.spec else [])]
    yield from _match("`clause`", dict.fromkeys(objection.clause for objection in challenge.objections), clauses)
    for objection in challenge.objections:
        if (targets := TARGETS.get(request.task)) and objection.target not in targets:
            yield f"In this task an objection's `target` is {' or '.join(targets)}."
        if isinstance(objection.proof, TestProof):
            yield from _test_proof(objection.proof, files)


def _test_proof(proof: TestProof, files: Files) -> Iterator[str]:
    content, name = files.joined.get(proof.path), insertion.own_name(proof.test).partition("[")[0]
    if not proof.after:
        if proof.path in files.present:
            yield f"{proof.path} exists. Give `after` and the new test alone, or name a new file."
    elif content and insertion.mentions(content, name):
        yield f"{proof.path} has a test named {name!r} already."
    elif not insertion.mentions(proof.content.encode(errors="replace"), name):
        yield f"With `after`, `test` is the name in the heading of `content`, which {name!r} is not."
    elif LOOSE_IMPORT.match(proof.content):
        yield "With `after`, `content` is one test and nothing else. Import inside it, or give it a new file."
    else:
        try:
            insertion.insert(content, proof)
        except RebutError as error:
            yield str(error)


def _writeup(writeup: Writeup, files: Files, brief: Brief) -> Iterator[str]:
    if not writeup.title.strip() or len(writeup.title) > LONGEST_TITLE or "\n" in writeup.title:
        yield f"The title must be one line of 1 to {LONGEST_TITLE} characters."
    for text in (writeup.title, writeup.summary, *writeup.risks, *(pointer.why for pointer in writeup.look_first)):
        if count := TEST_COUNT.search(text):
            yield f"Leave out {count[0]!r}: Rebut adds every count of tests from its records."
        if figure := speed_figures.find(text, bool(brief.spec and brief.spec.kind == "faster")):
            yield f"Leave out {figure!r}: the only figures of speed are those that Rebut measures and adds."
    yield from _paths("lookFirst", writeup.look_first, files)


def _paths(what: str, entries: Iterable[Pointer | MapNode], files: Files) -> Iterator[str]:
    for entry in entries:
        if entry.path not in files.present and entry.path not in files.changed:
            yield f"`{what}` names {entry.path!r}, which is no file. Give a path alone, with no line number."


def _judgement(judgement: Judgement, brief: Brief) -> Iterator[str]:
    subjects = [entry.id for entries in (brief.objections, brief.questions) for entry in entries]
    yield from _match("`rulings`", (ruling.subject for ruling in judgement.rulings), subjects)
    if judgement.decision in ("steer", "escalate") and not judgement.guidance.strip():
        yield f"To {judgement.decision}, you must give `guidance`."
