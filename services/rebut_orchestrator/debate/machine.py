"""`decide(state, input) -> events`: the whole debate, with no I/O, clock or randomness.

It holds to these, whatever the order of its inputs and however often they come:

- A result counts once, only for work that is pending, and only from the service or role that was asked.
- A stage ends only when all that it asked for is back, so the order of arrival never shows.
- A running run always has work pending, and every loop has a bound, so every run stops.
- A person's command is taken only for what it was written for. Otherwise its refusal is stored, with the reason.
- Delivery is asked for only when the gate finds no obstacle on that very commit.
"""

from dataclasses import dataclass
from datetime import datetime

from rebut_orchestrator.debate import commands, losses
from rebut_orchestrator.debate.asks import KINDS, Ask, side_of
from rebut_orchestrator.debate.policy import budget, routing
from rebut_orchestrator.debate.stages import build, delivery, preparation, spec
from rebut_orchestrator.debate.state import State, start
from rebut_orchestrator.debate.step import PendingStep
from rebut_orchestrator.debate.transitions import Stage, check_move
from rebut_schemas import events, work
from rebut_schemas.budget import Allowance
from rebut_schemas.commands import Input, StartRun
from rebut_schemas.replies import REPLY_TO
from rebut_schemas.results import Delivered, Failed, Outcome, Replied, Result
from rebut_schemas.run import Options, Stop, Work
from rebut_shared.steering import refusal

RULES = preparation.RULES | spec.RULES | build.RULES | delivery.RULES
COMMANDERS = ("gateway", "delivery")


@dataclass(frozen=True)
class Arrival:
    """An input, with what only the dispatcher knows."""

    input: Input
    sender: str
    time: datetime
    options: Options
    """The operator's, for a run that starts now."""


def decide(state: State | None, arrival: Arrival) -> list[events.Event]:
    """The events that an input causes. There are none if nobody waits to hear that it does not fit the run."""
    step = _take(state, arrival)
    if not step:
        return []
    _advance(step)
    _send_errands(step, state)
    return step.events


def has_rules_for(state: State) -> bool:
    """False for a run that a later release has led to a stage, or to work, that this one lacks."""
    return state.stage in {stage.value for stage in Stage} and all(job.kind in KINDS for job in state.pending)


def _take(state: State | None, arrival: Arrival) -> PendingStep | None:
    message = arrival.input
    if isinstance(message, Result):
        return _take_result(state, message, arrival.sender) if state else None
    if arrival.sender not in COMMANDERS:
        return None
    if isinstance(message, StartRun):
        return None if state else _start(message, arrival)
    if not state:
        return None
    step = PendingStep(state)
    if reason := refusal(state, message):
        commands.refuse(step, message, reason)
    elif stage := commands.handle(step, message):
        _enter(step, stage)
    return step


def _start(command: StartRun, arrival: Arrival) -> PendingStep:
    chosen = command.overrides.model_dump(exclude_none=True, by_alias=False)
    chosen["budget"] = arrival.options.budget.model_copy(update=chosen["budget"])
    started = events.RunStarted(
        mode=command.mode,
        issue=command.issue,
        source=command.source,
        options=arrival.options.model_copy(update=chosen | ({"debate": True} if command.mode == "review" else {})),
        links=command.links,
        attachments=command.attachments,
        requester=command.author if command.written else None,
    )
    step = PendingStep(start(command.run, arrival.time, started), [started])
    _request(step, Ask(work.RecallPriors), errand=True)
    _enter(step, Stage.SNAPSHOT)
    return step


def _take_result(state: State, result: Result, sender: str) -> PendingStep | None:
    job = next((job for job in state.pending if job.id == result.id), None)
    is_own_failure = sender == "orchestrator" and isinstance(result.outcome, Failed)
    if not job or (sender not in (job.service, state.worker_of(job)) and not is_own_failure):
        return None
    outcome = result.outcome if _fits(job, result.outcome) else Failed(cause=f"The {sender} answered another question.")
    step = PendingStep(state)
    step.emit(events.WorkFinished(work=job, outcome=outcome, seconds=result.seconds))
    if state.status == "cancelled" and isinstance(outcome, Delivered):  # the push won the race, so it must be shown
        step.emit(events.RunDelivered(pull_request=outcome.pull_request))
    return step


def _fits(job: Work, outcome: Outcome) -> bool:
    if isinstance(outcome, Replied) and job.task:
        return type(outcome.reply) is REPLY_TO[job.task]
    return isinstance(outcome, (Failed, *KINDS[job.kind].outcomes))


def _advance(step: PendingStep) -> None:
    while step.state.status == "running" and all(job.errand for job in step.state.pending):
        state, rule = step.state, RULES[Stage(step.state.stage)]
        if blob := losses.missing(state):
            for ask in losses.make_good(step, blob):
                _request(step, ask)
        elif state.failures and not budget.can_retry(state):
            _stop_at(step, min(state.failures, key=lambda failure: (failure.kind != "error", failure.cause)))
        elif missing := [ask for ask in rule.asks(state) if (ask.role or ask.kind) not in state.outcomes]:
            _request_all(step, missing)
        else:
            following = rule.then(step)
            if step.state.status not in ("delivered", "unchanged"):
                _enter(step, following)
            elif state.feedback_waits and state.follow_ups < state.options.follow_ups:
                _enter(step, commands.begin_follow_up(step))


def _enter(step: PendingStep, stage: Stage) -> None:
    check_move(Stage(step.state.stage or stage), stage)
    rule = RULES[stage]
    number = routing.rounds_taken(step.state, rule.phase) + rule.opens_round
    step.emit(events.StageEntered(phase=rule.phase, stage=stage.value, round=number, excused=rule.excuses(step.state)))


def _request_all(step: PendingStep, asks: list[Ask]) -> None:
    allowance = budget.allowance(step.state, len(asks)) if asks[0].role else None
    if isinstance(allowance, Stop):
        step.escalate(allowance)
        return
    for ask in asks:
        _request(step, ask, allowance)


def _request(step: PendingStep, ask: Ask, allowance: Allowance | None = None, errand: bool = False) -> None:
    job = Work(
        id=f"{step.state.run}-{step.state.requested + 1}",
        service=KINDS[ask.kind].service,
        kind=ask.kind,
        role=ask.role,
        side=side_of(ask.task) if ask.task else None,
        task=ask.task,
        allowance=allowance,
        errand=errand,
        optional=ask.optional,
    )
    step.emit(events.WorkRequested(work=job))


def _stop_at(step: PendingStep, failure: Failed) -> None:
    """Stops the run. What else the stage got back is kept, so that resuming repeats only what failed."""
    state = step.state
    if failure.kind == "budget":
        step.escalate(budget.spent(state, failure.cause))
    elif failure.kind == "outage" or failure.missing:
        next_step = f"{failure.next_step} The work so far is kept: rebut resume {state.run}".strip()
        step.escalate(Stop(kind="outage", reason=failure.cause, next_step=next_step))
    elif state.stage == Stage.REPAIR_RECIPE:
        preparation.give_up(step, f"No model repaired that: {failure.cause}")
        _enter(step, Stage.BASELINE)
    elif state.stage in (Stage.SNAPSHOT, Stage.BASELINE):
        step.end("failed", Stop(kind="could-not-start", reason=failure.cause, next_step=failure.next_step))
    else:
        step.fail(failure.cause, failure.next_step)


def _send_errands(step: PendingStep, before: State | None) -> None:
    state = step.state
    if before and state.workspace and not before.workspace and state.status == "running":
        _request(step, Ask(work.PackHistory), errand=True)
    stopped = any(event.type in ("run-escalated", "run-ended", "run-delivered") for event in step.events)
    moved = not before or stopped or (state.status, state.phase) != (before.status, before.phase)
    to_tell = any(isinstance(event, events.CommandRefused) and event.refusal.on_forge for event in step.events)
    if state.mode == "change":
        if state.source.forge and (moved or to_tell):
            _request(step, Ask(work.ReportStatus), errand=True)
        if moved and state.status in ("delivered", "unchanged", "failed") and state.spec:
            _request(step, Ask(work.LearnPriors), errand=True)
