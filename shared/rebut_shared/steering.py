"""What senders of commands share: how a run is started, and which commands fit it as it stands."""

from datetime import timedelta
from uuid import uuid4

from rebut_schemas.api import NewAttachment, NewRun
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, Command, FollowUp, ResumeRun, StartRun
from rebut_schemas.issue import Attachment, Issue
from rebut_schemas.run import Run
from rebut_schemas.spec import Assumption, Clause, Criterion, Spec
from rebut_schemas.workspace import Source
from rebut_shared import images
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError
from rebut_shared.masking import mask
from rebut_shared.wording import clip, count

CLOCK_SLACK = timedelta(seconds=2)
"""A forge gives whole seconds, by a clock of its own."""
GUIDANCE = 0
"""The `to` of words that answer nothing."""


async def start_run(new: NewRun, issue: Issue, source: Source, blobs: Blobs) -> StartRun:
    """Makes the command for a request whose issue and source have been worked out, and stores its attachments."""
    files = [Attachment(name=file.name, content=await blobs.put(_content(file))) for file in new.attachments]
    run = new.run or uuid4().hex[:12]
    return StartRun(
        run=run, mode=new.mode, issue=issue, source=source, links=new.links, attachments=files, overrides=new.overrides
    )


def _content(file: NewAttachment) -> bytes:
    try:
        return mask(file.text).encode() if file.image is None else images.check(file.image)
    except RebutError as error:
        raise RebutError(f"Cannot take {file.name}. {error.cause}", error.next_step) from None


def refusal(run: Run, command: Command) -> str | None:
    """Says why the run cannot take the command, or None if it can. Senders ask first, and the orchestrator decides."""
    waits_for = run.stop.kind if run.stop and run.status == "waiting" else None
    is_live = run.status in ("running", "waiting")
    next_step = f" {run.stop.next_step}" if run.stop and waits_for else ""
    match command:
        case AnswerRun():
            return _refuse_answer(run, command)
        case CancelRun() if not is_live:
            return f"Run {run.run} has already ended ({run.status})."
        case ApproveRun() if waits_for not in ("spec-approval", "change-approval"):
            return f"Run {run.run} is not waiting for an approval.{next_step}"
        case ApproveRun(spec=spec) if spec and waits_for != "spec-approval":
            return f"Run {run.run} waits for its change to be approved; its spec can no longer be edited."
        case ApproveRun(spec=spec):
            return _refuse_approval(run, command) or (_fault_in(spec) if spec else None)
        case ResumeRun() if run.status != "failed" and waits_for not in ("budget", "outage"):
            return f"Run {run.run} is {run.status}, and there is nothing to resume.{next_step}"
        case FollowUp():
            return _refuse_follow_up(run, command)
    return None


def listens_to(run: Run) -> int:
    """The `to` that fits the run as it stands."""
    return (run.stop and run.stop.number) or GUIDANCE


def _refuse_follow_up(run: Run, follow_up: FollowUp) -> str | None:
    is_live, anew = run.status in ("running", "waiting"), "Start a new run for the rest."
    if run.status == "cancelled":
        return f"Run {run.run} was cancelled, so it takes no follow-up. {anew}"
    if run.pull_request and not is_live:
        is_spent = run.follow_ups >= run.options.follow_ups
        limit = count(run.options.follow_ups, "follow-up")
        return f"Run {run.run} has used the {limit} that `run.follow_ups` allowed it. {anew}" if is_spent else None
    if run.pull_request and not follow_up.direct:
        return None
    standing = "is still in a follow-up" if run.pull_request else "has delivered nothing to follow up"
    if run.status == "running":
        guide = f'`rebut answer {run.run} --to 0 "..."` guides it'
        return f"Run {run.run} {standing}. {guide}, and `rebut resume {run.run}` goes on if it was interrupted."
    return f"Run {run.run} {standing} ({run.status}). {run.stop.next_step if run.stop else ''}".strip()


def _refuse_answer(run: Run, answer: AnswerRun) -> str | None:
    if run.status not in ("running", "waiting") and (run.status, answer.to) != ("failed", GUIDANCE):
        return f"Run {run.run} has ended ({run.status}), so this came too late, and no role has heard it."
    if any(work.kind == "deliver" for work in run.pending):
        return f"Run {run.run} is already delivering its change, so this came too late, and no role has heard it."
    if answer.to is None and len(run.waits) > bool(listens_to(run)):
        return _unnamed(run, answer)
    return _outdated(run, answer)


def _refuse_approval(run: Run, approval: ApproveRun) -> str | None:
    assert run.stop
    revision = len(run.specs) if run.stop.kind == "spec-approval" else None
    hazards = {hazard.id for hazard in run.stop.hazards} if run.stop.kind == "change-approval" else None
    if approval.revision not in (None, revision) or (approval.hazards is not None and set(approval.hazards) != hazards):
        return _moved_on(run)
    is_named = (approval.to, approval.revision, approval.hazards) != (None, None, None)
    # An approval for the spec could otherwise let through a hazard that nobody has seen.
    could_be_older = sum(wait != "question" for wait in run.waits) > 1 or (approval.spec and len(run.specs) > 1)
    return _unnamed(run, approval) if could_be_older and not is_named else _outdated(run, approval)


def _outdated(run: Run, reply: AnswerRun | ApproveRun) -> str | None:
    if reply.to not in (None, listens_to(run)):
        return _moved_on(run)
    if listens_to(run) and reply.written and run.asked and reply.written + CLOCK_SLACK < run.asked:
        return f"It was written before run {run.run} asked what it now waits for. {_standing(run)}"
    return None


def _moved_on(run: Run) -> str:
    return f"Run {run.run} has moved on from what this was written for, so it was not taken. {_standing(run)}"


def _unnamed(run: Run, reply: Command) -> str:
    number = listens_to(run)
    how = f"`to={number}` after the order" if reply.written else f'`--to {number}` (in the API, `"to": {number}`)'
    meant = "it is meant for that" if number else "it is guidance"
    return (
        f"This could be meant for something earlier in run {run.run}, so it was not taken. {_standing(run)} "
        f"If {meant}, send it again with {how}."
    )


def _standing(run: Run) -> str:
    match run.stop and run.stop.kind:
        case "question" if run.stop:
            return f"It now asks: {clip(' '.join(run.stop.questions), 500)}"
        case "spec-approval":
            return f"It now waits for approval of the spec's revision {len(run.specs)}."
        case "change-approval" if run.stop:
            paths = ", ".join(hazard.path for hazard in run.stop.hazards)
            return f"It now waits for approval of its change to {clip(paths, 500)}."
    return "It asks nothing now."


def _fault_in(spec: Spec) -> str | None:
    if not spec.definition_of_done:
        return "The edited spec has no Definition of Done. Keep at least one item."
    if not spec.objective.strip():
        return "The edited spec has no objective. Say what the change is for."
    items: list[Clause | Assumption | Criterion] = [
        *spec.requirements,
        *spec.constraints,
        *spec.assumptions,
        *spec.definition_of_done,
    ]
    if blank := [item.id for item in items if not item.text.strip()]:
        return f"In the edited spec, {blank[0]} has no text. Write it, or remove the whole item."
    return None
