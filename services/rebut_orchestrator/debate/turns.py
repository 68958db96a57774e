"""Merging a side's replies into one turn of the transcript."""

from typing import Literal

from rebut_orchestrator.debate import caveats
from rebut_orchestrator.debate.step import PendingStep
from rebut_schemas.base import Side
from rebut_schemas.events import TurnTaken
from rebut_schemas.replies import Challenge, Judgement, Questioning, Reply
from rebut_schemas.results import Replied
from rebut_schemas.turn import Payload, SpecialistInput, Turn, TurnKind


def record(step: PendingStep, kind: TurnKind, side: Side, payload: Payload, rationale: str = "") -> None:
    replies = {role: each.reply for role, each in sorted(step.state.outcomes.items()) if isinstance(each, Replied)}
    inputs = [SpecialistInput(name=role, stance=_stance(each), opinion=each.summary) for role, each in replies.items()]
    payload.ready = all(entry.stance == "support" for entry in inputs)
    blocked = payload.decision in ("terminate", "escalate")
    turn = Turn(
        turn=kind,
        status="blocked" if blocked else "ready" if payload.ready else "needs-revision",
        summary=_summary(kind, inputs, payload),
        specialist_inputs=inputs,
        decision_rationale=rationale,
        payload=payload,
    )
    step.emit(TurnTaken(phase=step.state.phase, round=step.state.round, side=side, turn=turn))
    caveats.record(step)


def record_judgement(step: PendingStep) -> Judgement:
    judgement = step.reply(Judgement)
    payload = Payload(decision=judgement.decision, rulings=judgement.rulings)
    record(step, "decision", "orchestrator", payload, judgement.guidance)
    return judgement


def _stance(reply: Reply) -> Literal["support", "caution", "oppose"]:
    match reply:
        case Challenge(objections=objections) if objections:
            return "caution" if all(objection.severity == "minor" for objection in objections) else "oppose"
        case Questioning(questions=questions) if questions:
            return "oppose" if any(question.requires_user_input for question in questions) else "caution"
        case Judgement(decision=decision) if decision != "resolve":
            return "oppose" if decision == "terminate" else "caution"
    return "support"


def _summary(kind: TurnKind, inputs: list[SpecialistInput], payload: Payload) -> str:
    if kind not in ("questions", "objections"):
        return inputs[0].opinion
    count = len(payload.questions) + len(payload.objections)
    return f"{count or 'No'} {kind.removesuffix('s') if count == 1 else kind}."
