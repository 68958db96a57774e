"""Budgets. A turn's allowance is carved from what is left, so roles that work at once cannot overspend together."""

import math
from collections.abc import Iterable
from typing import Literal, get_args

from rebut_orchestrator.debate.state import State
from rebut_schemas.base import Phase
from rebut_schemas.budget import Allowance, Budget
from rebut_schemas.run import Stop

Measure = Literal["tokens", "dollars", "seconds"]

KEPT_FOR_LATER: dict[Phase, float] = {"spec": 0.7, "build": 0.15, "delivery": 0}
"""The share of the run's budget that a phase may not touch. What a phase leaves unspent passes on."""

LEAST: dict[Measure, float] = {"tokens": 1000, "dollars": 0.001, "seconds": 1}
"""A turn with less than this could not make one call."""


def allowance(state: State, roles: int) -> Allowance | Stop:
    """For each of `roles` turns that start now, while no other is under way."""
    granted: dict[str, float] = {}
    for measure in get_args(Measure):
        share = _left(state, measure) / (1 if measure == "seconds" else roles)
        if share < LEAST[measure]:
            return spent(state, f"The {state.phase} phase has spent its budget of {measure}.")
        most = min(share, _limit(state.options.turn, measure) + _added(state, measure, state.extra))
        if math.isfinite(most):
            granted[measure] = math.floor(most) if measure == "tokens" else math.floor(most * 1e6) / 1e6
    return Allowance.model_validate(granted | {"steps": state.options.turn.steps})


def spent(state: State, reason: str) -> Stop:
    next_step = (
        f"The work so far is kept. Add more with: rebut resume {state.run} --tokens N, --dollars N or --minutes N"
    )
    return Stop(kind="budget", reason=reason, next_step=next_step)


def _left(state: State, measure: Measure) -> float:
    phase = state.phase
    of_run = _limit(state.options.budget, measure) * (1 - KEPT_FOR_LATER[phase])
    of_phase = _limit(state.options.phase_budgets.get(phase, Budget()), measure)
    return min(
        of_run + _added(state, measure, KEPT_FOR_LATER) - _used(state, measure, KEPT_FOR_LATER),
        of_phase + _added(state, measure, [phase]) - _used(state, measure, [phase]),
    )


def _limit(budget: Budget, measure: Measure) -> float:
    limit: float | None = getattr(budget, measure)
    return math.inf if limit is None else limit


def _added(state: State, measure: Measure, phases: Iterable[Phase]) -> float:
    return sum(getattr(more, measure) or 0 for phase in phases for more in state.extra.get(phase, []))


def _used(state: State, measure: Measure, phases: Iterable[Phase]) -> float:
    """A lost attempt counts with its whole allowance. Where a price is unknown, the token limit stops the run."""
    if measure == "seconds":
        return sum(state.seconds.get(phase, 0) for phase in phases)
    return sum(
        getattr(charge.forfeit or charge.usage, measure) or 0 for charge in state.charges if charge.phase in phases
    )
