"""Holds a turn to its allowance, and keeps a record of its spending that outlives its process."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from rebut_schemas.budget import Allowance, Budget, Measure, Usage
from rebut_schemas.results import Failed
from rebut_shared.errors import RebutError
from rebut_shared.wording import amount

SHORTEST_REPLY = 256
"""Tokens. A call with room for less would be paid for and then cut off."""
CACHE_DISCOUNT = 0.9
"""The share of the price that current providers take off, at least, for input that is read from their cache."""

Note = Callable[[str, Usage, Budget], Awaitable[None]]
"""Stores the model at work, what the turn has spent, and what to charge if its call in flight is lost."""
Pricing = Callable[[int, int], float | None]
"""The most that a call costs which reads and writes so many tokens, or None if that is unknown."""


class Spent(RebutError):
    """A turn's `limit` has run out. With `needed` it could have made its next call."""

    kind = "budget"

    def __init__(self, measure: Measure, limit: float, needed: float) -> None:
        cause = f"The turn's allowance of {amount(measure, limit)} ran out."
        super().__init__(cause, "Resume the run with a larger budget.")
        self.needed = Budget.model_validate({measure: needed})

    def as_outcome(self) -> Failed:
        return super().as_outcome().model_copy(update={"needed": self.needed})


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
        self._reading = 0
        self._cached: dict[str, int] = {}
        """For a model whose last call used its cache, the size of that call's prompt."""

    @property
    def left(self) -> Allowance:
        """What remains of the allowance, with whichever limit on tokens is the nearer."""
        seconds = self.allowance.seconds
        tokens = [left for left in (self._left("tokens"), self._left("unpriced_tokens")) if left is not None]
        return Allowance(
            steps=self.steps_left,
            tokens=int(min(tokens)) if tokens else None,
            dollars=self._left("dollars"),
            seconds=seconds and max(seconds - (time.monotonic() - self._started), 0),
        )

    def admit(self, reading: int, writing: int, price: Pricing = lambda *_: None) -> int:
        """Says how many of `writing` tokens a call that reads `reading` may write. Raises if it may not be made."""
        if self.steps_left <= 0:
            raise RebutError(
                f"The model made {self.allowance.steps} calls without giving a valid reply.",
                "Name a more capable model, or raise `steps` under [run.turn].",
            )
        self._reading = reading
        most = price(reading, writing) or 0
        writings = [self._afford("tokens", reading, 1, writing)]
        if not most or self.usage.unpriced_tokens:
            writings.append(self._afford("unpriced_tokens", reading, 1, writing))
        if (limit := self.allowance.dollars) is not None and self.usage.known_dollars + most > limit:
            to_read = price(reading, 0) or 0
            per_token = (most - to_read) / max(writing, 1)
            if 0 < (prefix := self._cached.get(self.model, 0)) <= reading:  # a shorter prompt is another one
                to_read *= 1 - CACHE_DISCOUNT * prefix / reading
            writings.append(self._afford("dollars", to_read, per_token, writing))
        return min(writings)

    async def begin(self, most: Usage) -> None:
        """Notes the most that the call about to be sent can cost. Raises if that cannot be stored."""
        unpriced = self._at_stake("unpriced_tokens", most.unpriced_tokens)
        dollars = most.dollars and self._at_stake("dollars", most.dollars)
        tokens = self._at_stake("tokens", most.tokens)
        await self._store(Budget(tokens=int(tokens), unpriced_tokens=int(unpriced), dollars=dollars))

    async def add(self, usage: Usage, *, step: bool = True) -> None:
        """Notes what a call cost, in place of its most. A try that brought no answer is not a `step`."""
        self.usage += usage if step or not usage.dollars else usage.as_lower_bound()
        if step and usage.calls:
            self.steps_left -= usage.calls
            self._cached[self.model] = self._reading if usage.cached_tokens else 0
        with suppress(RebutError):  # the call's most stays noted, and its answer is paid for
            await self._store(Budget())

    def _left(self, measure: Measure) -> float | None:
        limit = getattr(self.allowance, measure)
        return None if limit is None else max(limit - self.usage.of(measure), 0)

    def _afford(self, measure: Measure, to_read: float, per_token: float, writing: int) -> int:
        """How many of `writing` tokens one limit leaves room for. Raises if they are too few for a reply."""
        if (limit := getattr(self.allowance, measure)) is None:
            return writing
        committed, least = self.usage.of(measure) + to_read, min(SHORTEST_REPLY, writing)
        if (needed := committed + least * per_token) > limit:
            raise Spent(measure, limit, needed)
        return min(writing, int((limit - committed) / per_token)) if per_token > 0 else writing

    def _at_stake(self, measure: Measure, most: float) -> float:
        """A call's most, up to half of what is left: it may write far more than it will, and a kill ends its stream."""
        left = self._left(measure)
        return most if left is None else min(most, left / 2)

    async def _store(self, in_flight: Budget) -> None:
        if not self._note:
            return
        try:
            await self._note(self.model, self.usage, in_flight)
        except asyncio.CancelledError:  # between calls, so none is in flight
            with suppress(RebutError):
                await self._note(self.model, self.usage, Budget())
            raise
