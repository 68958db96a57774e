"""The machine's I/O: load, decide, store one step, publish. A crash at any point is safe."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from weakref import WeakValueDictionary

import structlog
from pydantic import BaseModel

from rebut_orchestrator import requests
from rebut_orchestrator.debate.machine import Arrival, decide, has_rules_for
from rebut_orchestrator.debate.state import State
from rebut_orchestrator.log import History, RunLog
from rebut_orchestrator.settings import OrchestratorSettings
from rebut_schemas import subjects
from rebut_schemas.commands import Input
from rebut_schemas.events import CloudEvent, Step, WorkRequested
from rebut_schemas.queries import GetRun, ListEvents, ListRuns, RunFound, SumSpend
from rebut_schemas.run import Work
from rebut_shared.bus import Bus
from rebut_shared.releases import LaterRelease

log = structlog.get_logger()

ERRAND_PATIENCE = timedelta(hours=1)
"""An errand that is still out after this long stays in its queue, but is no longer sent again."""


class Dispatcher:
    def __init__(self, bus: Bus, runs: RunLog, settings: OrchestratorSettings, owns: Callable[[str], bool]) -> None:
        self._bus, self._runs, self._settings, self._owns = bus, runs, settings, owns
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._swept: dict[str, datetime] | None = None

    async def receive(self, sender: str, message: Input) -> None:
        # The store settles races between replicas. The lock only spares this one from racing itself.
        async with self._locks.setdefault(message.run, asyncio.Lock()):
            while message.id not in (history := await self._load(message.run)).inputs:
                now = datetime.now(UTC)
                events = decide(history.state, Arrival(message, sender, now, self._settings.run))
                if not events:
                    log.info("ignored an input that does not fit", run=message.run, input=message.id, sender=sender)
                    return
                step = Step(run=message.run, sequence=history.steps + 1, input=message.id, time=now, events=events)
                await self._runs.append(history, step)
            assert history.state
            await self._publish(history.state, history.events[history.inputs[message.id]])

    async def answer(self, query: GetRun | ListRuns | SumSpend | ListEvents) -> BaseModel:
        match query:
            case GetRun():
                return RunFound(run=await self._runs.get(query.run))
            case ListRuns():
                return await self._runs.page(query)
            case SumSpend():
                return await self._runs.spend(query)
            case ListEvents():
                return await self._runs.events(query.run, query.after)

    async def sweep(self) -> None:
        """Sends overdue work again. On the first sweep all work is overdue, as the bus may be new."""
        now, overdue = datetime.now(UTC), timedelta(seconds=self._settings.overdue_seconds)
        swept = {}
        for run in await self._runs.busy():
            last = (self._swept or {}).get(run.run, run.updated)
            is_overdue = self._swept is None or now - max(last, run.updated) > overdue
            is_given_up = run.status != "running" and now - run.updated > ERRAND_PATIENCE and self._swept is not None
            swept[run.run] = now if is_overdue else last
            is_due = is_overdue and not is_given_up and self._owns(run.run)
            with suppress(LaterRelease):
                if is_due and (state := (await self._load(run.run)).state):
                    await asyncio.gather(self._runs.file(state), self._send(state, state.pending))
        self._swept = swept

    async def _load(self, run: str) -> History:
        """A run to act on. Raises LaterRelease if that takes a newer replica."""
        history = await self._runs.load(run)
        if history.state and not has_rules_for(history.state):
            raise LaterRelease(f"Run {run}")
        return history

    async def _publish(self, state: State, events: Sequence[CloudEvent]) -> None:
        """Files the run's card, so that a sweep finds it whatever happens next, and then sends work and events."""
        await self._runs.file(state)
        requested = [event.data.work for event in events if isinstance(event.data, WorkRequested)]
        await self._send(state, (job for job in requested if job in state.pending))
        for event in events:
            await self._bus.send(subjects.event(event.run, event.phase, event.data.type), event, event.id)

    async def _send(self, state: State, jobs: Iterable[Work]) -> None:
        if state.status == "cancelled":
            await self._bus.cancel(state.run)
        for job in jobs:
            await self._bus.send(requests.subject(state, job), requests.request(state, job), job.id)
