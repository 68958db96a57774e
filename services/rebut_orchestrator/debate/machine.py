"""`decide(state, input) -> events`: the whole debate, with no I/O, clock or randomness.

It holds to these, whatever the order of its inputs and however often they come:

- A result counts once, only for work that is pending, and only from the service that was asked.
- A stage ends only when all that it asked for is back, so the order of arrival never shows.
- A running run always has work pending, and every loop has a bound, so every run stops.
- Delivery is asked for only when the verifier's verdict on that very commit is good.
"""

from dataclasses import dataclass
from datetime import datetime

from rebut_orchestrator.debate import commands
from rebut_orchestrator.debate.decision import Ask, Draft
from rebut_orchestrator.debate.policy import budget, routing
from rebut_orchestrator.debate.stages import STAGES
from rebut_orchestrator.debate.stages.spec import PREPARATION
from rebut_orchestrator.debate.state import State, start
from rebut_orchestrator.requests import KINDS, side_of
from rebut_schemas import events, work
from rebut_schemas.budget import Allowance
from rebut_schemas.commands import Input, StartRun
from rebut_schemas.replies import REPLY_TO
from rebut_schemas.results import Delivered, Failed, Outcome, Replied, Result
from rebut_schemas.run import Options, Stop, Work
from rebut_shared.steering import refusal

COMMANDERS = ("gateway", "delivery")


@dataclass(frozen=True)
class Arrival:
    """An input, with what only the shell knows."""

    input: Input
    sender: str
    time: datetime
    options: Options
    """The operator's, for a run that starts now."""


def decide(state: State | None, arrival: Arrival) -> list[events.Event]:
    """No events means that the input does not fit, and is ignored."""
    draft = _take(state, arrival)
    if not draft:
        return []
    _advance(draft)
    _send_errands(draft, state)
    return draft.events


def _take(state: State | None, arrival: Arrival) -> Draft | None:
    message = arrival.input
    if isinstance(message, Result):
        return _take_result(state, message, arrival.sender) if state else None
    if arrival.sender not in COMMANDERS:
        return None
    if isinstance(message, StartRun):
        return None if state else _start(message, arrival)
    if not state or refusal(state, message):
        return None
    draft = Draft(state)
    if stage := commands.handle(draft, message):
        _enter(draft, stage)
    return draft


def _start(command: StartRun, arrival: Arrival) -> Draft:
    chosen = command.overrides.model_dump(exclude_none=True, by_alias=False)
    chosen["budget"] = arrival.options.budget.model_copy(update=chosen["budget"])
    started = events.RunStarted(
        mode=command.mode,
        issue=command.issue,
        source=command.source,
        options=arrival.options.model_copy(update=chosen | ({"debate": True} if command.mode == "review" else {})),
        links=command.links,
        attachments=command.attachments,
    )
    draft = Draft(start(command.run, arrival.time, started), [started])
    _request(draft, Ask(work.RecallPriors), errand=True)
    _enter(draft, "snapshot")
    return draft


def _take_result(state: State, result: Result, sender: str) -> Draft | None:
    job = next((job for job in state.pending if job.id == result.id), None)
    is_own_failure = sender == "orchestrator" and isinstance(result.outcome, Failed)
    if not job or (sender != job.service and not is_own_failure):
        return None
    outcome = result.outcome if _fits(job, result.outcome) else Failed(cause=f"The {sender} answered another question.")
    draft = Draft(state)
    draft.emit(events.WorkFinished(work=job, outcome=outcome, seconds=result.seconds))
    if state.status == "cancelled" and isinstance(outcome, Delivered):  # the push won the race, so it must be shown
        draft.emit(events.RunDelivered(pull_request=outcome.pull_request))
    return draft


def _fits(job: Work, outcome: Outcome) -> bool:
    if isinstance(outcome, Replied) and job.task:
        return type(outcome.reply) is REPLY_TO[job.task]
    return isinstance(outcome, (Failed, *KINDS[job.kind].outcomes))


def _advance(draft: Draft) -> None:
    while draft.state.status == "running" and all(job.errand for job in draft.state.pending):
        state, stage = draft.state, STAGES[draft.state.stage]
        if state.failures:
            _stop_at(draft, min(state.failures, key=lambda failure: (failure.kind != "error", failure.cause)))
        elif missing := [ask for ask in stage.asks(state) if (ask.role or ask.kind) not in state.outcomes]:
            _request_all(draft, missing)
        else:
            following = stage.then(draft)
            if draft.state.status not in ("delivered", "unchanged"):
                _enter(draft, following)


def _enter(draft: Draft, name: str) -> None:
    stage = STAGES[name]
    number = routing.rounds_taken(draft.state, stage.phase) + stage.opens_round
    draft.emit(events.StageEntered(phase=stage.phase, stage=name, round=number))


def _request_all(draft: Draft, asks: list[Ask]) -> None:
    allowance = budget.allowance(draft.state, len(asks)) if asks[0].role else None
    if isinstance(allowance, Stop):
        draft.escalate(allowance)
        return
    for ask in asks:
        _request(draft, ask, allowance)


def _request(draft: Draft, ask: Ask, allowance: Allowance | None = None, errand: bool = False) -> None:
    job = Work(
        id=f"{draft.state.run}-{draft.state.requested + 1}",
        service=KINDS[ask.kind].service,
        kind=ask.kind,
        role=ask.role,
        side=side_of(ask.task) if ask.task else None,
        task=ask.task,
        allowance=allowance,
        errand=errand,
    )
    draft.emit(events.WorkRequested(work=job))


def _stop_at(draft: Draft, failure: Failed) -> None:
    """What else the stage got back is kept, so that resuming repeats only what failed."""
    state = draft.state
    if failure.kind == "budget":
        draft.escalate(budget.spent(state, failure.cause))
    elif failure.kind == "outage":
        next_step = f"{failure.next_step} The work so far is kept: rebut resume {state.run}".strip()
        draft.escalate(Stop(kind="outage", reason=failure.cause, next_step=next_step))
    elif state.stage in PREPARATION:
        draft.end("failed", Stop(kind="could-not-start", reason=failure.cause, next_step=failure.next_step))
    else:
        draft.fail(failure.cause, failure.next_step)


def _send_errands(draft: Draft, before: State | None) -> None:
    state = draft.state
    stopped = any(
        isinstance(event, events.RunEscalated | events.RunEnded | events.RunDelivered) for event in draft.events
    )
    moved = not before or stopped or (state.status, state.phase) != (before.status, before.phase)
    if moved and state.mode == "change":
        if state.source.forge:
            _request(draft, Ask(work.ReportStatus), errand=True)
        if state.status in ("delivered", "unchanged", "failed") and state.spec:
            _request(draft, Ask(work.LearnPriors), errand=True)
