"""The turns per second of a role whose time goes on waiting for its model, with four replicas over one.

Each replica is `rebut serve implementer` as the chart starts it, and takes eight turns at once. A turn is one call of
3 s. The whole queue is sent at once, after a first wave that lets every replica fetch the repository.
"""

import asyncio
import tempfile
import time
from pathlib import Path

from rebut_repo.workspaces import Workspaces
from rebut_schemas import subjects
from rebut_schemas.budget import Allowance
from rebut_schemas.issue import Issue
from rebut_schemas.work import Brief, TakeTurn
from rebut_shared.telemetry.logs import configure_logging
from tests.support.cli import example_repo
from tests.support.cluster import ISSUE, Cluster, chart
from tests.support.models import ModelServer

TURNS = 160
WARM_UP_PER_REPLICA = 8
CALL_SECONDS = 3


async def turns_per_second(cluster, replicas):
    bus, results = cluster.bus("orchestrator"), asyncio.Queue()
    bus.inbox(lambda _, result: results.put(result))
    turn = {"role": "implementer", "side": "proposer", "task": "implement", "number": 1, "allowance": Allowance()}
    turn["brief"] = Brief(phase="build", round=0, issue=Issue(title="Limit searches", text=ISSUE))

    async def take(wave, count):
        for run in (f"{wave}-{number}" for number in range(count)):
            await bus.send(subjects.work("specialist", "implementer"), TakeTurn(id=run, run=run, **turn))
        for _ in range(count):
            outcome = (await results.get()).outcome
            assert outcome.type == "replied", outcome

    async with bus, asyncio.timeout(900):
        for process in cluster.processes:  # they wait for the streams, which this bus has just declared
            await asyncio.to_thread(process.wait_until_ready)
        repo = example_repo(cluster.folder / "repo")
        turn["workspace"] = await Workspaces(cluster.folder / "cache", bus.blobs).snapshot(repo, "HEAD")
        await take("first", WARM_UP_PER_REPLICA * replicas)
        started = time.monotonic()
        await take("timed", TURNS)
        return TURNS / (time.monotonic() - started)


def throughput(replicas):
    with (
        tempfile.TemporaryDirectory() as name,
        ModelServer(lambda asked: {"summary": "Done."}, CALL_SECONDS) as model,
        Cluster(Path(name), chart(Path(name), model)) as cluster,
    ):
        cluster.start("implementer", replicas=replicas)
        return asyncio.run(turns_per_second(cluster, replicas))


def measure():
    configure_logging()
    one, four = throughput(1), throughput(4)
    return {"scaleOut4": four / one, "turnsPerSecondAlone": one}
