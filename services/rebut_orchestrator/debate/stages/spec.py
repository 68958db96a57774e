"""The Spec phase: each question ends in an answer, a written assumption, or a person."""

import re

from rebut_orchestrator.debate import turns
from rebut_orchestrator.debate.asks import turn
from rebut_orchestrator.debate.policy import confidence, routing
from rebut_orchestrator.debate.state import State
from rebut_orchestrator.debate.step import PendingStep, StageRule
from rebut_orchestrator.debate.transitions import Stage
from rebut_schemas import events
from rebut_schemas.replies import Questioning, SpecDraft
from rebut_schemas.results import Replied
from rebut_schemas.run import Stop
from rebut_schemas.spec import Answer, Assumption, Clause, Interpretation, Question, QuestionEntry, Spec
from rebut_schemas.turn import Payload

SYNTHESIZER = "requirements-synthesizer"
STANDING_CLAUSE = Clause(id="C0", text="Nothing else changes: what the issue does not concern works as on the base.")


def after_draft(step: PendingStep) -> Stage:
    state, reply = step.state, step.reply(SpecDraft)
    answered = _answered(state, reply.answers)
    unread = [f"{reference.title}: {reference.problem}" for reference in state.references if reference.problem]
    if not step.outcome(Replied).saw_images:
        unseen = [reference for reference in state.references if reference.kind == "image" and reference.content]
        unread += [f"{image.title}: The model that wrote the spec did not take images." for image in unseen]
    # What was assumed in an earlier round still stands, unless a person has had a say since.
    earlier = [] if any(guidance.kind != "steer" for guidance in state.guidance) else state.questions
    spec = _with_assumptions(with_standing_clause(reply.spec), [*earlier, *answered])
    spec = spec.model_copy(update={"unread_references": unread})

    payload = Payload(interpretation=Interpretation.model_validate(dict(spec)), answers=reply.answers)
    turns.record(step, "answers" if answered else "spec", "proposer", payload, reply.complexity_reason)
    step.emit(events.SpecRevised(spec=spec, author=SYNTHESIZER))
    for question in answered:
        step.emit(events.QuestionUpdated(question=question))
    routing.route(step, reply.complexity, reply.complexity_reason)
    routing.floor_by_paths(step, spec.paths)

    needs_research = reply.needs_research or step.state.complexity in ("complex", "critical")
    return Stage.RESEARCH if needs_research and state.research is None else next_move(step.state)


def after_research(step: PendingStep) -> Stage:
    turns.record(step, "research", "proposer", Payload())
    return Stage.REVISE_SPEC


def after_questions(step: PendingStep) -> Stage:
    state, replies = step.state, step.replies(Questioning)
    known = {_gist(question) for question in state.questions}
    new: list[QuestionEntry] = []
    for role, reply in replies.items():
        for question in reply.questions:
            if _gist(question) not in known:
                known.add(_gist(question))
                fields = dict(question) | {"id": f"Q{len(state.questions) + len(new) + 1}"}
                new.append(QuestionEntry(role=role, round=state.round, **fields))
    turns.record(step, "questions", "challenger", Payload(questions=[Question(**dict(entry)) for entry in new]))
    for entry in new:
        step.emit(events.QuestionAsked(question=entry))
    return Stage.REVISE_SPEC if new else next_move(step.state)


def after_mediation(step: PendingStep) -> Stage:
    """Applies the rulings. A contested question that the mediator does not settle goes to a person."""
    judgement = turns.record_judgement(step)
    settled = {ruling.subject for ruling in judgement.rulings if ruling.outcome != "upheld"}
    for question in _having(step.state, "contested"):
        status = "answered" if question.id in settled and question.answer else "needs-person"
        step.emit(events.QuestionUpdated(question=question.model_copy(update={"status": status})))
    match judgement.decision:
        case "terminate":
            step.fail(f"The mediator ended the debate: {judgement.summary}")
            return Stage.REVISE_SPEC
        case "escalate":
            step.ask_person(judgement.summary, [judgement.guidance or judgement.summary, *undecided(step.state)])
            return Stage.REVISE_SPEC
        case "steer":
            step.guide("mediator", "steer", judgement.guidance)
            return Stage.REVISE_SPEC
        case "resolve":
            return Stage.SPEC_GATE
    return next_move(step.state)


def next_move(state: State) -> Stage:
    if _having(state, "contested"):
        return Stage.MEDIATE_SPEC
    return Stage.QUESTION_SPEC if routing.wants_round(state, "spec") else Stage.SPEC_GATE


def at_gate(step: PendingStep) -> Stage:
    state, spec = step.state, step.state.spec
    assert spec
    if state.unheard and not state.spec_approved:
        return Stage.REVISE_SPEC
    if spec.kind == "exploration":
        reason = "The issue is exploratory, so it ends in findings and questions, not code."
        next_step = f"Read them with `rebut show {state.run}`, then file what should be built."
        step.end("unchanged", Stop(kind="explored", reason=reason, next_step=next_step, questions=undecided(state)))
        return Stage.SPEC_GATE
    if not state.test_command:
        give_up_testing(step)
        state = step.state
    if stop_for_decisions(step):
        return Stage.REVISE_SPEC
    if state.options.approve_spec and not state.spec_approved and not _waive_approval(step):
        stop = Stop(kind="spec-approval", reason="Build starts once the spec is approved.")
        step.wait(stop, "{approve}, or say what should change: {answer}")
        return Stage.SPEC_GATE
    return Stage.WRITE_TESTS if state.part or not state.milestones else Stage.VERIFY


def give_up_testing(step: PendingStep) -> None:
    """Makes the spec one that is delivered as not verified."""
    if (spec := step.state.spec) and spec.kind != "untestable":
        step.emit(events.SpecRevised(spec=spec.model_copy(update={"kind": "untestable"}), author="rebut"))


def stop_for_decisions(step: PendingStep) -> bool:
    """Asks all open decisions as one question, once no part is left that can be built without them."""
    state = step.state
    some_wait = state.spec and any(part.awaits_decision for part in state.spec.parts)
    can_go_on = some_wait and state.part and state.part.title and not state.part.awaits_decision
    if can_go_on or not (questions := undecided(state)):
        return False
    step.ask_person("A guess here would not be safe.", questions)
    return True


def undecided(state: State) -> list[str]:
    asked = [question.question for question in _having(state, "needs-person")]
    return list(dict.fromkeys([*asked, *(state.spec.open_questions if state.spec else [])]))


def with_standing_clause(spec: Spec) -> Spec:
    """So that a regression always has a clause to break. A clause of the author's own under that id is kept too."""
    if STANDING_CLAUSE in spec.constraints:
        return spec
    own = [
        each.model_copy(update={"id": "C0a"}) if each.id == STANDING_CLAUSE.id else each for each in spec.constraints
    ]
    return spec.model_copy(update={"constraints": [*own, STANDING_CLAUSE]})


def _waive_approval(step: PendingStep) -> bool:
    if not step.state.options.auto_approve:
        return False
    assessment = confidence.of_spec(step.state)
    step.emit(events.ConfidenceAssessed(confidence=assessment))
    if assessment.low_risk:
        step.emit(events.ApprovalGiven(author="confidence", subject="spec"))
    return assessment.low_risk


def _answered(state: State, answers: list[Answer]) -> list[QuestionEntry]:
    by_id = {answer.question: answer for answer in answers}
    entries = []
    for question in _having(state, "open"):
        answer = by_id.get(question.id)
        unsafe = question.requires_user_input or question.assumption_risk == "high"
        if not answer or (answer.kind == "answer" and question.requires_user_input):
            status = "contested"
        elif answer.kind == "needs-person" or (answer.kind == "assumption" and unsafe):
            status = "needs-person"
        else:
            status = "answered" if answer.kind == "answer" else "assumed"
        entries.append(question.model_copy(update={"status": status, "answer": answer.text if answer else ""}))
    return entries


def _with_assumptions(spec: Spec, questions: list[QuestionEntry]) -> Spec:
    """Adds each assumed answer that the spec neither holds word for word nor has under an id that the answer cites."""

    def is_written(question: QuestionEntry) -> bool:
        cited = {question.id, *re.findall(r"\w+", question.answer)}
        return any(each.id in cited or each.text == question.answer for each in spec.assumptions)

    assumed = [question for question in questions if question.status == "assumed" and not is_written(question)]
    missing = [Assumption(id=question.id, text=question.answer) for question in assumed]
    return spec.model_copy(update={"assumptions": [*spec.assumptions, *missing]})


def _having(state: State, status: str) -> list[QuestionEntry]:
    return [question for question in state.questions if question.status == status]


def _gist(question: Question) -> str:
    return "".join(filter(str.isalnum, question.question.casefold()))


RULES = {
    Stage.DRAFT_SPEC: StageRule("spec", lambda _: [turn(SYNTHESIZER, "draft-spec")], after_draft),
    Stage.RESEARCH: StageRule("spec", lambda _: [turn("codebase-researcher", "research")], after_research),
    Stage.QUESTION_SPEC: StageRule(
        "spec",
        lambda state: [turn(seat.role, "question-spec") for seat in routing.challengers(state, "spec")],
        after_questions,
        opens_round=True,
    ),
    Stage.REVISE_SPEC: StageRule("spec", lambda _: [turn(SYNTHESIZER, "revise-spec")], after_draft),
    Stage.MEDIATE_SPEC: StageRule("spec", lambda _: [turn("mediator", "mediate")], after_mediation),
    Stage.SPEC_GATE: StageRule("spec", lambda _: [], at_gate),
}
