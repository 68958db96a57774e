"""The cluster of the first release, and its upgrade by the steps in CHANGELOG.md."""

import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from rebut_cli.hosting.cluster.settings import ROLES, USERS
from tests.support.cli import eventually
from tests.support.cluster import chart
from tests.support.deployment import CHART, ROOT
from tests.support.programs import installed

FIRST_RELEASE = "c67991e"
HEARTBEAT = 2
CONFIG = {
    "serve": {"heartbeat_seconds": HEARTBEAT},
    "verifier": {"mutation_seconds": 0, "reruns": 1},
    "run": {"budget": {"tokens": 10**9, "dollars": 10**6, "seconds": 10**7}},
}
SECRET = {f"nats-{user}": f"of{user}" for user in [*USERS, "specialist", "subscriber", "relay", "route"]}
SECRET |= {"mongodb": "ofmongodb", "gateway-token": "t" * 40}


def first_release():
    """Its source, with a virtual environment of its own pins."""

    def install(folder):
        folder.mkdir()
        source, uv = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT), Path(sys.prefix, "bin/uv")
        subprocess.run(["tar", "-x"], input=source, cwd=folder, check=True)
        subprocess.run([uv, "venv", "-q", "--python", sys.executable], cwd=folder, check=True)
        pinned = ["--python", ".venv", "--compile-bytecode", "-c", "constraints.txt"]
        subprocess.run([uv, "pip", "install", "-q", *pinned, "."], cwd=folder, check=True)

    return installed(f"rebut-{FIRST_RELEASE}", install)


def containers(folder, model, source=CHART):
    return chart(folder, model, CONFIG, {"own": SECRET}, source, credentialsSecret="own", nats={"replicas": 3})


def releases(folder, model):
    """The containers of the first release's chart, and those of today's."""
    old = first_release()
    first = containers(folder, model, old / CHART.relative_to(ROOT))
    first = {name: replace(each, program=old / ".venv/bin/rebut") for name, each in first.items()}
    return first, containers(folder, model)


def start_services(cluster):
    for name in ("orchestrator", "verifier", "delivery"):
        cluster.start(name, replicas=2)
    cluster.start(*(role for role in ROLES if role in cluster.containers), replicas=2)
    cluster.start_rest()


def upgrade(cluster, current):
    """Returns how many runs were in flight. As pods do, the new processes start without the old ones' caches."""
    before = eventually(lambda: cluster.api("GET", "/runs", params={"status": "running"}).json()["runs"])
    for process in cluster.processes:
        process.child.send_signal(signal.SIGTERM)
    assert [process.log for process in cluster.processes if process.child.wait(700)] == []
    cluster.processes.clear()

    cluster.containers = current
    cluster.start_servers()
    for server in [*reversed(cluster.nats), cluster.mongodb]:  # as a StatefulSet does
        server.stop(signal.SIGTERM)
        server.become(current[server.folder.name]).start().wait_until_ready()
    start_services(cluster)
    return len(before)
