"""The moves that Build and Delivery share: Challengers object, and the verifier checks the proofs."""

from rebut_orchestrator.debate import ledger, turns
from rebut_orchestrator.debate.decision import Draft
from rebut_orchestrator.debate.state import State
from rebut_schemas.replies import Challenge
from rebut_schemas.results import ProofsChecked
from rebut_schemas.turn import Payload


def record_challenge(draft: Draft) -> None:
    replies = draft.replies(Challenge)
    raised = [(role, objection) for role, reply in replies.items() for objection in reply.objections]
    turns.record(draft, "objections", "challenger", replies, Payload(objections=[objection for _, objection in raised]))
    for role, objection in raised:
        ledger.raise_objection(draft, role, objection)


def record_proofs(draft: Draft) -> None:
    ledger.record_proofs(draft, draft.outcome(ProofsChecked).proofs)


def awaits_response(state: State, target: str) -> bool:
    """Each objection is put to a Proposer at most twice in a round: once admitted, and once upheld.

    A finding is left to the self-fix loop, which has its own bound.
    """
    return any(
        entry.target == target and not entry.finding and (entry.id, entry.status) not in state.heard
        for entry in state.having("admitted", "upheld")
    )
