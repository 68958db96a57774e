"""Holds a turn to its allowance, and keeps a record of its spending that outlives its process."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from rebut_schemas.budget import Allowance, Budget, Usage
from rebut_shared.errors import RebutError

SHORTEST_REPLY = 256
"""Tokens. A call with room for less would be paid for and then cut off."""

Note = Callable[[str, Usage, Budget], Awaitable[None]]
"""Stores the model at work, what the turn has spent, and the most that its call in flight can cost."""


class Spent(RebutError):
    kind = "budget"

    def __init__(self, what: str) -> None:
        super().__init__(f"The turn's allowance of {what} ran out.", "Resume the run with a larger budget.")


class Meter:
    """For each call: `admit`, then `begin` and `add` around every try at sending it."""

    def __init__(self, allowance: Allowance, note: Note | None = None) -> None:
        self.allowance = allowance
        self.usage = Usage()
        self.steps_left = allowance.steps
        self.model = ""
        """The SPEC that is at work, to which an interrupted turn is charged."""
        self._note = note
        self._started = time.monotonic()
        self.known_dollars = 0.0
        """What the priced calls cost. It still binds after a model without a price has made the total unknown."""

    async def begin(self, most: Usage) -> None:
        """Notes the most that the call about to be sent can cost. Raises if that cannot be stored."""
        if self._note:
            await self._note(self.model, self.usage, Budget(tokens=most.tokens, dollars=most.dollars))

    async def add(self, usage: Usage, *, step: bool = True) -> None:
        """Notes what a call cost, in place of its most. A try that brought no answer is not a `step`."""
        self.usage += usage
        self.known_dollars += usage.dollars or 0
        if step:
            self.steps_left -= usage.calls
        if self._note:
            with suppress(RebutError):  # the call's most stays noted, and its answer is paid for
                await asyncio.shield(self._note(self.model, self.usage, Budget()))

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
