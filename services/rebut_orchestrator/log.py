"""Runs as they are stored: a log of steps for each, and a card by which to list it."""

from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import LRUCache

from rebut_orchestrator.debate.state import State, apply, start
from rebut_schemas.events import CloudEvent, RunEscalated, RunStarted, Step
from rebut_schemas.queries import EventPage, ListRuns, RunPage
from rebut_schemas.run import Run, RunSummary
from rebut_shared.releases import LaterRelease, parse
from rebut_shared.store import Card, Store
from rebut_shared.wording import one_line

BUSY = "busy"
"""The tag of a run that has work pending."""
RUNS_IN_MEMORY = 256
EVENTS_PER_PAGE = 200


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
        cards = await self._store.cards(query.url or query.status, query.offset, query.limit + 1)
        runs = [_summary(card) for card in cards[: query.limit]]
        return RunPage(runs=runs, next_offset=query.offset + query.limit if len(cards) > query.limit else None)

    async def events(self, run: str, after: int = 0) -> EventPage:
        return EventPage(events=list((await self.load(run)).events[after : after + EVENTS_PER_PAGE]))
