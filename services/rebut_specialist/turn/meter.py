"""Holds a turn to its allowance."""

import time
from collections.abc import Callable

from rebut_schemas.budget import Allowance, Usage
from rebut_shared.errors import RebutError

SHORTEST_REPLY = 256
"""Tokens. A call with room for less would be paid for and then cut off."""


class Spent(RebutError):
    kind = "budget"

    def __init__(self, what: str) -> None:
        super().__init__(f"The turn's allowance of {what} ran out.", "Resume the run with a larger budget.")


class Meter:
    def __init__(self, allowance: Allowance) -> None:
        self.allowance = allowance
        self.usage = Usage()
        self._started = time.monotonic()
        self.known_dollars = 0.0
        """What the priced calls cost. It still binds after a model without a price has made the total unknown."""

    def add(self, usage: Usage) -> None:
        self.usage += usage
        self.known_dollars += usage.dollars or 0

    @property
    def steps_left(self) -> int:
        return self.allowance.steps - self.usage.calls

    @property
    def left(self) -> Allowance:
        """Of a meter that has just admitted a call."""
        tokens, dollars, seconds = self.allowance.tokens, self.allowance.dollars, self.allowance.seconds
        return Allowance(
            steps=self.steps_left,
            tokens=tokens and tokens - self.usage.tokens,
            dollars=dollars and max(dollars - self.known_dollars, 0),
            seconds=seconds and max(seconds - (time.monotonic() - self._started), 0),
        )

    def admit(self, reading: int, writing: int, price: Callable[[int, int], float | None] = lambda *_: None) -> int:
        """Says how many of `writing` tokens a call that reads `reading` may write. Raises if it may not be made."""
        if self.steps_left <= 0:
            raise RebutError(
                f"The model made {self.allowance.steps} calls without giving a valid reply.",
                "Name a more capable model, or raise `steps` under [run.turn].",
            )
        least = min(SHORTEST_REPLY, writing)
        if (tokens := self.allowance.tokens) is not None:
            writing = min(writing, tokens - self.usage.tokens - reading)
            if writing < least:
                raise Spent(f"{tokens:,} tokens")
        if (dollars := self.allowance.dollars) is not None and self.known_dollars > dollars:
            raise Spent(f"${dollars:.2f}")
        if dollars is not None and (whole := price(reading, writing)):
            left, to_read = dollars - self.known_dollars, price(reading, 0) or 0
            if whole > left:
                writing = int(writing * (left - to_read) / (whole - to_read)) if left > to_read else 0
            if writing < least:
                raise Spent(f"${dollars:.2f}")
        return writing
