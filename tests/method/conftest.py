"""The method from end to end: every service on a real bus, with real git and sandbox. Only the model is scripted."""

import asyncio
from contextlib import asynccontextmanager
from itertools import count

import pytest

from rebut_cli.hosting import wiring
from rebut_orchestrator.log import RunLog
from rebut_schemas.commands import StartRun
from rebut_schemas.issue import Issue
from rebut_schemas.workspace import Source
from rebut_shared.blobs import FolderBucket
from rebut_shared.bus import Bus
from rebut_shared.bus.server import local_server
from rebut_shared.store.sqlite import SqliteStore
from tests.support import tiny
from tests.support.models import ModelServer
from tests.support.repos import make_repo, run_git

SERVICES = [service for service in wiring.SERVICES if service != "gateway"]
AGREEABLE = tiny.STEPS | {
    "research": [{"summary": "One module.", "notes": []}],
    "challenge-tests": tiny.NO_OBJECTION,
    "map": [
        {
            "summary": "One function.",
            "nodes": [{"id": "a", "label": "double", "path": "calc.py", "changed": True}],
            "edges": [],
        }
    ],
}


class Rebut:
    """`script` maps a task, or (role, turn number), to that turn's steps or to a function that gives them."""

    def __init__(self, folder):
        self.folder, self.script, self.names = folder, {}, (f"run-{n}" for n in count(1))
        self.stores = {name: SqliteStore(folder / f"{name}.db") for name in ("runs", "priors")}
        self.log, self.models = RunLog(self.stores["runs"]), ModelServer(self.answer)
        self.repo = folder / "repo"

    def answer(self, asked):
        steps = self.script.get((asked.role, asked.number)) or self.script.get(asked.task) or AGREEABLE[asked.task]
        steps = steps(asked) if callable(steps) else steps
        return steps[min(asked.step, len(steps)) - 1]

    def prompts(self, task):
        return [asked for asked in self.models.requests if (asked.task, asked.step) == (task, 1)]

    def git(self, *args):
        return run_git(self.repo, *args)

    def branches(self):
        return self.git("branch", "--list", "rebut/*").split()

    def text(self, run):
        return (self.folder / "blobs" / run.pull_request.text.sha256).read_text()

    @asynccontextmanager
    async def services(self, without=()):
        async with local_server() as url:
            self.bus = Bus(url, lambda name: FolderBucket(self.folder / name))
            for service in SERVICES:
                if service not in without:
                    wiring.attach(service, self.bus, self.stores.get)
            async with self.bus:
                yield self

    def start(self, files=None, issue=tiny.ISSUE, **fields):
        if not self.repo.exists():
            make_repo(self.repo, tiny.FILES | (files or {}))
        title = issue.partition("\n")[0]
        return StartRun(
            run=next(self.names), issue=Issue(title=title, text=issue), source=Source(location=str(self.repo)), **fields
        )

    async def tell(self, command, errands=True):
        """Returns the run once it has stopped."""
        await self.bus.tell("gateway", command)
        async with asyncio.timeout(240):
            while True:
                run = await self.log.has_taken(command.run, command.id) and await self.log.get(command.run)
                if run and run.status != "running" and not (errands and run.pending):
                    return run
                await asyncio.sleep(0.02)

    async def run(self, *args, **fields):
        async with self.services():
            return await self.tell(self.start(*args, **fields))


@pytest.fixture
async def rebut(tmp_path, monkeypatch):
    rebut = Rebut(tmp_path)
    with rebut.models:
        quick = {"REBUT_VERIFIER__MUTATION_SECONDS": "0", "REBUT_VERIFIER__RERUNS": "1"}
        for name, value in (
            rebut.models.env | quick | {"REBUT_MODEL": "openai:mock", "REBUT_HOME": str(tmp_path)}
        ).items():
            monkeypatch.setenv(name, value)
        yield rebut
    for store in rebut.stores.values():
        await store.close()
