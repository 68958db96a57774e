"""Merging a side's replies into one turn of the transcript."""

from collections.abc import Mapping
from typing import Literal, Protocol

from rebut_orchestrator.debate.decision import Draft
from rebut_schemas.base import Side
from rebut_schemas.events import TurnTaken
from rebut_schemas.replies import Challenge, Judgement, Questioning
from rebut_schemas.turn import Payload, SpecialistInput, Turn, TurnKind

Stance = Literal["support", "caution", "oppose"]


class Summarised(Protocol):
    summary: str


def record(
    draft: Draft, kind: TurnKind, side: Side, replies: Mapping[str, Summarised], payload: Payload, rationale: str = ""
) -> None:
    inputs = [
        SpecialistInput(name=role, stance=_stance(reply), opinion=reply.summary) for role, reply in replies.items()
    ]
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
    draft.emit(TurnTaken(phase=draft.state.phase, round=draft.state.round, side=side, turn=turn))


def record_judgement(draft: Draft) -> Judgement:
    judgement = draft.reply(Judgement)
    payload = Payload(decision=judgement.decision, rulings=judgement.rulings)
    record(draft, "decision", "orchestrator", draft.replies(Judgement), payload, judgement.guidance)
    return judgement


def _stance(reply: Summarised) -> Stance:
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
