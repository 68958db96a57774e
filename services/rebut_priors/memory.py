"""The priors of every repository, over a store. The log holds a history; its card holds the priors that follow."""

from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic import TypeAdapter

from rebut_priors.history import Entry, Learned, LessonHistory
from rebut_priors.lessons import coverage_of, lessons_of
from rebut_schemas.prior import Prior
from rebut_schemas.queries import PriorPage
from rebut_schemas.run import Run
from rebut_shared.store import Card, Store

ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)


class Memory:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def recall(self, repo: str | None = None) -> list[Prior]:
        """One repository's priors, the most telling first. With None, each repository's in turn."""
        cards = await self._store.cards(repo)
        return [prior for card in cards for prior in PriorPage.model_validate_json(card.body).priors]

    async def learn(self, run: Run) -> None:
        entry = Learned(
            run=run.run, started=run.started, task=run.title, lessons=lessons_of(run), covered=sorted(coverage_of(run))
        )
        await self._record(run.source.location, [entry])

    async def forget(self, repo: str, prior: str | None = None) -> list[Prior]:
        """Forgets the prior with that id or, with None, all of the repository's. Returns what was forgotten."""
        history, _ = await self._load(repo)
        await self._record(repo, [history.forgetting(prior)])
        return [known for known in history.priors() if prior in (None, known.id)]

    async def merge(self, repo: str, log: Sequence[str]) -> None:
        """Takes in the repository's log from another store. What both have seen counts once."""
        await self._record(repo, [ENTRY.validate_json(entry) for entry in log])

    async def _load(self, repo: str) -> tuple[LessonHistory, int]:
        log = await self._store.read(repo)
        return LessonHistory(repo, map(ENTRY.validate_json, log)), len(log)

    async def _record(self, repo: str, entries: Sequence[Entry]) -> None:
        history, sequence = await self._load(repo)
        for entry in entries:
            while history.add(entry):
                if await self._store.append(repo, sequence + 1, entry.model_dump_json()):
                    sequence += 1
                    break
                history, sequence = await self._load(repo)
        # Filed even when nothing was new, since the last attempt may have died between the entry and the card.
        if sequence:
            body = PriorPage(priors=history.priors()).model_dump_json()
            await self._store.file(Card(repo, sequence, datetime.now(UTC), [repo], body))
