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


class Summary(Model):
    configuration: str
    tasks: int
    models: list[str]
    solved: Estimate
    wrong: Estimate
    escalated: Estimate
    failed: Estimate
    tampered: Estimate
    tokens: Estimate
    dollars: Estimate | None
    """None when a price is unknown."""
    seconds: Estimate


def summarise(configuration: str, scores: Sequence[Score]) -> Summary:
    grades = Counter(score.grade for score in scores)
    dollars = [score.usage.dollars for score in scores if score.usage.dollars is not None]
    return Summary(
        configuration=configuration,
        tasks=len(scores),
        models=sorted({model for score in scores for model in score.models}),
        **{grade: proportion(grades[grade], len(scores)) for grade in get_args(Grade)},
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
