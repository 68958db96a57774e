"""Doing a request once: under a lease, with its result stored before anyone hears of it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from rebut_schemas.results import Failed, Outcome, Result
from rebut_schemas.work import Request, TakeTurn
from rebut_shared.blobs import Bucket
from rebut_shared.bus.queue import beating
from rebut_shared.errors import RebutError

Handler = Callable[[Any], Awaitable[Outcome]]

CANCELLED = Failed(cause="The run was cancelled.")
LOST = Failed(kind="lost", cause="The process that took this turn stopped before it had finished.")


class Flags:
    """Which runs are cancelled. Raising a flag stops that run's work in every process that watches."""

    def __init__(self, bucket: KeyValue) -> None:
        self._bucket = bucket
        self._tasks: dict[asyncio.Future[Outcome], str] = {}

    async def cancel(self, run: str) -> None:
        await self._bucket.put(run, b"cancelled")

    async def is_cancelled(self, run: str) -> bool:
        try:
            await self._bucket.get(run)
        except KeyNotFoundError:
            return False
        return True

    async def watch(self) -> None:
        async for entry in await self._bucket.watchall():
            for task, run in self._tasks.items():
                if entry and entry.key == run:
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


class Leases:
    def __init__(self, bucket: KeyValue, heartbeat: float) -> None:
        self._bucket, self._heartbeat = bucket, heartbeat

    @asynccontextmanager
    async def hold(self, key: str, wait: bool) -> AsyncIterator[bool]:
        """Yields whether the lease was had. That of a dead holder runs out by itself."""
        while not (taken := await self._take(key)) and wait:  # noqa: ASYNC110 (expiry sends no notice)
            await asyncio.sleep(self._heartbeat / 5)
        if not taken:
            yield False
            return
        try:
            async with beating(lambda: self._bucket.put(key, b"held"), self._heartbeat):
                yield True
        finally:
            await self._bucket.delete(key)

    async def _take(self, key: str) -> bool:
        try:
            await self._bucket.create(key, b"held")
        except KeyWrongLastSequenceError:
            return False
        return True


async def result_of(request: Request, handler: Handler, results: Bucket, flags: Flags, paid: bool) -> Result:
    """The stored result if there is one. A paid attempt is never made twice: its allowance covers only one."""
    if stored := await results.read(request.id):
        return Result.model_validate_json(stored)

    async def attempt() -> Outcome:
        if paid and isinstance(request, TakeTurn):
            if await results.read(f"{request.id}.begun"):
                return LOST
            await results.write(f"{request.id}.begun", b"begun")
        try:
            return await handler(request)
        except RebutError as error:
            return error.as_outcome()

    start = time.monotonic()
    outcome = await (attempt() if request.outlives_cancel else flags.unless_cancelled(request.run, attempt))
    result = Result(id=request.id, run=request.run, outcome=outcome, seconds=round(time.monotonic() - start, 3))
    await results.write(request.id, result.model_dump_json().encode())
    return result
