"""The resident memory of `rebut serve implementer` after a turn for each of 100 runs, all sent at once.

In each turn on the example it reads, edits and runs a command. It is measured on either SDK, and the larger counts.
"""

import asyncio
import re
import tempfile
from pathlib import Path

from rebut_schemas import subjects
from rebut_schemas.budget import Allowance
from rebut_schemas.issue import Issue
from rebut_schemas.work import Brief, TakeTurn
from rebut_shared.telemetry import configure_logging
from rebut_shared.workspaces import Workspaces
from tests.support.cli import example_repo
from tests.support.cluster import ISSUE, Cluster, chart
from tests.support.models import ModelServer, tool

RUNS = 100


def script(asked):
    work = [tool("write_file", path="bookshop/limits.py", content="LIMIT = 30\n"), tool("run", command="true")]
    return [tool("read_file", path="bookshop/app.py"), work, {"summary": "Done."}][asked.step - 1]


async def take_turns(cluster):
    bus, results = cluster.bus("orchestrator"), asyncio.Queue()
    bus.inbox(lambda _, result: results.put(result))
    async with bus, asyncio.timeout(900):
        repo = example_repo(cluster.folder / "repo")
        turn = {"role": "implementer", "side": "proposer", "task": "implement", "number": 1, "allowance": Allowance()}
        turn["workspace"] = await Workspaces(cluster.folder / "cache", bus.blobs).snapshot(repo, "HEAD")
        turn["brief"] = Brief(phase="build", round=0, issue=Issue(title="Limit searches", text=ISSUE))
        for run in (f"run-{number}" for number in range(RUNS)):
            await bus.send(subjects.work("specialist", "implementer"), TakeTurn(id=run, run=run, **turn))
        for _ in range(RUNS):
            outcome = (await results.get()).outcome
            assert outcome.type == "replied", outcome


def mebibytes(engine):
    with tempfile.TemporaryDirectory() as name, ModelServer(script) as model:
        containers = chart(Path(name), model, specialists={"model": f"{engine}:mock", "secret": "model"})
        with Cluster(Path(name), containers) as cluster:
            [worker] = cluster.start("implementer")
            asyncio.run(take_turns(cluster))
            return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{worker.child.pid}/status").read_text())[1]) / 1024


def measure():
    configure_logging()
    return {"workerMiB": max(mebibytes("anthropic"), mebibytes("openai"))}
