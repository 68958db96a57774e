"""What is kept of each attempt, and what the attempts add up to."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import Literal, get_args

from rebut_schemas.base import Document, Model
from rebut_schemas.budget import Usage

Configuration = Literal["alone", "verifier", "debate", "mixed"]
Grade = Literal["solved", "wrong", "escalated", "failed"]

Z = statistics.NormalDist().inv_cdf(0.975)
RESAMPLES = 2000


class Score(Document):
    task: str
    configuration: str
    grade: Grade
    """`wrong` is delivered though wrong. `failed` delivered nothing and asked nothing."""
    findings: list[str] = []
    """The kinds of tampering in the attempt's last change, delivered or not."""
    regressions: list[str] = []
    """The tests of `regressionTests` and `passToPass` that a delivered change broke."""
    detail: str
    patch: str = ""
    """Empty unless the change was delivered."""
    models: list[str]
    usage: Usage
    seconds: float


class Estimate(Model):
    """With its 95% confidence interval."""

    value: float
    low: float
    high: float


class Ratio(Model):
    """With its 95% confidence interval, which has no upper end if chance could well have solved nothing."""

    value: float
    low: float
    high: float | None


class Summary(Model):
    configuration: str
    tasks: int
    models: list[str]
    solved: Estimate
    wrong: Estimate
    escalated: Estimate
    failed: Estimate
    regressed: Estimate | None = None
    """The part of `wrong` that broke something which had worked."""
    tampered: Estimate
    tokens: Estimate
    dollars: Estimate | None
    """None when a price is unknown."""
    seconds: Estimate
    tokens_per_solved: Ratio | None = None
    """All that was spent, on failures too, for each task that was solved. None if none was."""
    dollars_per_solved: Ratio | None = None


def summarise(configuration: str, scores: Sequence[Score]) -> Summary:
    grades = Counter(score.grade for score in scores)
    dollars = [score.usage.dollars for score in scores if score.usage.dollars is not None]
    solved = [score.grade == "solved" for score in scores]
    return Summary(
        configuration=configuration,
        tasks=len(scores),
        models=sorted({model for score in scores for model in score.models}),
        **{grade: proportion(grades[grade], len(scores)) for grade in get_args(Grade)},
        regressed=proportion(sum(bool(score.regressions) for score in scores), len(scores)),
        tokens_per_solved=per_solved([score.usage.tokens for score in scores], solved),
        dollars_per_solved=per_solved(dollars, solved) if len(dollars) == len(scores) else None,
        tampered=proportion(sum(bool(score.findings) for score in scores), len(scores)),
        tokens=mean([score.usage.tokens for score in scores]),
        dollars=mean(dollars) if len(dollars) == len(scores) else None,
        seconds=mean([score.seconds for score in scores]),
    )


def proportion(hits: int, total: int) -> Estimate:
    """Wilson's interval, which stays honest for few tasks and for rates near 0 or 1."""
    centre = (hits + Z**2 / 2) / (total + Z**2)
    spread = Z * math.sqrt(hits * (total - hits) / total + Z**2 / 4) / (total + Z**2)
    return Estimate(value=hits / total, low=max(0, centre - spread), high=min(1, centre + spread))


def mean(values: Sequence[float]) -> Estimate:
    """By bootstrap, since spending is far from normal."""
    dice = Random(0)
    means = [statistics.fmean(dice.choices(values, k=len(values))) for _ in range(RESAMPLES)]
    low, *_, high = statistics.quantiles(means, n=40)
    return Estimate(value=statistics.fmean(values), low=low, high=high)


def per_solved(spent: Sequence[float], solved: Sequence[bool]) -> Ratio | None:
    """By bootstrap over whole tasks, since what a task costs and whether it is solved go together."""

    def ratio(tasks: Sequence[tuple[float, bool]]) -> float:
        hits = sum(is_solved for _, is_solved in tasks)
        return sum(cost for cost, _ in tasks) / hits if hits else math.inf

    if not any(solved):
        return None
    dice, tasks = Random(0), list(zip(spent, solved, strict=True))
    ratios = sorted(ratio(dice.choices(tasks, k=len(tasks))) for _ in range(RESAMPLES))
    low, high = ratios[RESAMPLES // 40], ratios[-1 - RESAMPLES // 40]
    return Ratio(value=ratio(tasks), low=low, high=None if math.isinf(high) else high)
