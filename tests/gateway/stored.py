"""A team's store after some weeks: copies of a few runs that the real machine took."""

import asyncio
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

from rebut_orchestrator.log import RunLog
from rebut_schemas import results
from rebut_schemas.commands import StartRun
from rebut_schemas.issue import Issue
from rebut_schemas.workspace import Source
from rebut_shared.store.sqlite import SqliteStore
from tests.orchestrator.world import NOW, World, draft, judgement

REPOS = [f"https://github.com/acme/{name}" for name in ("shop", "billing", "search")]
PRICED, UNPRICED = "anthropic:large", "openai:local"
MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
TOPICS = ["Round refunds to whole cents", "Retry a failed webhook", "Reject an empty query", "Zeige die Größe an"]
SCRIPTS = {
    "delivered": {},
    "failed": {"judge": lambda _: judgement("terminate")},
    "waiting": {"draft_spec": lambda request: draft(request, open_questions=["Are old rows kept?"])},
}


class TwoModels(World):
    """A turn costs a cent, except that the juror's model may have no price."""

    juror = PRICED

    def result(self, request):
        result = super().result(request)
        if isinstance(reply := result.outcome, results.Replied):
            reply.model = self.juror if request.role == "juror" else PRICED
            reply.usage.dollars = None if reply.model == UNPRICED else 0.01
        return result


@cache
def original(status, juror):
    world = TwoModels(**SCRIPTS[status])
    world.juror = juror
    issue, source = Issue(title="THE-TITLE", text="Fix it."), Source(location="THE-REPO", forge="github")
    world.settle(StartRun(run="the-name", issue=issue, source=source))
    assert world.state.status == status
    return world, [step.model_dump_json() for step in world.steps]


@dataclass
class Stored:
    run: str
    title: str
    repo: str
    status: str
    started: datetime
    cents: int
    is_priced: bool


async def fill(path, count):
    """Stores `count` runs, four hours apart from a Monday on, and returns them newest first."""
    store, stored, entries = SqliteStore(path), [], []
    for number in range(count):
        status = "waiting" if number % 50 == 3 else "failed" if number % 7 == 5 else "delivered"
        world, steps = original(status, UNPRICED if number % 30 == 2 else PRICED)
        models = [answer.model for _, answer in world.answers if isinstance(answer, results.Replied)]
        name, title, repo = f"stored-{number}", f"{TOPICS[number % 4]}, case {number:03}", REPOS[number % 3]
        started = MONDAY + timedelta(hours=4 * number)
        for sequence, step in enumerate(steps, 1):
            renamed = step.replace("the-name", name).replace("THE-TITLE", title).replace("THE-REPO", repo)
            entries.append((name, sequence, renamed.replace(f"{NOW:%FT%T}", f"{started:%FT%T}")))
        own = {"run": name, "title": title, "repo": repo, "started": started, "updated": started}
        await RunLog(store).file(world.state.model_copy(update=own))
        stored.append(Stored(name, title, repo, status, started, models.count(PRICED), UNPRICED not in models))
    await store.close()
    await asyncio.to_thread(_insert, path, entries)
    return stored[::-1]


def _insert(path, entries):
    """In one transaction, since the store syncs each entry by itself."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany("INSERT INTO entries VALUES (?, ?, ?)", entries)


def cost_of(runs):
    return f"{'' if all(run.is_priced for run in runs) else 'at least '}${sum(run.cents for run in runs) / 100:,.2f}"
