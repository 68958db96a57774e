"""What senders of commands share: how a run is started, and which commands fit it as it stands."""

from datetime import timedelta
from uuid import uuid4

from rebut_schemas.api import NewRun
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, Command, FollowUp, ResumeRun, StartRun
from rebut_schemas.issue import Attachment, Issue
from rebut_schemas.run import Run
from rebut_schemas.workspace import Source
from rebut_shared.blobs import Blobs

CLOCK_SLACK = timedelta(seconds=2)
"""A forge gives whole seconds, by a clock of its own."""


async def start_run(new: NewRun, issue: Issue, source: Source, blobs: Blobs) -> StartRun:
    """Makes the command for a request whose issue and source have been worked out, and stores its attachments."""
    files = [Attachment(name=file.name, content=await blobs.put(file.text.encode())) for file in new.attachments]
    run = new.run or uuid4().hex[:12]
    return StartRun(
        run=run, mode=new.mode, issue=issue, source=source, links=new.links, attachments=files, overrides=new.overrides
    )


def refusal(run: Run, command: Command) -> str | None:
    """Says why the run cannot take the command, or None if it can. The orchestrator ignores it without a word."""
    waits_for = run.stop.kind if run.stop and run.status == "waiting" else None
    is_live = run.status in ("running", "waiting")
    next_step = f" {run.stop.next_step}" if run.stop and waits_for else ""
    match command:
        case AnswerRun() if not is_live:
            return f"Run {run.run} has ended ({run.status}), so it takes no answer."
        # A second `/rebut approve` for the spec could otherwise let through a hazard that nobody has seen.
        case AnswerRun() | ApproveRun() if waits_for and _is_stale(command, run):
            return f"It was written before run {run.run} asked what it now waits for. Comment again."
        case CancelRun() if not is_live:
            return f"Run {run.run} has already ended ({run.status})."
        case ApproveRun() if waits_for not in ("spec-approval", "change-approval"):
            return f"Run {run.run} is not waiting for an approval.{next_step}"
        case ApproveRun(spec=spec) if spec and waits_for != "spec-approval":
            return f"Run {run.run} waits for its change to be approved; its spec can no longer be edited."
        case ApproveRun(spec=spec) if spec and not spec.definition_of_done:
            return "The edited spec has no Definition of Done. Keep at least one item."
        case ResumeRun() if run.status != "failed" and waits_for not in ("budget", "outage"):
            return f"Run {run.run} is {run.status}, and there is nothing to resume.{next_step}"
        case FollowUp() if run.pull_request is None or run.status == "cancelled":
            return f"Run {run.run} has no pull request to follow up."
        case FollowUp() if not is_live and run.follow_ups >= run.options.follow_ups:
            return f"Run {run.run} has used its {run.options.follow_ups} follow-ups. Open a new issue for the rest."
    return None


def _is_stale(command: Command, run: Run) -> bool:
    return bool(command.written and run.asked and command.written + CLOCK_SLACK < run.asked)
