"""The Delivery phase: the package is written and challenged, and the juror decides whether it ships."""

from rebut_orchestrator.debate import ledger, review_map, turns
from rebut_orchestrator.debate.decision import Ask, Draft, Stage, turn
from rebut_orchestrator.debate.policy import confidence, routing
from rebut_orchestrator.debate.stages import build, objections
from rebut_orchestrator.debate.state import State
from rebut_schemas import events, work
from rebut_schemas.replies import Judgement, ReviewMap, Writeup
from rebut_schemas.results import Delivered, DeliveryHeld
from rebut_schemas.run import Stop
from rebut_schemas.turn import Payload

JUDGEMENTS = 3
"""How often the juror may hear a delivery."""
CATCH_UPS = 3
"""How often a follow-up starts over because someone pushed to the branch meanwhile."""


def ask_for_package(state: State) -> list[Ask]:
    mapped = state.complexity != "trivial"
    return [turn("technical-writer", "describe"), *([turn("visualization-specialist", "map")] if mapped else [])]


def after_package(draft: Draft) -> str:
    writeup, maps, evidence = draft.reply(Writeup), draft.replies(ReviewMap), draft.state.evidence
    assert evidence
    replies: dict[str, turns.Summarised] = {**draft.replies(Writeup), **maps}
    turns.record(draft, "package", "proposer", replies, Payload(responses=writeup.responses))
    for drawn in maps.values():
        draft.emit(events.MapChecked(review_map=review_map.checked(drawn, evidence.changes)))
    ledger.record_responses(draft, "text", writeup.responses, changed=True)
    return next_move(draft.state)


def after_challenge(draft: Draft) -> str:
    objections.record_challenge(draft)
    return next_move(draft.state)


def after_proofs(draft: Draft) -> str:
    objections.record_proofs(draft)
    return next_move(draft.state)


def next_move(state: State) -> str:
    """An objection to the code or the tests goes straight to the juror, who alone can reopen Build."""
    if ledger.unchecked(state):
        return "check-delivery-proofs"
    if objections.awaits_response(state, "text"):
        return "package"
    return "challenge-delivery" if routing.wants_round(state, "delivery") and not ledger.blocking(state) else "judge"


def after_judgement(draft: Draft) -> str:
    judgement = turns.record_judgement(draft)
    ledger.record_rulings(draft, judgement.rulings, draft.state.having("admitted", "contested"))
    match judgement.decision:
        case "terminate":
            draft.fail(f"The juror refused the change: {judgement.summary}")
            return _send_back(draft, judgement)
        case "escalate":
            draft.ask_person(judgement.summary, [judgement.guidance or judgement.summary])
            return "judge"
        case "resolve":
            ledger.defer(draft, ledger.negotiable(draft.state), "The juror let it through as a known risk.")
            if not ledger.blocking(draft.state):
                return _ship(draft)
    if draft.state.judgements >= JUDGEMENTS:
        draft.fail(f"The juror heard the change {JUDGEMENTS} times, and it is still not ready. {judgement.summary}")
    return _send_back(draft, judgement)


def _send_back(draft: Draft, judgement: Judgement) -> str:
    draft.steer("juror", judgement.guidance or judgement.summary)
    about_code = any(entry.target != "text" for entry in ledger.blocking(draft.state))
    if judgement.decision in ("continue", "resolve") and not about_code:
        return "package"
    ledger.defer(
        draft,
        [entry for entry in draft.state.having(*ledger.OPEN) if entry.target == "text"],
        "The text is written anew.",
    )
    draft.emit(events.BuildReopened(reason="juror"))
    return "amend-tests" if objections.awaits_response(draft.state, "tests") else "fix"


def _ship(draft: Draft) -> str:
    if draft.state.options.auto_approve:
        draft.emit(events.ConfidenceAssessed(confidence=confidence.of_change(draft.state)))
    return "deliver"


def ask_for_delivery(state: State) -> list[Ask]:
    assert build.passes_gate(state), "no stage may lead here without proof"
    return [Ask(work.Deliver)]


def after_delivery(draft: Draft) -> str:
    state = draft.state
    match next(iter(state.outcomes.values())):
        case Delivered(pull_request=pull_request):
            draft.emit(events.RunDelivered(pull_request=pull_request))
            if not state.feedback_waits or state.follow_ups >= state.options.follow_ups:
                return "deliver"
            draft.emit(events.RunResumed())
            draft.emit(events.BuildReopened(reason="follow-up"))
            return "catch-up"
        case DeliveryHeld(hazards=hazards):
            next_step = f"Read it with `rebut show {state.run} --diff`, then: rebut approve {state.run}"
            reason = "The change touches what only a person may let through."
            draft.escalate(Stop(kind="change-approval", reason=reason, next_step=next_step, hazards=hazards))
            return "deliver"
    if not state.pull_request:
        draft.fail("The run's branch moved before its first delivery.")
        return "deliver"
    if state.catch_ups >= CATCH_UPS:
        draft.fail("New commits kept arriving on the branch before this change could be pushed.")
    draft.emit(events.BuildReopened(reason="branch-moved"))
    return "catch-up"


STAGES = {
    "package": Stage("delivery", ask_for_package, after_package),
    "challenge-delivery": Stage(
        "delivery",
        lambda state: [turn(seat.role, "challenge-delivery") for seat in routing.challengers(state, "delivery")],
        after_challenge,
        opens_round=True,
    ),
    "check-delivery-proofs": Stage("delivery", lambda _: [Ask(work.CheckProofs)], after_proofs),
    "judge": Stage("delivery", lambda _: [turn("juror", "judge")], after_judgement),
    "deliver": Stage("delivery", ask_for_delivery, after_delivery),
}
