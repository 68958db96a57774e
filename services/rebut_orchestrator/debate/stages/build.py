"""The Build phase: tests first, seen to fail, challenged and frozen; then the change, verified and challenged."""

from fnmatch import fnmatch
from glob import escape

from rebut_orchestrator.debate import ledger, turns
from rebut_orchestrator.debate.asks import Ask, turn
from rebut_orchestrator.debate.policy import oscillation, routing
from rebut_orchestrator.debate.stages import objections
from rebut_orchestrator.debate.stages.spec import stop_for_decisions
from rebut_orchestrator.debate.state import State
from rebut_orchestrator.debate.step import PendingStep, StageRule
from rebut_orchestrator.debate.transitions import Stage
from rebut_schemas import events, work
from rebut_schemas.evidence import Evidence
from rebut_schemas.objection import ObjectionEntry, TestProof
from rebut_schemas.replies import Implementation, TestPlan
from rebut_schemas.results import ChangeVerified, RedRan, Replied
from rebut_schemas.run import Milestone, Stop
from rebut_schemas.turn import Payload
from rebut_shared.wording import count

AMENDMENTS = 2
"""How often tests that are not red as they should be go back to the test-engineer."""
KIND = "spec-kind"
"""The clause of the objection that asks whether a change to source really preserves behaviour."""


def next_move(step: PendingStep) -> Stage:
    """The first thing that is still owed. Every rule but the last can fire only a bounded number of times."""
    state = step.state
    if ledger.unchecked(state):
        return Stage.CHECK_PROOFS
    if state.mode == "review":
        return _review(step)
    owed = {
        Stage.AMEND_TESTS: objections.awaits_response(state, "tests"),
        Stage.FIX: objections.awaits_response(state, "code"),
        Stage.MEDIATE: any((entry.id, "contested") not in state.heard for entry in state.having("contested")),
        Stage.RED: state.tests == "written",
        Stage.CHALLENGE_TESTS: not state.tests_reviewed
        and state.complexity != "trivial"
        and routing.test_reviewers(state),
    }
    if stage := next((stage for stage, is_owed in owed.items() if is_owed), None):
        return stage
    if state.tests == "red":
        step.emit(events.TestsFrozen(validations=state.validations))
    if not state.implemented:
        return Stage.FIX if state.reopened == "juror" else Stage.IMPLEMENT
    if not state.verified:
        return Stage.VERIFY
    return _end_round(step) if passes_gate(state) else _self_fix(step)


def passes_gate(state: State) -> bool:
    """Nothing goes on unless the verifier's word on this very commit is good, for every item built so far."""
    evidence, spec = state.evidence, state.spec
    if not (evidence and spec and state.workspace and state.verified and evidence.head == state.workspace.commit):
        return False
    good = ("proven", "preserved") if spec.kind == "preserves-behaviour" else ("proven",)
    return evidence.verdict in good and not _unproven_criteria(state, evidence)


def criteria_due(state: State) -> list[str]:
    due = state.built | set(state.part.criteria if state.part else [])
    return [item.id for item in state.spec.definition_of_done if item.id in due] if state.spec else []


def after_tests(step: PendingStep) -> Stage:
    plan = step.reply(TestPlan)
    payload = Payload(validations=plan.validations, responses=plan.responses)
    turns.record(step, "tests", "proposer", payload)
    ledger.record_responses(step, "tests", plan.responses, changed=True)  # a new validation alone may mend one
    return next_move(step)


def after_red(step: PendingStep) -> Stage:
    state, red = step.state, step.outcome(RedRan)
    holds = red.validations and all(result.before == "passed" for result in red.validations)
    unchecked = [item for item in criteria_due(state) if all(v.criterion != item for v in state.validations)]
    if state.already_holds and holds and not unchecked and not red.failures and not state.milestones:
        passing = ", ".join(dict.fromkeys(result.target for result in red.validations))
        reason = f"The code already does what the issue asks. These checks of it pass on the base: {passing}."
        step.end("unchanged", Stop(kind="nothing-to-change", reason=reason))
        return Stage.RED
    if problems := _red_problems(state, red, unchecked):
        step.emit(events.GateFailed(problems=problems))
        if sum(not setback.signature for setback in state.setbacks) >= AMENDMENTS:
            step.fail(f"The tests do not show what they must. {' '.join(problems)}")
        return Stage.AMEND_TESTS
    if not state.implemented:
        for entry in state.having("mending"):
            if entry.target == "tests":
                ledger.move(step, entry, "accepted", "The tests were amended before they were frozen.")
    return next_move(step)


def after_change(step: PendingStep) -> Stage:
    change = step.reply(Implementation)
    turns.record(step, "change", "proposer", Payload(responses=change.responses))
    ledger.record_responses(step, "code", change.responses, changed=step.outcome(Replied).workspace is not None)
    if dispute := change.dispute:
        claim = f"{', '.join(dispute.tests)}: {dispute.reason}"
        ledger.put_to_mediator(step, "implementer", claim, dispute.kind, target="tests", dispute=dispute)
    return next_move(step)


def after_verification(step: PendingStep) -> Stage:
    verified = step.outcome(ChangeVerified)
    evidence, spec = verified.evidence, step.state.spec
    step.emit(events.VerdictReached(evidence=evidence))
    if not spec:
        return next_move(step)
    if not evidence.changes and not _unproven_criteria(step.state, evidence) and not step.state.milestones:
        reason = "The change is empty: every Definition of Done item already holds on the base."
        step.end("unchanged", Stop(kind="nothing-to-change", reason=reason))
        return Stage.VERIFY
    routing.floor_by_diff(step, evidence.changes)
    ledger.record_evidence(step, evidence, verified.proofs)
    source = ", ".join(change.path for change in evidence.changes if change.kind == "source")
    if spec.kind == "preserves-behaviour" and source and all(entry.clause != KIND for entry in step.state.objections):
        claim = f"The spec says that behaviour is preserved, yet source changes ({source}). New behaviour needs tests."
        ledger.put_to_mediator(step, "verifier", claim, KIND, target="tests")
    return next_move(step)


def after_mediation(step: PendingStep) -> Stage:
    judgement, contested = turns.record_judgement(step), step.state.having("contested")
    ledger.record_rulings(step, judgement.rulings, contested)
    for entry in step.state.having("upheld"):
        if any(entry.id == before.id for before in contested):
            _carry_out(step, entry)
    match judgement.decision:
        case "terminate":
            step.fail(f"The mediator ended the debate: {judgement.summary}")
            return Stage.FIX if step.state.implemented else Stage.AMEND_TESTS
        case "escalate":
            step.ask_person(judgement.summary, [judgement.guidance or judgement.summary])
            return Stage.MEDIATE
        case "resolve":
            ledger.defer(step, ledger.negotiable(step.state), "The mediator accepted a partial consensus.")
        case _:
            step.steer("mediator", judgement.guidance)
    return next_move(step)


def _carry_out(step: PendingStep, entry: ObjectionEntry) -> None:
    """What else follows from upholding an objection that code raised."""
    spec, dispute = step.state.spec, entry.dispute
    assert spec
    if entry.clause == KIND and not entry.proof:
        step.emit(events.SpecRevised(spec=spec.model_copy(update={"kind": "changes-behaviour"}), author="mediator"))
    elif dispute and dispute.kind == "expectation-must-change":
        expected = [*spec.expected_changes, *(f"*{escape(test)}" for test in dispute.tests)]
        step.emit(events.SpecRevised(spec=spec.model_copy(update={"expected_changes": expected}), author="mediator"))
    elif dispute:
        for other in step.state.having("mending"):
            if isinstance(other.proof, TestProof) and any(
                fnmatch(test, f"*{other.proof.test}*") for test in dispute.tests
            ):
                ledger.move(step, other, "rejected", f"Its test was ruled wrong in {entry.id}.")


def _self_fix(step: PendingStep) -> Stage:
    evidence = step.state.evidence
    assert evidence
    problems = oscillation.problems(evidence) or [
        f"{item} is not proven." for item in _unproven_criteria(step.state, evidence)
    ]
    step.emit(events.GateFailed(problems=problems, signature=oscillation.signature(evidence)))
    state = step.state
    failures = [setback for setback in state.setbacks if setback.signature]
    reason = oscillation.dead_end([failure.signature for failure in failures], state.options.self_fixes)
    if not reason:
        return Stage.FIX
    history = ["; ".join(failure.problems[:3]) for failure in failures]
    step.emit(events.SelfFixStopped(reason=reason, history=history))
    if routing.challengers(state, "build") and (routing.has_round_left(state, "build") or not state.redesigns):
        return Stage.CHALLENGE_CODE
    step.fail(f"The change is {evidence.verdict}, and fixing it went nowhere ({reason}). {history[-1]}")
    return Stage.FIX


def _end_round(step: PendingStep) -> Stage:
    if blockers := ledger.blocking(step.state):
        names = ", ".join(entry.id for entry in blockers)
        if not routing.has_round_left(step.state, "build"):
            routing.raise_for_more_rounds(step, f"{names} still stands after the last round.")
        if not routing.has_round_left(step.state, "build"):
            step.fail(f"{names} still stands after the last round. {blockers[0].claim}")
        return Stage.CHALLENGE_CODE
    if routing.wants_round(step.state, "build"):
        return Stage.CHALLENGE_CODE
    ledger.defer(step, step.state.having(*ledger.OPEN), "It is minor, and was still open after the last round.")
    return _reach_milestone(step)


def _reach_milestone(step: PendingStep) -> Stage:
    state = step.state
    assert state.workspace
    if state.reopened == "juror":
        title = state.milestones[-1].title
    elif state.pull_request:
        title = "Address review feedback"
    else:
        title = state.part.title if state.part else None
    step.emit(events.MilestoneReached(milestone=Milestone(title=title or None, workspace=state.workspace)))
    if not state.pull_request and stop_for_decisions(step):
        return Stage.REVISE_SPEC
    return Stage.WRITE_TESTS if step.state.part else Stage.PACKAGE


def _review(step: PendingStep) -> Stage:
    if not routing.rounds_taken(step.state, "build"):
        return Stage.CHALLENGE_CODE
    admitted, raised = len(step.state.having("admitted")), len(step.state.objections)
    step.end("unchanged", Stop(kind="reviewed", reason=f"{admitted} of {count(raised, 'objection')} reproduced."))
    return Stage.CHECK_PROOFS


def _red_problems(state: State, red: RedRan, unchecked: list[str]) -> list[str]:
    problems = [f"{item} has no validation." for item in unchecked]
    problems += [
        f"{result.criterion}, {result.target}: {result.detail}" for result in red.validations if not result.met
    ]
    must_fail = state.spec and state.spec.kind == "changes-behaviour"
    if must_fail and all(validation.kind != "test" for validation in state.validations):
        problems.append("The spec changes behaviour, so at least one test must fail before the change.")
    return problems


def _unproven_criteria(state: State, evidence: Evidence) -> list[str]:
    unmet = {result.criterion for result in evidence.validations if not result.met}
    checked = {result.criterion for result in evidence.validations}
    return [item for item in criteria_due(state) if item in unmet or item not in checked]


RULES = {
    Stage.CATCH_UP: StageRule("build", lambda _: [Ask(work.TakeSnapshot)], lambda _: Stage.WRITE_TESTS),
    Stage.WRITE_TESTS: StageRule("build", lambda _: [turn("test-engineer", "write-tests")], after_tests),
    Stage.AMEND_TESTS: StageRule("build", lambda _: [turn("test-engineer", "amend-tests")], after_tests),
    Stage.RED: StageRule("build", lambda _: [Ask(work.RunRed)], after_red),
    Stage.CHALLENGE_TESTS: objections.challenge_rule("build", "challenge-tests", next_move),
    Stage.IMPLEMENT: StageRule("build", lambda _: [turn("implementer", "implement")], after_change),
    Stage.FIX: StageRule("build", lambda _: [turn("implementer", "fix")], after_change),
    Stage.VERIFY: StageRule("build", lambda _: [Ask(work.VerifyChange)], after_verification),
    Stage.CHALLENGE_CODE: objections.challenge_rule("build", "challenge-code", next_move),
    Stage.CHECK_PROOFS: objections.proofs_rule("build", next_move),
    Stage.MEDIATE: StageRule("build", lambda _: [turn("mediator", "mediate")], after_mediation),
}
