"""Runs as they are stored: a log of steps for each, and a card by which to list it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import LRUCache

from rebut_orchestrator import catalog
from rebut_orchestrator.debate.state import State, apply, start
from rebut_schemas.events import CloudEvent, RunEscalated, RunStarted, Step
from rebut_schemas.queries import EventPage, ListRuns, RunFilter, RunPage, SpendReport, SumSpend
from rebut_schemas.run import Run, RunSummary
from rebut_shared.releases import LaterRelease, parse
from rebut_shared.store import Card, Store
from rebut_shared.wording import one_line

BUSY = "busy"
"""The tag of a run that has work pending."""
RUNS_IN_MEMORY = 256
EVENTS_PER_PAGE = 200
REFILED_AT_ONCE = 25
"""How many cards of earlier releases, which name no models, one search makes again from their logs."""


@dataclass(frozen=True)
class History:
    """A run's steps so far, folded."""

    state: State | None = None
    steps: int = 0
    events: tuple[CloudEvent, ...] = ()
    inputs: dict[str, slice] = field(default_factory=dict)
    """Which of the events each input caused."""

    def then(self, step: Step) -> "History":
        state, published = self.state, []
        for event in step.events:
            if isinstance(event, RunStarted):
                state = start(step.run, step.time, event)
            else:
                assert state
                state = apply(state, event)
            published.append(
                CloudEvent(
                    id=f"{step.run}.{state.sequence}",
                    source=f"/rebut/runs/{step.run}",
                    type=f"rebut.{event.type}",
                    time=step.time,
                    schemaversion=step.schema_version,
                    run=step.run,
                    phase=state.phase,
                    sequence=state.sequence,
                    causationid=step.input,
                    title=one_line(state.title[:200]),
                    repo=state.repo,
                    data=event,
                )
            )
        assert state
        state.updated = step.time
        if any(isinstance(event, RunEscalated) for event in step.events):
            state.asked = step.time
        caused = slice(len(self.events), len(self.events) + len(published))
        return History(state, step.sequence, (*self.events, *published), self.inputs | {step.input: caused})


def _summary(card: Card) -> RunSummary:
    summary: RunSummary = parse(RunSummary, card.body, f"Run {card.log}")
    return summary


class RunLog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent = LRUCache[str, History](RUNS_IN_MEMORY)

    async def load(self, run: str) -> History:
        """A run's history. Only the steps that this process has not seen are read from the store."""
        history = self._recent.get(run, History())
        for entry in await self._store.read(run, after=history.steps):
            self._recent[run] = history = history.then(parse(Step, entry, f"Run {run}"))
        return history

    async def append(self, history: History, step: Step) -> History | None:
        """Stores a step and returns the new history, or None if another writer got there first."""
        folded = history.then(step)  # before it is stored: a step that cannot be read back must never be written
        if not await self._store.append(step.run, step.sequence, step.model_dump_json()):
            return None
        self._recent[step.run] = folded
        return folded

    async def file(self, state: State) -> None:
        urls = [state.issue.url, state.pull_request.url if state.pull_request else None]
        tags = [state.status, *([BUSY] if state.pending else []), *filter(None, urls)]
        summary = state.model_dump_json(include=set(RunSummary.model_fields))
        await self._store.file(Card(state.run, state.sequence, state.started, tags, summary))

    async def busy(self) -> list[RunSummary]:
        """Those that this release can read."""
        runs = []
        for card in await self._store.cards(BUSY):
            with suppress(LaterRelease):
                runs.append(_summary(card))
        return runs

    async def has_taken(self, run: str, input_id: str) -> bool:
        return input_id in (await self.load(run)).inputs

    async def get(self, run: str) -> Run | None:
        state = (await self.load(run)).state
        return state.public() if state else None

    async def page(self, query: ListRuns) -> RunPage:
        tag, end = query.url or query.status, query.offset + query.limit
        if query.search or query.repo or query.model or query.since or query.until:
            runs = (await self._search(query, tag))[query.offset : end + 1]
        else:
            runs = [_summary(card) for card in await self._store.cards(tag, query.offset, query.limit + 1)]
        return RunPage(runs=runs[: query.limit], next_offset=end if len(runs) > query.limit else None)

    async def spend(self, query: SumSpend) -> SpendReport:
        return await asyncio.to_thread(catalog.spend, await self._search(query, query.status), query.model)

    async def _search(self, wanted: RunFilter, tag: str | None) -> list[RunSummary]:
        """Reads every card with the tag, in a thread, so that runs go on meanwhile."""
        cards = await self._store.cards(tag)
        runs = await asyncio.to_thread(lambda: [_summary(card) for card in cards])
        for run in [run for run in runs if run.usage.calls and not run.usage_by_model][:REFILED_AT_ONCE]:
            if state := (await self.load(run.run)).state:
                run.usage_by_model = state.usage_by_model
                await self.file(state)
        found = (run for run, card in zip(runs, cards, strict=True) if catalog.matches(wanted, run, card.tags))
        return await asyncio.to_thread(list, found)

    async def events(self, run: str, after: int = 0) -> EventPage:
        return EventPage(events=list((await self.load(run)).events[after : after + EVENTS_PER_PAGE]))
