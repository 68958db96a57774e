"""What a run may spend, and what it has spent."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rebut_schemas.base import Model, Phase, Side

Measure = Literal["tokens", "unpriced_tokens", "dollars", "seconds"]


class Budget(Model):
    """Limits. One that is left out does not apply."""

    tokens: int | None = Field(None, ge=0, le=10**12)
    """Read and written, priced or not."""
    dollars: float | None = Field(None, ge=0, le=10**9)
    """The cost of the calls whose price is known."""
    seconds: float | None = Field(None, ge=0, le=10**9)
    """Time at work."""
    unpriced_tokens: int | None = Field(None, ge=0, le=10**12)
    """Tokens of calls that have no price, which dollars cannot limit. Where `tokens` is set, that applies instead."""

    def limit(self, measure: Measure) -> float | None:
        """The operator's limit on a measure. One on all tokens takes the place of that on unpriced ones."""
        return None if measure == "unpriced_tokens" and self.tokens is not None else getattr(self, measure)


class Allowance(Budget):
    """What one turn may spend. It is reserved from the run's budget until the turn ends."""

    steps: int = Field(40, ge=1)
    """Model calls that are answered."""


class Usage(Model):
    calls: int = 0
    input_tokens: int = 0
    """Cached ones included."""
    cached_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = 0
    """None when a price is unknown."""
    estimated: bool = False
    """Whether a provider reported no usage, so that tokens were counted from the text's size."""
    dollars_at_least: float | None = None
    """The known part of a cost that is only partly known: a call had no price, or was cut off."""
    priced_tokens: int | None = None
    """Where `dollars` is None, the tokens of those calls that did have a price."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def unpriced_tokens(self) -> int:
        return 0 if self.dollars else self.tokens - (self.priced_tokens or 0)

    @property
    def known_dollars(self) -> float:
        return self.dollars or self.dollars_at_least or 0

    @property
    def is_exact(self) -> bool:
        """Whether `dollars` is the whole cost."""
        return self.dollars is not None and self.dollars_at_least is None

    def of(self, measure: Measure) -> float:
        """What counts against a limit on `measure`. Time is not kept here."""
        return {"tokens": self.tokens, "unpriced_tokens": self.unpriced_tokens, "dollars": self.known_dollars}.get(
            measure, 0
        )

    def as_lower_bound(self) -> "Usage":
        """The same usage, marked as having cost more than was seen."""
        return self if self.dollars is None else self.model_copy(update={"dollars_at_least": self.dollars})

    def __add__(self, other: "Usage") -> "Usage":
        known = self.known_dollars + other.known_dollars
        total = Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            dollars=None if self.dollars is None or other.dollars is None else known,
            estimated=self.estimated or other.estimated,
        )
        if total.dollars is None and known:
            total.dollars_at_least = known
            total.priced_tokens = total.tokens - self.unpriced_tokens - other.unpriced_tokens
        return total if self.is_exact and other.is_exact else total.as_lower_bound()


class Charge(Model):
    """What one turn cost."""

    role: str
    phase: Phase
    side: Side
    model: str
    """The model's SPEC. One that starts with `replay:` gave recorded replies."""
    usage: Usage
    forfeit: Budget | None = None
    """What the budget is charged, beside `usage`, for a call that was lost with its process and whose cost is unknown.

    For an attempt that kept no record of its calls, it is the whole allowance.
    """

    @model_validator(mode="after")
    def mark_unseen_cost(self) -> Self:
        if self.forfeit and self.forfeit.dollars != 0:
            self.usage = self.usage.as_lower_bound()
        return self
