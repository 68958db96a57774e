"""The moves that Build and Delivery share: Challengers object, and the verifier checks the proofs."""

from collections.abc import Callable

from rebut_orchestrator.debate import caveats, gate, ledger, settlement, turns
from rebut_orchestrator.debate.asks import Ask, turn
from rebut_orchestrator.debate.policy import routing
from rebut_orchestrator.debate.state import State
from rebut_orchestrator.debate.step import PendingStep, StageRule
from rebut_orchestrator.debate.transitions import Stage
from rebut_schemas.base import Phase
from rebut_schemas.objection import ObjectionEntry
from rebut_schemas.replies import Challenge, Task
from rebut_schemas.results import Failed, ProofsChecked
from rebut_schemas.turn import Payload
from rebut_schemas.work import CheckProofs


def challenge_rule(phase: Phase, task: Task, next_move: Callable[[PendingStep], Stage]) -> StageRule:
    is_round = task != "challenge-tests"

    def asks(state: State) -> list[Ask]:
        seats = routing.challengers(state, phase) if is_round else routing.test_reviewers(state)
        is_recheck = bool(state.unseen_mends) and state.round > routing.ROUNDS[state.complexity or "trivial"]
        return [turn(seat.role, task, optional=is_recheck) for seat in seats if seat.role not in state.excused]

    def excuses(state: State) -> list[str]:
        return routing.sitting_out_round(state, phase) if is_round else routing.sitting_out_tests(state)

    def then(step: PendingStep) -> Stage:
        replies = step.replies(Challenge)
        raised = [(role, objection) for role, reply in replies.items() for objection in reply.objections]
        turns.record(step, "objections", "challenger", Payload(objections=[each for _, each in raised]))
        for role, outcome in sorted(step.state.outcomes.items()):
            if isinstance(outcome, Failed):
                caveats.raise_caveat(step, "rebut", f"The {role} failed to challenge the code that mends an objection.")
        for role, objection in raised:
            settlement.raise_objection(step, role, objection)
        return next_move(step)

    return StageRule(phase, asks, then, opens_round=is_round, excuses=excuses)


def proofs_rule(phase: Phase, next_move: Callable[[PendingStep], Stage]) -> StageRule:
    def then(step: PendingStep) -> Stage:
        settlement.record_proofs(step, gate.proofs_due(step.state), step.outcome(ProofsChecked).proofs)
        return next_move(step)

    return StageRule(phase, lambda _: [Ask(CheckProofs)], then)


def awaits_response(state: State, target: str) -> bool:
    """Whether an objection has yet to be put to the target's Proposer in this round.

    Each is put at most twice: once admitted, and once upheld. A finding is left to the self-fix loop.
    """
    unheard = (entry for entry in state.having("admitted", "upheld") if (entry.id, entry.status) not in state.heard)
    return any(entry.target == target and not entry.finding and _is_worth_a_turn(state, entry) for entry in unheard)


def _is_worth_a_turn(state: State, entry: ObjectionEntry) -> bool:
    """In a light Build, a minor fault that nobody saw happen is put only in a turn that is taken anyway."""
    is_remark = entry.severity == "minor" and entry.status == "admitted" and not ledger.is_executable(entry)
    return not (is_remark and state.phase == "build" and routing.is_light(state))
