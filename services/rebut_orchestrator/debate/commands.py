"""What people's commands do to a run."""

from rebut_orchestrator.debate.decision import Draft
from rebut_schemas import events
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, Command, FollowUp, ResumeRun
from rebut_schemas.run import Guidance, Stop


def handle(draft: Draft, command: Command) -> str | None:
    """Returns the stage to go on from, where that is not the one at which the run stands."""
    match command:
        case AnswerRun():
            return _answer(draft, command)
        case ApproveRun():
            _approve(draft, command)
        case ResumeRun():
            draft.emit(events.RunResumed(more=command.more))
        case CancelRun():
            draft.end("cancelled", Stop(kind="cancelled", reason=f"Cancelled by {command.author}."))
        case FollowUp():
            guidance = Guidance(author=command.author, kind="feedback", text=command.text)
            draft.emit(events.GuidanceGiven(guidance=guidance, references=command.references))
            if draft.state.status in ("delivered", "failed"):
                draft.emit(events.RunResumed())
                draft.emit(events.BuildReopened(reason="follow-up"))
                return "catch-up"
    return None


def _answer(draft: Draft, command: AnswerRun) -> str | None:
    stop = draft.state.stop
    if not stop or stop.kind not in ("question", "spec-approval", "change-approval"):
        draft.emit(events.GuidanceGiven(guidance=Guidance(author=command.author, kind="guidance", text=command.text)))
        return None
    text = "".join(f"Question: {question}\n" for question in stop.questions) + command.text
    draft.emit(events.GuidanceGiven(guidance=Guidance(author=command.author, kind="answer", text=text)))
    for question in draft.state.questions:
        if question.status == "needs-person" and question.question in stop.questions:
            answered = question.model_copy(update={"status": "answered", "answer": command.text})
            draft.emit(events.QuestionUpdated(question=answered))
    draft.emit(events.RunResumed())
    if stop.kind == "change-approval":
        draft.emit(events.BuildReopened(reason="juror"))
        return "fix"
    return "revise-spec" if stop.kind == "spec-approval" else None


def _approve(draft: Draft, command: ApproveRun) -> None:
    stop = draft.state.stop
    assert stop
    if command.spec and command.spec != draft.state.spec:
        draft.emit(events.SpecRevised(spec=command.spec, author=command.author))
    hazards = [hazard.id for hazard in stop.hazards]
    subject = "spec" if stop.kind == "spec-approval" else "change"
    draft.emit(events.ApprovalGiven.model_validate({"author": command.author, "subject": subject, "hazards": hazards}))
    draft.emit(events.RunResumed())
