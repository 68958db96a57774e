"""How a role's throughput grows with its replicas, and how many turns one orchestrator carries.

Each replica is `rebut serve implementer` as the chart starts it, and takes eight turns at once. A turn is one call. The
whole queue is sent at once, after a first wave that lets every replica fetch the repository, and the time runs until
the last result. For 4 replicas over 1, a call takes 3 s and the queue holds 160 turns. For 16 over 1, a call takes
60 s, so that two cores are not the limit, and the queue holds three turns for each place.

The orchestrator is one process on the chart's NATS and MongoDB, with its one subscriber. A one-line fix is run for
real, and then 100 times together, by workers that answer at once with that run's outcomes. All that the runs cost,
until the subscriber has their last event, is divided by their turns. The orchestrator's code has one thread, so its
CPU time for a turn bounds its rate on any number of cores.
"""

import asyncio
import signal
import tempfile
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import nats

from rebut_repo.workspaces import Workspaces
from rebut_schemas import subjects
from rebut_schemas.base import Model
from rebut_schemas.budget import Allowance
from rebut_schemas.commands import StartRun
from rebut_schemas.issue import Issue
from rebut_schemas.results import Result
from rebut_schemas.work import Brief, TakeTurn
from rebut_shared.bus.topology import EVENTS
from rebut_shared.telemetry.logs import configure_logging
from tests.support import tiny
from tests.support.cli import eventually, example_repo
from tests.support.cluster import ISSUE, Cluster, chart
from tests.support.models import ModelServer

PLACES_PER_REPLICA = 8
WARM_UP_SECONDS = 20
RUNS = 100


async def turns_per_second(cluster, model, replicas, turns):
    bus, results = cluster.bus("orchestrator", patience=60), asyncio.Queue()
    bus.inbox(lambda _, result: results.put(result))
    turn = {"role": "implementer", "side": "proposer", "task": "implement", "number": 1, "allowance": Allowance()}
    turn["brief"] = Brief(phase="build", round=0, issue=Issue(title="Limit searches", text=ISSUE))

    async def take(wave, count):
        for run in (f"{wave}-{number}" for number in range(count)):
            await bus.send(subjects.work("specialist", "implementer"), TakeTurn(id=run, run=run, **turn))
        for _ in range(count):
            outcome = (await results.get()).outcome
            assert outcome.type == "replied", outcome

    async with bus, asyncio.timeout(1200):
        for process in cluster.processes:  # they wait for the streams, which this bus has just declared
            await asyncio.to_thread(process.wait_until_ready)
        repo = example_repo(cluster.folder / "repo")
        turn["workspace"] = await Workspaces(cluster.folder / "cache", bus.blobs).snapshot(repo, "HEAD")
        delay, model.delay = model.delay, min(model.delay, WARM_UP_SECONDS)
        await take("first", PLACES_PER_REPLICA * replicas)
        model.delay, started = delay, time.monotonic()
        await take("timed", turns)
        return turns / (time.monotonic() - started)


def throughput(replicas, call_seconds, turns):
    with (
        tempfile.TemporaryDirectory() as name,
        ModelServer(lambda asked: {"summary": "Done."}, call_seconds) as model,
        Cluster(Path(name), chart(Path(name), model)) as cluster,
    ):
        cluster.start("implementer", replicas=replicas)
        return asyncio.run(turns_per_second(cluster, model, replicas, turns))


class Asked(Model):
    """As much of a request as tells which it is."""

    id: str
    run: str
    type: str
    role: str | None = None
    task: str | None = None


async def repeat(cluster, run):
    """Repeats a run many times at once. Returns the seconds of the clock and of each program's CPU, for one turn."""
    events = [event.data for event in await cluster.events(run)]
    (started,), finished = events[:1], [event for event in events if event.type == "work-finished"]
    outcomes = {(each.work.kind, each.work.role, each.work.task): each.outcome for each in finished}
    users = {each.work.role or each.work.service.replace("specialist", "team"): each.work.service for each in finished}
    programs = {"orchestrator": cluster.serving("orchestrator"), "mongodb": [cluster.mongodb]}
    programs["nats"] = [*cluster.nats, *cluster.servers("events")]

    def clocks():
        return {name: sum(each.cpu_seconds() for each in own) for name, own in programs.items()} | {
            "clock": time.time()
        }

    async def answer(bus, asked):
        result = Result(id=asked.id, run=asked.run, outcome=outcomes[asked.type, asked.role, asked.task])
        await bus.send(subjects.inbox(bus.user), result)

    async with AsyncExitStack() as stack:
        for user, service in users.items():
            bus = cluster.bus(user, patience=60)
            bus.consume(subjects.work(service, user if user != service else None), Asked, partial(answer, bus), 32)
            await stack.enter_async_context(bus)
        gateway = await stack.enter_async_context(cluster.bus("gateway", patience=60))
        names, before = [f"again-{number}" for number in range(RUNS)], clocks()
        for name in names:
            await gateway.tell("gateway", StartRun(id=name, run=name, issue=started.issue, source=started.source))
        subscriber = await stack.enter_async_context(await nats.connect(cluster.nats_url("subscriber")))
        async with asyncio.timeout(900):
            while (await subscriber.jetstream().stream_info(EVENTS)).state.messages < (1 + RUNS) * run.sequence:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        after = clocks()
    assert {cluster.run(name).status for name in names} == {"delivered"}
    return {name: (after[name] - before[name]) / (RUNS * len(run.charges)) for name in after}


def orchestrator():
    with tempfile.TemporaryDirectory() as name, ModelServer(tiny.script) as model:
        folder = Path(name)
        with Cluster(folder, chart(folder, model, {"verifier": {"mutation_seconds": 0, "reruns": 1}})) as cluster:
            cluster.start_rest()
            tiny.tiny_repo(folder / "repos/first")
            assert cluster.finish(cluster.submit("first", tiny.ISSUE)).status == "delivered"
            run = eventually(lambda: not (run := cluster.run("first")).pending and run)
            for process in {*cluster.processes} - {*cluster.serving("orchestrator"), *cluster.serving("gateway")}:
                process.stop(signal.SIGTERM)
            seconds = asyncio.run(repeat(cluster, run))
    costs = {f"{name}MsPerTurn": 1000 * seconds[name] for name in ("orchestrator", "nats", "mongodb")}
    return costs | {
        "orchestratorTurnsPerSecond": 1 / seconds["clock"],
        "orchestratorTurnsPerCpuSecond": 1 / seconds["orchestrator"],
    }


def measure():
    configure_logging()
    one, four = (throughput(replicas, 3, 160) for replicas in (1, 4))
    slow, sixteen = (throughput(replicas, 60, 3 * PLACES_PER_REPLICA * replicas) for replicas in (1, 16))
    return {"scaleOut4": four / one, "turnsPerSecondAlone": one, "scaleOut16": sixteen / slow} | orchestrator()
