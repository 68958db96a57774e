"""The CPU time of a whole run in a cluster with 100 runs at once, over that with 10, and a worker's memory afterwards.

Each run mends a one-line bug, in a repository and on a commit of its own, so that no run profits from another's
caches. The time is that of every service, with the programs that it waited for, and of NATS and MongoDB. The
implementer has a process to itself and uses Anthropic's SDK, the other roles share one and use OpenAI's, and the
larger of the two counts.
"""

import re
import tempfile
import time
from pathlib import Path

from rebut_cli.hosting.cluster.settings import ROLES
from tests.support import tiny
from tests.support.cluster import Cluster, chart
from tests.support.models import ModelServer
from tests.support.repos import commit_files


def cpu_seconds(cluster):
    return sum(each.cpu_seconds() for each in [*cluster.processes, *cluster.servers()])


def mebibytes(process):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.child.pid}/status").read_text())[1]) / 1024


def cpu_per_run(cluster, count):
    names = [f"of-{count}-{number}" for number in range(count)]
    for name in names:
        commit_files(tiny.tiny_repo(cluster.folder / "repos" / name), {"NAME": name})
    before = cpu_seconds(cluster)
    for name in names:
        cluster.submit(name, tiny.ISSUE)
    while cluster.api("GET", "/runs", params={"status": "running", "limit": 1}).json()["runs"]:
        time.sleep(0.5)
    spent = cpu_seconds(cluster) - before
    assert [run.stop for run in map(cluster.run, names) if run.status != "delivered"] == []
    return spent / count


def measure():
    with tempfile.TemporaryDirectory() as name, ModelServer(tiny.script) as model:
        roles = {"implementer": {"model": "anthropic:mock"}}
        containers = chart(Path(name), model, {"verifier": {"mutation_seconds": 0, "reruns": 1}}, roles=roles)
        with Cluster(Path(name), containers) as cluster:
            cluster.start("implementer")
            cluster.start_rest()
            _warm_up, few, many = (cpu_per_run(cluster, count) for count in (2, 10, 100))
            workers = [process for process in cluster.processes if process.container.args[1] in ROLES]
            return {"growth10x": many / few, "cpuSecondsPerRun": many, "workerMiB": max(map(mebibytes, workers))}
