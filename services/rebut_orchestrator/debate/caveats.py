"""Doubts travel: what a role did not check reaches later roles, and ends as checked, answered or listed."""

from rebut_orchestrator.debate.state import State
from rebut_orchestrator.debate.step import PendingStep
from rebut_schemas.caveat import Caveat
from rebut_schemas.events import CaveatRaised, CaveatUpdated
from rebut_schemas.replies import Challenge, Implementation, Judgement, SpecDraft, TestPlan
from rebut_schemas.results import Replied
from rebut_shared.wording import one_line


def record(step: PendingStep) -> None:
    """Takes in what the stage's replies settle, and then what they doubt. So no role of a turn answers another."""
    outcomes = {role: each for role, each in sorted(step.state.outcomes.items()) if isinstance(each, Replied)}
    for role, outcome in outcomes.items():
        if isinstance(outcome.reply, Challenge | Judgement):
            has_code = step.state.implemented or step.state.phase == "delivery" or step.state.mode == "review"
            status = "checked" if outcome.executed and has_code else "answered"
            for settlement in outcome.reply.settled:
                for caveat in having(step.state, "open"):
                    if caveat.id == settlement.caveat and settlement.finding.strip():
                        _update(step, caveat, status, role, settlement.finding)
    for role, outcome in outcomes.items():
        if isinstance(outcome.reply, Implementation) and outcome.workspace:
            for caveat in having(step.state, "checked", "listed"):  # a result belongs to its commit
                _update(step, caveat, "open")
        if isinstance(outcome.reply, SpecDraft | TestPlan | Implementation | Challenge):
            for text in outcome.reply.caveats:
                raise_caveat(step, role, text)


def raise_caveat(step: PendingStep, role: str, text: str) -> None:
    known, text = step.state.caveats, one_line(text)
    if text and all(caveat.text.casefold() != text.casefold() for caveat in known):
        step.emit(CaveatRaised(caveat=Caveat(id=f"N{len(known) + 1}", role=role, text=text)))


def list_open(step: PendingStep) -> None:
    for caveat in having(step.state, "open"):
        _update(step, caveat, "listed")


def having(state: State, *statuses: str) -> list[Caveat]:
    return [caveat for caveat in state.caveats if caveat.status in statuses]


def _update(step: PendingStep, caveat: Caveat, status: str, role: str = "", finding: str = "") -> None:
    fields = {"status": status, "settled_by": role, "finding": finding, "commit": step.state.commit if role else None}
    step.emit(CaveatUpdated(caveat=caveat.model_copy(update=fields)))
