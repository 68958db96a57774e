"""Makes many small runs while processes die, and then audits every run.

    python -m tests.cluster.chaos [--runs N] [--kills N] [--seed N]

The seed fixes which faults come in which order. They are spread over the runs' progress, not over time, so that a
slow machine meets as many in mid-flight as a fast one.
"""

import argparse
import asyncio
import json
import random
import re
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx
import nats

from rebut_cli.hosting.cluster.node import ROLES
from rebut_schemas.results import Result
from rebut_shared.bus.cluster import reply_prefix
from rebut_shared.bus.objects import ObjectBucket
from tests.support import tiny
from tests.support.cli import eventually
from tests.support.cluster import Cluster, chart
from tests.support.models import ModelServer
from tests.support.repos import run_git

AT_ONCE = 4
STUCK_SECONDS = 400
CALLS_PER_RUN = 9
"""A little under what a run needs, so that every fault comes before the last run is over."""
CONFIG = {
    "serve": {"heartbeat_seconds": 2},
    "verifier": {"mutation_seconds": 0, "reruns": 1},
    "run": {"budget": {"tokens": 10**9, "dollars": 10**6, "seconds": 10**7}},
}


class Chaos:
    def __init__(self, cluster, model, runs, kills, seed):
        self.cluster, self.model, self.chance = cluster, model, random.Random(seed)
        self.names, self.submitted, self.over = [f"chaos-{number}" for number in range(runs)], set(), set()
        restarts = [self.restart_a_nats_node, self.restart_all_nats, self.restart_mongodb] * max(1, kills // 30)
        self.faults = [self.kill_a_service] * kills + restarts
        self.chance.shuffle(self.faults)
        self.faults.insert(len(self.faults) * 2 // 3, self.lose_a_nats_node)
        self.done, self.times = Counter(), []
        for name in self.names:
            tiny.tiny_repo(cluster.folder / "repos" / name)

    def kill_a_service(self):
        victim = self.chance.choice(self.cluster.processes)
        victim.wait_until_ready().stop()  # to kill one that is still starting would test nothing
        victim.start()

    def restart(self, servers):
        for server in servers:
            server.stop()
        for server in servers:
            server.start()
        for server in servers:
            server.wait_until_ready()

    def restart_a_nats_node(self):
        self.restart([self.chance.choice(self.cluster.nats)])

    def restart_all_nats(self):
        self.restart(self.cluster.nats)

    def restart_mongodb(self):
        self.restart([self.cluster.mongodb])

    def lose_a_nats_node(self):
        self.cluster.nats.pop(self.chance.randrange(3)).stop()

    def tend(self):
        """Keeps a few runs going, as a client that repeats a request until it is answered."""
        for name in [name for name in self.names if name not in self.over][:AT_ONCE]:
            with suppress(httpx.HTTPError):
                if name not in self.submitted and self.cluster.api("GET", f"/runs/{name}").status_code == 404:
                    self.cluster.submit(name, f"{tiny.ISSUE}\nReported as {name}.\n")
                status = self.cluster.run(name).status
                self.submitted.add(name)
                self.over |= set() if status == "running" else {name}

    def play(self):
        calls_per_fault = CALLS_PER_RUN * len(self.names) / (len(self.faults) + 1)
        progress, deadline = None, 0
        while len(self.over) < len(self.names):
            self.tend()
            while self.faults and self.model.firsts >= (self.done.total() + 1) * calls_per_fault:
                fault = self.faults.pop(0)
                print(f"{time.strftime('%X')} {len(self.over)} runs over: {fault.__name__}", flush=True)
                fault()
                self.done[fault.__name__] += 1
                self.times.append(datetime.now(UTC))
            for process in self.cluster.processes:
                assert process.child.poll() is None, f"It exited by itself: {process.log.read_text()[-2000:]}"
            if progress != (progress := (self.model.firsts, len(self.over))):
                deadline = time.monotonic() + STUCK_SECONDS
            assert time.monotonic() < deadline, f"stuck: {sorted(self.submitted - self.over)}"
            time.sleep(0.5)
        assert not self.faults, "The runs were over before the faults."


class Model(ModelServer):
    """Counts how often each run asked for each step of each turn."""

    def __init__(self):
        self.asks = Counter()

        def counting(asked):
            self.asks[re.search(r"Reported as (chaos-\d+)", asked.prompt)[1], asked.role, asked.number, asked.step] += 1
            self.requests.clear()
            return tiny.script(asked)

        super().__init__(counting, delay=0.5)

    @property
    def firsts(self):
        return len(self.asks)


async def audit(cluster, model, names):
    """Returns how many turns were lost with their process."""
    for process in cluster.processes:
        process.wait_until_ready()
    eventually(lambda: cluster.api("GET", "/runs").is_success)
    runs = [eventually(lambda name=name: not (run := cluster.run(name)).pending and run) for name in names]
    assert {run.run: run.stop for run in runs if run.status != "delivered"} == {}

    async with await nats.connect(
        cluster.nats_url("orchestrator"), inbox_prefix=reply_prefix("orchestrator")
    ) as client:
        jetstream = client.jetstream(timeout=30)
        async with asyncio.timeout(120):  # a step's events are out once its input is acknowledged
            while (await jetstream.consumer_info("rebut-inbox", "rebut-inbox")).num_ack_pending:  # noqa: ASYNC110
                await asyncio.sleep(0.5)
        assert (await jetstream.stream_info("rebut-dead")).state.messages == 0
        events = defaultdict(dict)
        for event in await cluster.events():
            assert events[event.run].setdefault(event.sequence, event.data) == event.data
        results = ObjectBucket(lambda: jetstream, "results-specialist", 60)
        return sum([await audit_run(run, events[run.run], model, results) for run in runs])


async def audit_run(run, events, model, results):
    assert sorted(events) == list(range(1, run.sequence + 1)), f"{run.run} has a gap in its events"
    assert [event.type for event in events.values()].count("run-delivered") == 1
    branches = run_git(run.repo, "for-each-ref", "--no-merged=HEAD", "--format=%(refname:short) %(objectname)")
    assert branches == f"{run.branch} {run.pull_request.commit}"
    assert run_git(run.repo, "rev-list", "--count", f"HEAD..{run.branch}") == str(len(run.milestones))

    taken, lost = Counter(), Counter()
    for _, event in sorted(events.items()):
        if event.type == "work-finished" and event.work.kind == "take-turn":
            stored = Result.model_validate_json(await results.read(event.work.id)).outcome
            assert stored == event.outcome, f"{event.work.id} was stored, and yet given up for lost"
            if stored.type == "replied":
                taken[event.work.role] += 1
            else:
                assert stored.kind == "lost", stored
                lost[event.work.role, taken[event.work.role] + 1] += 1
    for (name, role, number, _), count in model.asks.items():
        assert name != run.run or count <= 1 + lost[role, number], f"{name} asked for turn {number} of {role} again"
    return lost.total()


def chaos(folder, runs, kills, seed):
    with Model() as model, Cluster(folder, chart(folder, model, CONFIG, nats={"replicas": 3})) as cluster:
        cluster.start("orchestrator", replicas=2)
        cluster.start(*ROLES, replicas=2)
        cluster.start_rest()
        start, game = time.monotonic(), Chaos(cluster, model, runs, kills, seed)
        game.play()
        lost, spans = asyncio.run(audit(cluster, model, game.names)), list(map(cluster.run, game.names))
    game.done["faults_during_a_run"] = sum(any(run.started < at < run.updated for run in spans) for at in game.times)
    figures = {"runs": runs, "seed": seed, "seconds": round(time.monotonic() - start), "lost_turns": lost}
    return figures | game.done | {"model_calls": model.asks.total(), "without_faults": model.firsts}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="rebut-chaos-"))
    print(f"Seed {arguments.seed}. Each process's log is under {folder}.", flush=True)
    print(json.dumps(chaos(folder, **vars(arguments)), indent=2))
