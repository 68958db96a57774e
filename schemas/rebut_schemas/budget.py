"""What a run may spend, and what it has spent."""

from pydantic import Field

from rebut_schemas.base import Model, Phase, Side


class Budget(Model):
    """Limits. One that is left out does not apply."""

    tokens: int | None = Field(None, ge=0, le=10**12)
    dollars: float | None = Field(None, ge=0, le=10**9)
    seconds: float | None = Field(None, ge=0, le=10**9)


class Allowance(Budget):
    """What one turn may spend. It is reserved from the run's budget until the turn ends."""

    steps: int = Field(40, ge=1)
    """Model calls."""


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

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            dollars=None if self.dollars is None or other.dollars is None else self.dollars + other.dollars,
            estimated=self.estimated or other.estimated,
        )


class Charge(Model):
    """What one turn cost."""

    role: str
    phase: Phase
    side: Side
    model: str
    """The model's SPEC. One that starts with `replay:` gave recorded replies."""
    usage: Usage
    forfeit: Budget | None = None
    """The allowance of an attempt that was lost with its process. What it really spent is unknown."""
