"""The Build phase: tests first, seen to fail, challenged and frozen; then the change, verified and challenged."""

from fnmatch import fnmatch
from glob import escape

from rebut_orchestrator.debate import ledger, turns
from rebut_orchestrator.debate.decision import Ask, Draft, Stage, turn
from rebut_orchestrator.debate.policy import oscillation, routing
from rebut_orchestrator.debate.stages import objections
from rebut_orchestrator.debate.stages.spec import stop_for_decisions
from rebut_orchestrator.debate.state import State
from rebut_schemas import events, work
from rebut_schemas.evidence import Evidence
from rebut_schemas.objection import ObjectionEntry, TestProof
from rebut_schemas.replies import Implementation, TestPlan
from rebut_schemas.results import ChangeVerified, RedRan, Replied
from rebut_schemas.run import Milestone, Seat, Stop
from rebut_schemas.turn import Payload
from rebut_shared.wording import count

AMENDMENTS = 2
"""How often tests that are not red as they should be go back to the test-engineer."""
KIND = "spec-kind"
"""The clause of the objection that asks whether a change to source really preserves behaviour."""


def next_move(draft: Draft) -> str:
    """The first thing that is still owed. Every rule but the last can fire only a bounded number of times."""
    state = draft.state
    if ledger.unchecked(state):
        return "check-proofs"
    if state.mode == "review":
        return _review(draft)
    owed = {
        "amend-tests": objections.awaits_response(state, "tests"),
        "fix": objections.awaits_response(state, "code"),
        "mediate": any((entry.id, "contested") not in state.heard for entry in state.having("contested")),
        "red": state.tests == "written",
        "challenge-tests": not state.tests_reviewed and _test_reviewers(state),
    }
    if stage := next((stage for stage, is_owed in owed.items() if is_owed), None):
        return stage
    if state.tests == "red":
        draft.emit(events.TestsFrozen(validations=state.validations))
    if not state.implemented:
        return "fix" if state.reopened == "juror" else "implement"
    if not state.verified:
        return "verify"
    return _end_round(draft) if passes_gate(state) else _self_fix(draft)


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


def after_tests(draft: Draft) -> str:
    plan = draft.reply(TestPlan)
    payload = Payload(validations=plan.validations, responses=plan.responses)
    turns.record(draft, "tests", "proposer", draft.replies(TestPlan), payload)
    ledger.record_responses(draft, "tests", plan.responses, changed=True)  # a new validation alone may mend one
    return next_move(draft)


def after_red(draft: Draft) -> str:
    state, red = draft.state, draft.outcome(RedRan)
    holds = red.validations and all(result.before == "passed" for result in red.validations)
    unchecked = [item for item in criteria_due(state) if all(v.criterion != item for v in state.validations)]
    if state.already_holds and holds and not unchecked and not red.failures and not state.milestones:
        passing = ", ".join(dict.fromkeys(result.target for result in red.validations))
        reason = f"The code already does what the issue asks. These checks of it pass on the base: {passing}."
        draft.end("unchanged", Stop(kind="nothing-to-change", reason=reason))
        return "red"
    if problems := _red_problems(state, red, unchecked):
        draft.emit(events.GateFailed(problems=problems))
        if sum(not setback.signature for setback in state.setbacks) >= AMENDMENTS:
            draft.fail(f"The tests do not show what they must. {' '.join(problems)}")
        return "amend-tests"
    if not state.implemented:
        for entry in state.having("mending"):
            if entry.target == "tests":
                ledger.move(draft, entry, "accepted", "The tests were amended before they were frozen.")
    return next_move(draft)


def after_change(draft: Draft) -> str:
    change = draft.reply(Implementation)
    turns.record(draft, "change", "proposer", draft.replies(Implementation), Payload(responses=change.responses))
    ledger.record_responses(draft, "code", change.responses, changed=draft.outcome(Replied).workspace is not None)
    if dispute := change.dispute:
        claim = f"{', '.join(dispute.tests)}: {dispute.reason}"
        ledger.put_to_mediator(draft, "implementer", claim, dispute.kind, target="tests", dispute=dispute)
    return next_move(draft)


def after_verification(draft: Draft) -> str:
    verified = draft.outcome(ChangeVerified)
    evidence, spec = verified.evidence, draft.state.spec
    draft.emit(events.VerdictReached(evidence=evidence))
    if not spec:
        return next_move(draft)
    if not evidence.changes and not _unproven_criteria(draft.state, evidence) and not draft.state.milestones:
        reason = "The change is empty: every Definition of Done item already holds on the base."
        draft.end("unchanged", Stop(kind="nothing-to-change", reason=reason))
        return "verify"
    routing.floor_by_diff(draft, evidence.changes)
    ledger.record_evidence(draft, evidence, verified.proofs)
    source = ", ".join(change.path for change in evidence.changes if change.kind == "source")
    if spec.kind == "preserves-behaviour" and source and all(entry.clause != KIND for entry in draft.state.objections):
        claim = f"The spec says that behaviour is preserved, yet source changes ({source}). New behaviour needs tests."
        ledger.put_to_mediator(draft, "verifier", claim, KIND, target="tests")
    return next_move(draft)


def after_challenge(draft: Draft) -> str:
    objections.record_challenge(draft)
    return next_move(draft)


def after_proofs(draft: Draft) -> str:
    objections.record_proofs(draft)
    return next_move(draft)


def after_mediation(draft: Draft) -> str:
    judgement, contested = turns.record_judgement(draft), draft.state.having("contested")
    ledger.record_rulings(draft, judgement.rulings, contested)
    for entry in draft.state.having("upheld"):
        if any(entry.id == before.id for before in contested):
            _carry_out(draft, entry)
    match judgement.decision:
        case "terminate":
            draft.fail(f"The mediator ended the debate: {judgement.summary}")
            return "fix" if draft.state.implemented else "amend-tests"
        case "escalate":
            draft.ask_person(judgement.summary, [judgement.guidance or judgement.summary])
            return "mediate"
        case "resolve":
            ledger.defer(draft, ledger.negotiable(draft.state), "The mediator accepted a partial consensus.")
        case _:
            draft.steer("mediator", judgement.guidance)
    return next_move(draft)


def _carry_out(draft: Draft, entry: ObjectionEntry) -> None:
    """What else follows from upholding an objection that code raised."""
    spec, dispute = draft.state.spec, entry.dispute
    assert spec
    if entry.clause == KIND and not entry.proof:
        draft.emit(events.SpecRevised(spec=spec.model_copy(update={"kind": "changes-behaviour"}), author="mediator"))
    elif dispute and dispute.kind == "expectation-must-change":
        expected = [*spec.expected_changes, *(f"*{escape(test)}" for test in dispute.tests)]
        draft.emit(events.SpecRevised(spec=spec.model_copy(update={"expected_changes": expected}), author="mediator"))
    elif dispute:
        for other in draft.state.having("mending"):
            if isinstance(other.proof, TestProof) and any(
                fnmatch(test, f"*{other.proof.test}*") for test in dispute.tests
            ):
                ledger.move(draft, other, "rejected", f"Its test was ruled wrong in {entry.id}.")


def _self_fix(draft: Draft) -> str:
    evidence = draft.state.evidence
    assert evidence
    problems = oscillation.problems(evidence) or [
        f"{item} is not proven." for item in _unproven_criteria(draft.state, evidence)
    ]
    draft.emit(events.GateFailed(problems=problems, signature=oscillation.signature(evidence)))
    state = draft.state
    failures = [setback for setback in state.setbacks if setback.signature]
    reason = oscillation.dead_end([failure.signature for failure in failures], state.options.self_fixes)
    if not reason:
        return "fix"
    history = ["; ".join(failure.problems[:3]) for failure in failures]
    draft.emit(events.SelfFixStopped(reason=reason, history=history))
    if routing.challengers(state, "build") and (routing.has_round_left(state, "build") or not state.redesigns):
        return "challenge-code"
    draft.fail(f"The change is {evidence.verdict}, and fixing it went nowhere ({reason}). {history[-1]}")
    return "fix"


def _end_round(draft: Draft) -> str:
    if blockers := ledger.blocking(draft.state):
        names = ", ".join(entry.id for entry in blockers)
        if not routing.has_round_left(draft.state, "build"):
            routing.raise_for_more_rounds(draft, f"{names} still stands after the last round.")
        if not routing.has_round_left(draft.state, "build"):
            draft.fail(f"{names} still stands after the last round. {blockers[0].claim}")
        return "challenge-code"
    if routing.wants_round(draft.state, "build"):
        return "challenge-code"
    ledger.defer(draft, draft.state.having(*ledger.OPEN), "It is minor, and was still open after the last round.")
    return _reach_milestone(draft)


def _reach_milestone(draft: Draft) -> str:
    state = draft.state
    assert state.workspace
    if state.reopened == "juror":
        title = state.milestones[-1].title
    elif state.pull_request:
        title = "Address review feedback"
    else:
        title = state.part.title if state.part else None
    draft.emit(events.MilestoneReached(milestone=Milestone(title=title or None, workspace=state.workspace)))
    if not state.pull_request and stop_for_decisions(draft):
        return "revise-spec"
    return "write-tests" if draft.state.part else "package"


def _review(draft: Draft) -> str:
    if not routing.rounds_taken(draft.state, "build"):
        return "challenge-code"
    admitted, raised = len(draft.state.having("admitted")), len(draft.state.objections)
    draft.end("unchanged", Stop(kind="reviewed", reason=f"{admitted} of {count(raised, 'objection')} reproduced."))
    return "check-proofs"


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


def _test_reviewers(state: State) -> list[Seat]:
    return [
        seat for seat in routing.challengers(state, "build") if seat.reviews_tests and state.complexity != "trivial"
    ]


STAGES = {
    "catch-up": Stage("build", lambda _: [Ask(work.TakeSnapshot)], lambda _: "write-tests"),
    "write-tests": Stage("build", lambda _: [turn("test-engineer", "write-tests")], after_tests),
    "amend-tests": Stage("build", lambda _: [turn("test-engineer", "amend-tests")], after_tests),
    "red": Stage("build", lambda _: [Ask(work.RunRed)], after_red),
    "challenge-tests": Stage(
        "build", lambda state: [turn(seat.role, "challenge-tests") for seat in _test_reviewers(state)], after_challenge
    ),
    "implement": Stage("build", lambda _: [turn("implementer", "implement")], after_change),
    "fix": Stage("build", lambda _: [turn("implementer", "fix")], after_change),
    "verify": Stage("build", lambda _: [Ask(work.VerifyChange)], after_verification),
    "challenge-code": Stage(
        "build",
        lambda state: [turn(seat.role, "challenge-code") for seat in routing.challengers(state, "build")],
        after_challenge,
        opens_round=True,
    ),
    "check-proofs": Stage("build", lambda _: [Ask(work.CheckProofs)], after_proofs),
    "mediate": Stage("build", lambda _: [turn("mediator", "mediate")], after_mediation),
}
