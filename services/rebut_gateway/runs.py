"""Runs as the gateway sees them. It has no store, so it asks the orchestrator for everything."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from fastapi import HTTPException

from rebut_schemas.base import Blob
from rebut_schemas.commands import Command, StartRun
from rebut_schemas.events import CloudEvent, CommandRefused
from rebut_schemas.queries import (
    EventPage,
    GetRun,
    ListEvents,
    ListRuns,
    RunFilter,
    RunFound,
    RunPage,
    SpendReport,
    SumSpend,
)
from rebut_schemas.run import Run
from rebut_shared.bus import Bus
from rebut_shared.errors import Outage, RebutError
from rebut_shared.steering import refusal

WAIT_SECONDS = 10
POLL_SECONDS = 1


def readable_blobs(run: Run) -> list[Blob]:
    """The blobs that may be served. Snapshots, and documents read with another service's token, may not."""
    proofs = [result for entry in run.objections for result in (entry.result, entry.replay) if result]
    blobs = [run.diff, run.issue.whole, *(result.output for result in proofs)]
    blobs += [entry.log for entry in run.role_logs]
    if run.evidence:
        blobs += [suite.output for suite in run.evidence.runs] + [check.output for check in run.evidence.checks]
    if run.pull_request:
        blobs += [run.pull_request.text, run.pull_request.evidence]
    return [blob for blob in blobs if blob]


def _taken(name: str) -> HTTPException:
    return HTTPException(409, f"There is already a run {name}. Read it, or choose another name.")


class Runs:
    def __init__(self, bus: Bus) -> None:
        self.bus = bus
        self.closing = False
        """Ends the event streams, which would otherwise hold up a shutdown."""

    async def find(self, name: str) -> Run | None:
        return (await self.bus.ask("orchestrator", GetRun(run=name), RunFound)).run

    async def get(self, name: str) -> Run:
        if run := await self.find(name):
            return run
        raise HTTPException(404, f"There is no run {name}.")

    async def page(self, wanted: RunFilter, offset: int, limit: int) -> RunPage:
        return await self.bus.ask("orchestrator", ListRuns(**dict(wanted), offset=offset, limit=limit), RunPage)

    async def spend(self, wanted: RunFilter) -> SpendReport:
        return await self.bus.ask("orchestrator", SumSpend(**dict(wanted)), SpendReport)

    async def read(self, blob: Blob) -> bytes:
        try:
            return await self.bus.blobs.get(blob)
        except Outage:
            raise
        except RebutError as error:
            raise HTTPException(410, error.cause) from error

    async def start(self, command: StartRun) -> Run:
        if await self.find(command.run):
            raise _taken(command.run)
        return await self.tell(command, after=0)

    async def steer(self, run: Run, command: Command) -> Run:
        """Sends a command, unless it is plain already that the orchestrator would refuse it."""
        if reason := refusal(run, command):
            raise HTTPException(409, reason)
        return await self.tell(command, run.sequence)

    async def tell(self, command: Command, after: int) -> Run:
        """Returns the run once this very command has taken effect. Another may have got there first."""
        await self.bus.tell("gateway", command)
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS), aclosing(self.follow(command.run, after)) as pages:
                async for events in pages:
                    effect = next((event.data for event in events if event.causationid == command.id), None)
                    if isinstance(effect, CommandRefused):
                        raise HTTPException(409, effect.refusal.reason)
                    if effect:
                        return await self.get(command.run)
                    if events and isinstance(command, StartRun):
                        raise _taken(command.run)
        raise Outage(f"The command for run {command.run} is queued, but has had no effect yet.", "Read the run.")

    async def follow(self, name: str, after: int) -> AsyncGenerator[list[CloudEvent], None]:
        """Pages of events, with an empty one whenever there are no more for now.

        The store is the truth. Live events only cut a wait short, since the run may be on another bus.
        """
        news = asyncio.Event()

        async def listen() -> None:
            async for _ in self.bus.events(name):
                news.set()

        listener = asyncio.create_task(listen())
        try:
            while not self.closing:
                news.clear()
                events = (await self.bus.ask("orchestrator", ListEvents(run=name, after=after), EventPage)).events
                yield events
                if events:
                    after = events[-1].sequence
                else:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(POLL_SECONDS):
                            await news.wait()
        finally:
            listener.cancel()
