"""The Build phase: tests first, seen to fail, challenged and frozen; then the change, verified and challenged."""

from rebut_orchestrator.debate import caveats, gate, ledger, settlement, turns, weakenings
from rebut_orchestrator.debate.asks import Ask, turn
from rebut_orchestrator.debate.policy import oscillation, routing
from rebut_orchestrator.debate.stages import objections
from rebut_orchestrator.debate.stages.spec import give_up_testing, stop_for_decisions
from rebut_orchestrator.debate.state import State
from rebut_orchestrator.debate.step import PendingStep, StageRule
from rebut_orchestrator.debate.transitions import Stage
from rebut_schemas import events, work
from rebut_schemas.objection import ObjectionEntry, Response
from rebut_schemas.replies import Implementation, TestPlan
from rebut_schemas.results import ChangeVerified, RedRan
from rebut_schemas.run import Milestone, Stop
from rebut_schemas.turn import Payload
from rebut_shared.claims import review_summary
from rebut_shared.presentation import is_presentation
from rebut_shared.wording import clip, listed

AMENDMENTS = 2
"""How often tests that are not red as they should be go back to the test-engineer."""
WEAKENINGS = 10
"""How often one Build may put a weakening up for a ruling."""
SHOWN_BY: dict[str | None, tuple[str, str]] = {
    "changes-behaviour": ("test", "The spec changes behaviour, so at least one test must fail before the change."),
    "steadies": ("flaky-test", "The spec steadies a test, so a `flaky-test` validation must name it."),
    "faster": ("benchmark", "The spec is about speed, so a `benchmark` validation must give the command to time."),
}
"""The kind of validation that a kind of spec cannot do without, and what is said if there is none."""


def next_move(step: PendingStep) -> Stage:
    """The first thing that is still owed. Each can be owed only a bounded number of times."""
    if step.state.mode == "review":
        return _review(step)
    weakenings.record_weakenings(step)
    state = step.state
    if state.weakenings > WEAKENINGS:
        step.fail("The tests, or what is declared about them, kept changing after they were frozen.")
        return Stage.AMEND_TESTS
    owed = {
        Stage.CHECK_PROOFS: gate.proofs_due(state),
        Stage.AMEND_TESTS: objections.awaits_response(state, "tests"),
        Stage.FIX: objections.awaits_response(state, "code") and (state.implemented or state.reopened == "juror"),
        Stage.MEDIATE: any(not entry.weakening for entry in _unheard(state)),
        Stage.RED: state.tests == "written",
    }
    if stage := next((stage for stage, is_owed in owed.items() if is_owed), None):
        return stage
    if state.tests == "red" and (stage := _freeze(step)):
        return stage
    if not step.state.implemented:
        return Stage.FIX if state.reopened == "juror" else Stage.IMPLEMENT
    if not state.verified:
        return Stage.VERIFY
    return _end_round(step) if gate.verdict_holds(step.state) else _self_fix(step)


def after_tests(step: PendingStep) -> Stage:
    plan = step.reply(TestPlan)
    turns.record(step, "tests", "proposer", Payload(validations=plan.validations, responses=plan.responses))
    settlement.record_responses(step, "tests", plan.responses, step.state.revised)
    return next_move(step)


def after_red(step: PendingStep) -> Stage:
    state = step.state
    has_no_test = all(validation.kind != "test" for validation in state.declared) and not gate.said_to_hold(state)
    paths = state.spec.paths if state.spec and state.kind == "changes-behaviour" and not state.milestones else []
    if has_no_test and paths and all(map(is_presentation, paths)):
        give_up_testing(step)
    problems = [] if gate.said_to_hold(step.state) else _red_problems(step.state, step.outcome(RedRan))
    return _send_tests_back(step, problems) if problems else next_move(step)


def after_change(step: PendingStep) -> Stage:
    change = step.reply(Implementation)
    turns.record(step, "change", "proposer", Payload(responses=change.responses))
    settlement.record_responses(step, "code", [*_taken_on(step.state), *change.responses], revised=False)
    if change.dispute:
        weakenings.raise_dispute(step, change.dispute)
    return next_move(step)


def _taken_on(state: State) -> list[Response]:
    """A test that the implementer is given beside the frozen ones counts as one of them, unless it says otherwise."""
    given = state.having("admitted") if state.stage == Stage.IMPLEMENT else []
    return [Response(objection=entry.id, stance="accept", reason="") for entry in given]


def after_verification(step: PendingStep) -> Stage:
    evidence = step.outcome(ChangeVerified).evidence
    step.emit(events.VerdictReached(evidence=evidence))
    if step.state.spec:
        routing.floor_by_diff(step, evidence.changes)
        settlement.record_findings(step, evidence)
        weakenings.record_disputes(step, evidence)
    return next_move(step)


def after_mediation(step: PendingStep) -> Stage:
    judgement, contested = turns.record_judgement(step), ledger.before_mediator(step.state)
    settlement.record_rulings(step, "mediator", judgement.rulings, contested)
    for entry in step.state.having("upheld"):
        if any(entry.id == before.id for before in contested):
            weakenings.carry_out(step, entry)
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
            step.guide("mediator", "steer", judgement.guidance)
    return next_move(step)


def _unheard(state: State) -> list[ObjectionEntry]:
    return [entry for entry in ledger.before_mediator(state) if (entry.id, "contested") not in state.heard]


def _hear_weakenings(state: State) -> Stage | None:
    """The stage that a weakening still needs: first the Challengers, and then the mediator."""
    kinds = gate.weakenings(state)
    due = [entry for entry in state.having("contested") if entry.weakening and entry.weakening.kind in kinds]
    if any(ledger.awaits_challenge(state, entry) for entry in due):
        return Stage.CHALLENGE_TESTS
    return Stage.MEDIATE if any(entry in due for entry in _unheard(state)) else None


def _freeze(step: PendingStep) -> Stage | None:
    """Freezes tests that are red as they should be, or names the stage that must come first."""
    state = step.state
    if not state.tests_reviewed and state.complexity != "trivial" and routing.test_reviewers(state):
        return Stage.CHALLENGE_TESTS
    if stage := _hear_weakenings(state):
        return stage
    refused = [weakenings.CLAIMS[kind].format(listed(ids)) for kind, ids in gate.weakenings(state).items() if ids]
    if refused:
        return _send_tests_back(step, [f"{claim} No ruling allows that." for claim in refused])
    if not gate.said_to_hold(state):
        step.emit(events.TestsFrozen(validations=state.declared))
        return None
    if blockers := ledger.blocking(state):
        return _send_tests_back(step, [f"{entry.id} still stands. {entry.claim}" for entry in blockers])
    return _end_as_already_holding(step)


def _send_tests_back(step: PendingStep, problems: list[str]) -> Stage:
    amendments = sum(not setback.signature for setback in step.state.setbacks)
    step.emit(events.GateFailed(problems=problems))
    if amendments >= AMENDMENTS:
        step.fail(f"The tests do not show what they must. {' '.join(problems)}")
    return Stage.AMEND_TESTS


def _end_as_already_holding(step: PendingStep) -> Stage:
    passing = ", ".join(dict.fromkeys(validation.target for validation in step.state.declared))
    reason = f"The mediator ruled that the code already does what the issue asks. These pass on the base: {passing}."
    return _end_unchanged(step, reason)


def _end_unchanged(step: PendingStep, reason: str) -> Stage:
    step.end("unchanged", Stop(kind="nothing-to-change", reason=reason))
    return Stage(step.state.stage)


def _self_fix(step: PendingStep) -> Stage:
    evidence = step.state.evidence
    assert evidence
    unproven = [f"{item} is not proven." for item in gate.unproven_criteria(step.state)]
    problems = oscillation.problems(evidence) or unproven
    step.emit(events.GateFailed(problems=problems, signature=oscillation.signature(evidence)))
    state = step.state
    failures = [setback for setback in state.setbacks if setback.signature]
    reason = oscillation.dead_end([failure.signature for failure in failures], state.options.self_fixes)
    changes_source = any(change.kind == "source" for change in evidence.changes)
    mender = Stage.AMEND_TESTS if state.kind == "adds-tests" and not changes_source else Stage.FIX
    if not reason:
        return mender
    history = ["; ".join(failure.problems[:3]) for failure in failures]
    step.emit(events.SelfFixStopped(reason=reason, history=history))
    if routing.challengers(state, "build") and (routing.has_round_left(state, "build") or not state.redesigns):
        return Stage.CHALLENGE_CODE
    step.fail(f"The change is {evidence.verdict}, and fixing it went nowhere ({reason}). {history[-1]}")
    return mender


def _end_round(step: PendingStep) -> Stage:
    state = step.state
    if state.since_delivered == []:
        return _end_unchanged(step, "The follow-up changed no file, so nothing was pushed.")
    blockers = ledger.blocking(state)
    # A ruling holds for one commit, so weakenings wait until nothing else calls for another.
    if all(entry.weakening and entry.status == "contested" for entry in blockers):
        if routing.wants_round(state, "build") or routing.wants_recheck(state):
            return Stage.CHALLENGE_CODE
        if stage := _hear_weakenings(state):
            return stage
    if blockers:
        names = ", ".join(entry.id for entry in blockers)
        if not routing.has_round_left(step.state, "build"):
            routing.raise_for_more_rounds(step, f"{names} still stands after the last round.")
        if not routing.has_round_left(step.state, "build"):
            step.fail(f"{names} still stands after the last round. {blockers[0].claim}")
        return Stage.CHALLENGE_CODE
    if state.evidence and state.evidence.interim:
        return Stage.VERIFY
    ledger.defer(step, ledger.in_play(state), "It is minor, and was still open after the last round.")
    if state.unseen_mends:
        caveats.raise_caveat(step, "rebut", "No Challenger has seen the code that mends the last objection.")
    if gate.is_empty(state):
        return _end_as_already_holding(step)
    return _reach_milestone(step)


def _reach_milestone(step: PendingStep) -> Stage:
    state = step.state
    assert state.workspace
    if state.reopened == "juror":
        title = state.milestones[-1].title
    elif state.pull_request:
        asked = next(given for given in reversed(state.guidance) if given.kind == "feedback")
        title = clip(asked.text.strip().partition("\n")[0], 72) if asked.direct else "Address review feedback"
    else:
        title = state.part.title if state.part else None
    step.emit(events.MilestoneReached(milestone=Milestone(title=title or None, workspace=state.workspace)))
    if not state.pull_request and stop_for_decisions(step):
        return Stage.REVISE_SPEC
    return Stage.WRITE_TESTS if step.state.part else Stage.PACKAGE


def _review(step: PendingStep) -> Stage:
    state = step.state
    if gate.proofs_due(state):
        return Stage.CHECK_PROOFS
    if not routing.rounds_taken(state, "build"):
        return Stage.CHALLENGE_CODE
    step.end("unchanged", Stop(kind="reviewed", reason=f"{review_summary(state.objections)}."))
    return Stage.CHECK_PROOFS


def _red_problems(state: State, red: RedRan) -> list[str]:
    covered = {validation.criterion for validation in state.declared}
    problems = [f"{item} has no validation." for item in gate.criteria_to_validate(state) if item not in covered]
    problems += [f"{each.criterion}, {each.target}: {each.detail}" for each in red.validations if not each.met]
    kind, lack = SHOWN_BY.get(state.kind, ("", ""))
    if kind and all(validation.kind != kind for validation in state.declared):
        problems.append(lack)
    if len({validation.target for validation in state.declared if validation.kind == "benchmark"}) > 1:
        problems.append("Every `benchmark` validation must give the same command.")
    return problems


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
