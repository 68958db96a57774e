"""Budgets. A turn's allowance is carved from what is left, so roles that work at once cannot overspend together."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

from rebut_orchestrator.debate.state import State
from rebut_schemas.base import Phase
from rebut_schemas.budget import Allowance, Budget, Measure
from rebut_schemas.run import Stop
from rebut_shared.wording import amount, budget_flags

MEASURES: tuple[Measure, ...] = get_args(Measure)

KEPT_FOR_LATER: dict[Phase, float] = {"spec": 0.7, "build": 0.15, "delivery": 0}
"""The share of the run's budget that a phase may not touch. What a phase leaves unspent passes on."""

LEAST: dict[Measure, float] = {"tokens": 1000, "unpriced_tokens": 1000, "dollars": 0.001, "seconds": 1}
"""A turn with less than this could not make one call."""

WORTH_ADDING: dict[Measure, float] = {"tokens": 100_000, "dollars": 1, "seconds": 600}
"""The least that a stop advises, so that the run gets further than its next call."""

HEADROOM = 1.5
"""A turn that ran out starts over, so it is worth taking again only with this many times what it needed."""


@dataclass(frozen=True)
class Limit:
    scope: Literal["run", "phase", "turn"]
    measure: Measure
    size: float
    """What resuming has added is included."""
    spent: float = 0
    kept: float = 0
    """The part that is for later phases."""

    def share(self, roles: int) -> float:
        """What each of `roles` turns that start together may spend."""
        is_divided = self.scope != "turn" and self.measure != "seconds"
        return (self.size - self.kept - self.spent) / (roles if is_divided else 1)


def allowance(state: State, roles: int) -> Allowance | Stop:
    """The allowance for each of `roles` turns that start now, while no other is under way."""
    limits = list(_tightest(state, roles))
    if any(limit.share(roles) < LEAST[limit.measure] for limit in limits):
        return _stop(state, roles, {})
    granted: dict[str, float] = {"steps": state.options.turn.steps}
    for limit in limits:
        share = limit.share(roles)
        granted[limit.measure] = math.floor(share) if "tokens" in limit.measure else math.floor(share * 1e6) / 1e6
    return Allowance.model_validate(granted)


def can_retry(state: State) -> bool:
    """Whether the turns that failed only outgrew their shares, and the roles beside them have left enough."""
    if not all(failure.needed for failure in state.failures):
        return False
    needs, roles = _needs(state), len(state.failures)
    return all(limit.share(roles) >= HEADROOM * needs.get(limit.measure, 0) for limit in _tightest(state, roles))


def spent(state: State, reason: str) -> Stop:
    """The stop for turns that ran out. `reason` is for those that do not say of what."""
    if needs := _needs(state):
        return _stop(state, len(state.failures), needs)
    return Stop(kind="budget", reason=reason, next_step=_advice(state, "--tokens N, --dollars N or --minutes N"))


def unmet(stop: Stop | None, more: Budget) -> Stop | None:
    """The same stop again, if resuming with `more` adds nothing of what ran out."""
    if not stop or not stop.more:
        return None
    wanted = [measure for measure in MEASURES if getattr(stop.more, measure)]
    if any(getattr(more, measure) for measure in wanted):
        return None
    names = " or ".join("minutes" if measure == "seconds" else measure for measure in wanted)
    notice = f"Resuming added no {names}, so the run still waits. "
    return stop.model_copy(update={"reason": notice + stop.reason.removeprefix(notice)})


def _needs(state: State) -> dict[Measure, float]:
    """For each measure of which a failed turn ran out, the most that one needed."""
    needed = [failure.needed for failure in state.failures if failure.needed]
    most = {measure: max((getattr(need, measure) or 0 for need in needed), default=0) for measure in MEASURES}
    return {measure: need for measure, need in most.items() if need}


def _stop(state: State, roles: int, needs: dict[Measure, float]) -> Stop:
    """Names every limit that stands in the way, and a sum that lifts it."""
    reasons: list[str] = []
    more: dict[Measure, float] = {}
    repeated = [failure.usage for failure in state.failures]
    for limit in _tightest(state, roles):
        used = max((usage.of(limit.measure) for usage in repeated), default=0)
        need = max(needs.get(limit.measure, 0), used, LEAST[limit.measure])
        if limit.measure in needs or limit.share(roles) < need:
            turn_spent, needed = (need, need) if limit.measure == "seconds" else (used, roles * need)
            reasons.append(_explain(limit, state.phase, turn_spent, needed))
            flag = "tokens" if limit.measure == "unpriced_tokens" else limit.measure
            lacking = roles * (HEADROOM * need - min(limit.share(roles), 0))
            more[flag] = max(_round_up(flag, max(lacking, limit.size - limit.kept)), more.get(flag, WORTH_ADDING[flag]))
    budget = Budget.model_validate(more)
    sums = " and ".join(amount(measure, figure) for measure, figure in more.items())
    reason = " ".join([*reasons, f"Add {sums} to go on."])
    flags = " ".join(f"--{name} {figure}" for name, figure in budget_flags(budget).items())
    return Stop(kind="budget", reason=reason, next_step=_advice(state, flags), more=budget)


def _explain(limit: Limit, phase: Phase, turn_spent: float, needed: float) -> str:
    show = partial(amount, limit.measure)
    if limit.scope == "turn":
        return f"A turn is limited to {show(limit.size)}, and one had spent {show(turn_spent)} without finishing."
    name = "run" if limit.scope == "run" else f"{phase} phase"
    share = f", of which {show(limit.size - limit.kept)} may be used by the end of the {phase} phase"
    return (
        f"The {name} is limited to {show(limit.size)}{share if limit.kept else ''}. "
        f"It has spent {show(limit.spent)}, and its next step needs at least {show(needed)}."
    )


def _advice(state: State, flags: str) -> str:
    return f"The work so far is kept. Add more with: rebut resume {state.run} {flags}"


def _round_up(measure: Measure, figure: float) -> int:
    """To whole minutes, or to a whole number with two digits that matter."""
    unit: int = 60 if measure == "seconds" else 10 ** max(len(str(int(figure))) - 2, 0)
    return math.ceil(round(figure / unit, 6)) * unit


def _tightest(state: State, roles: int) -> Iterator[Limit]:
    """For each measure that is limited at all, the limit that leaves a turn the least."""
    for measure in MEASURES:
        if limits := list(_limits(state, measure)):
            yield min(limits, key=lambda limit: limit.share(roles))


def _limits(state: State, measure: Measure) -> Iterator[Limit]:
    options, phase, phases = state.options, state.phase, list(KEPT_FOR_LATER)
    added = _added(state, measure, phases)
    if (size := options.budget.limit(measure)) is not None:
        yield Limit("run", measure, size + added, _used(state, measure, phases), size * KEPT_FOR_LATER[phase])
    if (size := options.phase_budgets.get(phase, Budget()).limit(measure)) is not None:
        yield Limit("phase", measure, size + _added(state, measure, [phase]), _used(state, measure, [phase]))
    if (size := options.turn.limit(measure)) is not None:
        yield Limit("turn", measure, size + added)


def _added(state: State, measure: Measure, phases: Iterable[Phase]) -> float:
    """What resuming has added in these phases. Tokens raise both limits on tokens."""
    names = {measure, measure.removeprefix("unpriced_")}
    return sum(getattr(more, name) or 0 for phase in phases for more in state.extra.get(phase, []) for name in names)


def _used(state: State, measure: Measure, phases: list[Phase]) -> float:
    if measure == "seconds":
        return sum(state.seconds.get(phase, 0) for phase in phases)
    return sum(
        charge.usage.of(measure) + (getattr(charge.forfeit, measure, None) or 0)
        for charge in state.charges
        if charge.phase in phases
    )
