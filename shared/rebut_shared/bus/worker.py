"""Doing a request once: under a lease, with its result stored before anyone hears of it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import structlog
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue
from pydantic_core import to_json

from rebut_schemas.budget import Budget, Usage
from rebut_schemas.results import Failed, Outcome, Result
from rebut_schemas.work import Request
from rebut_shared.blobs import Bucket
from rebut_shared.bus.queue import OUTAGE_SECONDS, beating
from rebut_shared.bus.retry import cancellable, retry_outages
from rebut_shared.bus.topology import Timing
from rebut_shared.disk import Reserve
from rebut_shared.errors import RebutError
from rebut_shared.masking import mask_record
from rebut_shared.releases import parse
from rebut_shared.telemetry.observer import Observer

log = structlog.get_logger()

Handler = Callable[[Any], Awaitable[Outcome]]

FLAG = b"cancelled"
"""Nothing else counts, as any service can have one of NATS's own replies sent to the bucket."""
CANCELLED = Failed(cause="The run was cancelled.")
LOST = Failed(kind="lost", cause="The process that took this turn stopped before it had finished.")


async def _value(bucket: KeyValue, key: str) -> bytes | None:
    try:
        return (await bucket.get(key)).value
    except KeyNotFoundError:
        return None


class Flags:
    """Which runs are cancelled. Raising a flag stops that run's work in every process that watches."""

    def __init__(self, bucket: KeyValue, timing: Timing) -> None:
        self._bucket, self._timing = bucket, timing
        self._tasks: dict[asyncio.Task[Outcome], str] = {}

    async def cancel(self, run: str) -> None:
        await retry_outages(lambda: self._bucket.put(run, FLAG), self._timing.patience)

    async def is_cancelled(self, run: str) -> bool:
        return await retry_outages(lambda: _value(self._bucket, run), self._timing.patience) == FLAG

    async def overhear(self, message: Msg) -> None:
        """Takes the writes to the bucket as they happen, which needs no right to create a consumer."""
        if message.data == FLAG:
            self._stop(message.subject.rpartition(".")[2])

    async def check(self) -> None:
        """Finds flags that were raised while the connection was down."""
        for run in set(self._tasks.values()):
            if await self.is_cancelled(run):
                self._stop(run)

    def _stop(self, cancelled: str) -> None:
        for task, run in self._tasks.items():
            if run == cancelled and not task.cancelling():
                task.cancel()

    async def unless_cancelled(self, run: str, work: Callable[[], Awaitable[Outcome]]) -> Outcome:
        async def guarded() -> Outcome:
            return CANCELLED if await self.is_cancelled(run) else await work()

        task = asyncio.create_task(guarded())
        self._tasks[task] = run
        try:
            return await task
        except asyncio.CancelledError:
            if (this := asyncio.current_task()) and this.cancelling():
                raise
            return CANCELLED
        finally:
            del self._tasks[task]


@dataclass
class Lease:
    is_lost: bool = False
    """It ran out while its holder was paused or cut off, and another has taken it."""


class Leases:
    def __init__(self, bucket: KeyValue, timing: Timing) -> None:
        self._bucket, self._timing = bucket, timing

    @asynccontextmanager
    async def hold(self, key: str, wait: bool) -> AsyncIterator[Lease | None]:
        """Takes and renews a lease, or yields None if it is not free. That of a dead holder runs out by itself."""
        holder, lease = uuid4().hex.encode(), Lease()

        async def renew() -> None:
            lease.is_lost |= await cancellable(lambda: _value(self._bucket, key)) not in (holder, None)
            if not lease.is_lost:
                await self._bucket.put(key, holder)

        while not await retry_outages(lambda: self._take(key, holder), self._timing.patience):
            if not wait:
                yield None
                return
            await asyncio.sleep(self._timing.heartbeat / 5)  # expiry sends no notice
        try:
            async with beating(renew, self._timing.heartbeat):
                yield lease
        finally:
            if not lease.is_lost:
                with suppress(NatsError):
                    await self._bucket.delete(key)

    async def _take(self, key: str, holder: bytes) -> bool:
        try:
            await self._bucket.create(key, holder)
        except KeyWrongLastSequenceError:
            return await _value(self._bucket, key) == holder  # an earlier try may have timed out, yet worked
        return True


class GivenUp(RebutError):
    kind = "lost"


class Spending:
    """What a turn has spent so far, stored as the outcome to report if its process dies."""

    def __init__(self, results: Bucket, request: Request, reserve: Reserve) -> None:
        self._results, self._id, self._reserve = results, request.id, reserve

    async def read(self) -> Failed | None:
        """Returns what was noted last, or None if the turn has not begun."""
        stored = await self._results.read(f"{self._id}.begun")
        if stored == b"begun":  # all that format version 1 noted
            return LOST
        return Failed.model_validate_json(stored) if stored else None

    async def write(self, model: str, usage: Usage, in_flight: Budget) -> None:
        """Before a call, waits out an outage, and raises if the turn has been given up for lost meanwhile."""
        self._reserve.give_up_if_needed()  # an answer may have come, whose files are about to be written
        lost = LOST.model_copy(update={"model": model, "usage": usage, "in_flight": in_flight})
        store = partial(self._results.rewrite, f"{self._id}.begun", lost.model_dump_json().encode())
        if in_flight.tokens is None:
            await store()
            return
        await retry_outages(store, OUTAGE_SECONDS)
        if await retry_outages(partial(self._results.read, f"{self._id}.lost"), OUTAGE_SECONDS):
            raise GivenUp("This worker was cut off, and its turn was given up for lost.")

    async def begin(self) -> Failed | None:
        """Claims the turn. If another worker has, it gives the turn up, and returns what that one noted last.

        That worker may live. It notes each call and then looks for the mark made here, so no call goes unseen.
        """
        claim = to_json(LOST.model_copy(update={"in_flight": Budget()}).model_dump() | {"claim": uuid4()})
        if not await self.read() and await self._results.write_once(f"{self._id}.begun", claim) == claim:
            return None
        await self._results.write(f"{self._id}.lost", b"lost")
        return await self.read()

    async def added_to(self, failure: Failed) -> Failed:
        """A failure that knows nothing of the turn's calls, with what they cost."""
        noted = await self.read() or Failed(cause="", in_flight=Budget())
        return failure.model_copy(update={"model": noted.model, "usage": noted.usage, "in_flight": noted.in_flight})


def _stored_result(stored: bytes) -> Result:
    result: Result = parse(Result, stored, "A stored result")
    return result


async def result_of(
    request: Request, handler: Handler, results: Bucket, flags: Flags, spending: Spending | None, observer: Observer
) -> Result:
    """Returns the stored result if there is one, or else does the work and stores its result.

    An attempt that has `spending` is paid for, and never made twice: its allowance covers only one.
    """
    if stored := await results.read(request.id):
        return _stored_result(stored)

    async def attempt() -> Outcome:
        if spending and (lost := await spending.begin()):
            return lost
        try:
            return await handler(request)
        except RebutError as error:
            return error.as_outcome()
        except Exception as error:
            if not spending:
                raise
            log.exception("a paid attempt failed")  # on a second try it would pass for lost, and be paid for again
            return Failed(cause=f"Rebut itself failed: {error!r:.300}.", next_step="The log has the traceback.")

    start = time.monotonic()
    outcome = await (attempt() if request.outlives_cancel else flags.unless_cancelled(request.run, attempt))
    if spending and isinstance(outcome, Failed) and not outcome.model:
        outcome = await spending.added_to(outcome)
    outcome = mask_record(outcome)
    result = Result(id=request.id, run=request.run, outcome=outcome, seconds=round(time.monotonic() - start, 3))
    own = result.model_dump_json().encode()
    # Only this process has the result, so it holds on to it until there is room.
    stored = await retry_outages(partial(results.write_once, request.id, own), OUTAGE_SECONDS)
    if stored != own:  # it was cut off, and another took over
        return _stored_result(stored)
    observer.finished(request, result)
    return result
