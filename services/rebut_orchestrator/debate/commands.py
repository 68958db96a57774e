"""What people's commands do to a run."""

from rebut_orchestrator.debate.policy import budget
from rebut_orchestrator.debate.stages.spec import with_standing_clause
from rebut_orchestrator.debate.step import PendingStep
from rebut_orchestrator.debate.transitions import Stage
from rebut_schemas import events
from rebut_schemas.budget import Budget
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, Command, FollowUp, ResumeRun
from rebut_schemas.run import Guidance, Refusal, Stop
from rebut_schemas.spec import Spec


def handle(step: PendingStep, command: Command) -> Stage | None:
    """Carries out a command. Returns the stage to go on from, if it is not the one at which the run stands."""
    match command:
        case AnswerRun():
            return _answer(step, command)
        case ApproveRun():
            _approve(step, command)
        case ResumeRun():
            still_short = budget.unmet(step.state.stop, command.more)
            step.emit(events.RunResumed(more=command.more))
            if still_short:
                step.escalate(still_short)
        case CancelRun():
            step.end("cancelled", Stop(kind="cancelled", reason=f"Cancelled by {command.author}."))
        case FollowUp():
            guidance = Guidance(author=command.author, kind="feedback", text=command.text, direct=command.direct)
            step.emit(events.GuidanceGiven(guidance=guidance, references=command.references))
            if step.state.status in ("delivered", "unchanged", "failed"):
                return begin_follow_up(step, command.more)
    return None


def refuse(step: PendingStep, command: Command, reason: str) -> None:
    """Stores why, so that the sender can be told and a repeat of the command is not taken for a later stop."""
    if isinstance(command, FollowUp) and not command.direct:
        return  # a forge sends all of a person's reviews again with each new one
    text, on_forge = command.text if isinstance(command, AnswerRun | FollowUp) else "", command.written is not None
    refusal = Refusal(command=command.id, author=command.author, text=text, reason=reason, on_forge=on_forge)
    step.emit(events.CommandRefused(refusal=refusal))


def begin_follow_up(step: PendingStep, more: Budget | None = None) -> Stage:
    step.emit(events.RunResumed(more=more or Budget()))
    step.emit(events.BuildReopened(reason="follow-up"))
    return Stage.CATCH_UP


def _answer(step: PendingStep, command: AnswerRun) -> Stage | None:
    stop = step.state.stop
    if not stop or not stop.number:
        step.guide(command.author, "guidance", command.text)
        return None
    text = "".join(f"Question: {question}\n" for question in stop.questions) + command.text
    step.guide(command.author, "answer", text)
    for question in step.state.questions:
        if question.status == "needs-person" and question.question in stop.questions:
            answered = question.model_copy(update={"status": "answered", "answer": command.text})
            step.emit(events.QuestionUpdated(question=answered))
    step.emit(events.RunResumed())
    if stop.kind == "change-approval":
        step.emit(events.BuildReopened(reason="juror"))
        return Stage.FIX
    return Stage.REVISE_SPEC if stop.kind == "spec-approval" else None


def _approve(step: PendingStep, command: ApproveRun) -> None:
    stop = step.state.stop
    assert stop
    if command.spec and command.spec != step.state.spec:
        spec = with_standing_clause(_without_removed_items(command.spec))
        step.emit(events.SpecRevised(spec=spec, author=command.author))
    hazards = [hazard.id for hazard in stop.hazards]
    subject = "spec" if stop.kind == "spec-approval" else "change"
    step.emit(events.ApprovalGiven.model_validate({"author": command.author, "subject": subject, "hazards": hazards}))
    step.emit(events.RunResumed())


def _without_removed_items(spec: Spec) -> Spec:
    """Takes what an edit removed from the Definition of Done out of the parts too, and drops a part left empty."""
    ids = {item.id for item in spec.definition_of_done}
    parts = [part.model_copy(update={"criteria": [*filter(ids.__contains__, part.criteria)]}) for part in spec.parts]
    return spec.model_copy(update={"parts": [part for part in parts if part.criteria]})
