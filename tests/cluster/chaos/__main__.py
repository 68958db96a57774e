"""python -m tests.cluster.chaos [--runs N] [--faults N] [--seed N] [--no-upgrade]

The seed fixes which faults come in which order. All of it happens in network namespaces that it makes for itself.
"""

import argparse
import asyncio
import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from tests.cluster.chaos import upgrade
from tests.cluster.chaos.audit import audit
from tests.cluster.chaos.faults import Faults
from tests.cluster.chaos.game import Game, Model
from tests.support.cluster import Cluster
from tests.support.networks import Namespaces
from tests.support.programs import conda_program, nats_for_a_cluster

INSIDE = "--inside"


def chaos(folder, runs, faults, seed, upgrades):
    with Namespaces() as network, Model(network.HUB) as model:
        first, current = upgrade.releases(folder, model) if upgrades else [upgrade.containers(folder, model)] * 2
        with Cluster(folder, first, network) as cluster:
            upgrade.start_services(cluster)
            start, game = time.monotonic(), Game(cluster, model, runs)
            figures = {"runs": runs, "faults": faults, "seed": seed}
            if upgrades:
                game.warm_up()
                figures["runs_through_the_upgrade"] = upgrade.upgrade(cluster, current)
            game.play(Faults(cluster, random.Random(seed)), faults)
            figures |= {"seconds": round(time.monotonic() - start)} | dict(sorted(game.done.items()))
            return figures | asyncio.run(audit(cluster, model, game.names, game.times))


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--no-upgrade", dest="upgrades", action="store_false", help="it needs the git history")
    parser.add_argument("--folder", type=Path, help="for each process's files and log")
    parser.add_argument(INSIDE, action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if not given.inside:  # where nothing can be installed
        nats_for_a_cluster()
        conda_program("mongodb", "mongod")
        conda_program("kubernetes-helm", "helm")
        if given.upgrades:
            upgrade.first_release()
        # It also has process ids of its own, so that nothing that it started outlives it.
        apart = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
        os.execvp("unshare", [*apart, sys.executable, "-m", __package__, *sys.argv[1:], INSIDE])
    folder = given.folder or Path(tempfile.mkdtemp(prefix="rebut-chaos-"))
    print(f"Seed {given.seed}. Each process's log is under {folder}.", flush=True)
    print(json.dumps(chaos(folder, given.runs, given.faults, given.seed, given.upgrades)))


main()
