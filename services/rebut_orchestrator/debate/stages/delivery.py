"""The Delivery phase: the package is written and challenged, and the juror decides whether it ships."""

from rebut_orchestrator.debate import caveats, gate, ledger, review_map, settlement, turns, weakenings
from rebut_orchestrator.debate.asks import Ask, turn
from rebut_orchestrator.debate.ledger import Cause
from rebut_orchestrator.debate.policy import confidence, routing
from rebut_orchestrator.debate.stages import objections
from rebut_orchestrator.debate.state import State
from rebut_orchestrator.debate.step import PendingStep, StageRule
from rebut_orchestrator.debate.transitions import Stage
from rebut_schemas import events, work
from rebut_schemas.objection import ObjectionEntry, Ruling
from rebut_schemas.replies import Judgement, ReviewMap, Writeup
from rebut_schemas.results import Delivered, DeliveryHeld
from rebut_schemas.run import Stop
from rebut_schemas.turn import Payload

JUDGEMENTS = 3
"""How often the juror may hear a delivery."""
CATCH_UPS = 3
"""How often a follow-up starts over because someone pushed to the branch meanwhile."""


def ask_for_package(state: State) -> list[Ask]:
    drawing = [turn(review_map.ROLE, "map", optional=True)] if review_map.is_due(state) else []
    return [turn("technical-writer", "describe"), *drawing]


def after_package(step: PendingStep) -> Stage:
    writeup, maps, evidence = step.reply(Writeup), step.replies(ReviewMap), step.state.evidence
    assert evidence
    turns.record(step, "package", "proposer", Payload(responses=writeup.responses))
    old_map = step.state.review_map
    for drawn in maps.values():
        step.emit(events.MapChecked(review_map=review_map.checked(drawn, evidence.changes)))
    if old_map and not maps and (step.state.mapped != step.state.commit or review_map.ROLE in step.state.outcomes):
        step.emit(events.MapChecked(review_map=ReviewMap(summary="", nodes=[], edges=[])))
    revised = step.state.revised or step.state.review_map != old_map
    for entry in step.state.having("accepted"):
        if entry.target == "text" and (revised or entry.commit != step.state.commit):
            ledger.move(step, entry, Cause.UNDECIDED, "The text has been written anew since the ruling.")
    settlement.record_responses(step, "text", writeup.responses, revised)
    return next_move(step)


def next_move(step: PendingStep) -> Stage:
    """The next stage. An objection to the code or the tests goes straight to the juror, who alone can reopen Build."""
    weakenings.record_weakenings(step)
    state = step.state
    if not (obstacles := gate.obstacles(state)):
        return Stage.DELIVER
    if gate.proofs_due(state):
        return Stage.CHECK_DELIVERY_PROOFS
    if objections.awaits_response(state, "text"):
        return Stage.PACKAGE
    if not state.cleared and routing.wants_round(state, "delivery") and not _unmended(state):
        return Stage.CHALLENGE_DELIVERY
    if state.cleared and state.judgements > JUDGEMENTS:
        step.fail(" ".join(obstacles))
    return Stage.JUDGE


def after_judgement(step: PendingStep) -> Stage:
    judgement, heard = turns.record_judgement(step), ledger.before_juror(step.state)
    rulings = judgement.rulings
    if judgement.decision == "resolve":
        # Build settles every weakening, unless a release that did not ask ran it. To ship past one is to allow it.
        unasked = [entry.id for entry in heard if entry.weakening]
        rulings = [Ruling(subject=name, outcome="overruled", reason=judgement.summary) for name in unasked] + rulings
    settlement.record_rulings(step, "juror", rulings, heard)
    match judgement.decision:
        case "terminate":
            step.fail(f"The juror refused the change: {judgement.summary}")
            return _send_back(step, judgement)
        case "escalate":
            step.ask_person(judgement.summary, [judgement.guidance or judgement.summary])
            return Stage.JUDGE
        case "resolve":
            ledger.defer(step, ledger.negotiable(step.state), "The juror let it through as a known risk.")
            if not ledger.blocking(step.state):
                caveats.list_open(step)
                if step.state.options.auto_approve:
                    step.emit(events.ConfidenceAssessed(confidence=confidence.of_change(step.state)))
                return next_move(step)
    if step.state.judgements >= JUDGEMENTS:
        step.fail(f"The juror heard the change {JUDGEMENTS} times, and it is still not ready. {judgement.summary}")
    return _send_back(step, judgement)


def _unmended(state: State) -> list[ObjectionEntry]:
    return [entry for entry in ledger.blocking(state) if entry.status != "mending"]


def _send_back(step: PendingStep, judgement: Judgement) -> Stage:
    step.guide("juror", "steer", judgement.guidance or judgement.summary)
    about_code = any(entry.target != "text" for entry in _unmended(step.state))
    if judgement.decision in ("continue", "resolve") and not about_code:
        return Stage.PACKAGE
    step.emit(events.BuildReopened(reason="juror"))
    about_tests = step.state.kind == "adds-tests" or objections.awaits_response(step.state, "tests")
    return Stage.AMEND_TESTS if about_tests else Stage.FIX


def ask_for_delivery(state: State) -> list[Ask]:
    return [] if gate.obstacles(state) else [Ask(work.Deliver)]


def after_delivery(step: PendingStep) -> Stage:
    state = step.state
    match next(iter(state.outcomes.values()), None):
        case None:
            return next_move(step)
        case Delivered(pull_request=pull_request):
            step.emit(events.RunDelivered(pull_request=pull_request))
            return Stage.DELIVER
        case DeliveryHeld(hazards=hazards):
            next_step = f"Read it with `rebut show {state.run} --diff`, then: {{approve}}"
            reason = "The change touches what only a person may let through."
            step.wait(Stop(kind="change-approval", reason=reason, hazards=hazards), next_step)
            return Stage.DELIVER
    if not state.pull_request:
        step.fail("The run's branch moved before its first delivery.")
        return Stage.DELIVER
    if state.catch_ups >= CATCH_UPS:
        step.fail("New commits kept arriving on the branch before this change could be pushed.")
    step.emit(events.BuildReopened(reason="branch-moved"))
    return Stage.CATCH_UP


RULES = {
    Stage.PACKAGE: StageRule("delivery", ask_for_package, after_package),
    Stage.CHALLENGE_DELIVERY: objections.challenge_rule("delivery", "challenge-delivery", next_move),
    Stage.CHECK_DELIVERY_PROOFS: objections.proofs_rule("delivery", next_move),
    Stage.JUDGE: StageRule("delivery", lambda _: [turn("juror", "judge")], after_judgement),
    Stage.DELIVER: StageRule("delivery", ask_for_delivery, after_delivery),
}
