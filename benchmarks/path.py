"""The wall time of `rebut run` on the example over its longest chain of model calls and commands, at 1 s a call.

The wall time runs from typing the command to its exit. The chain takes from each stage the one piece of work that
needs longest: a second for each of its model calls, and the longest sequence of its sandboxed commands. So starting,
git, the bus and the store all count against Rebut, and so would work of one stage that did not go side by side.
"""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from rebut_shared.store.sqlite import SqliteStore
from tests.support.cli import EXAMPLE, Rebut, example_repo
from tests.support.models import ModelServer, recorded

REPEATS = 3
CALL_SECONDS = 1.0


def longest_sequence(spans):
    """The most time that spans which follow one another add up to."""
    chains = [(0, 0)]
    for start, end in sorted(spans, key=lambda span: span[1]):
        chains.append((end, end - start + max(seconds for ended, seconds in chains if ended <= start)))
    return max(seconds for _, seconds in chains)


def longest_chain(events, commands):
    stages = []
    for event in events:
        if event["type"] == "stage-entered":
            stages.append([0])
        elif event["type"] == "work-finished" and not event["work"]["errand"]:
            calls = event["outcome"].get("usage", {}).get("calls", 0)
            stages[-1].append(calls * CALL_SECONDS + longest_sequence(commands[event["work"]["id"]]))
    return sum(map(max, stages))


def wall_and_chain():
    with tempfile.TemporaryDirectory() as name, ModelServer(recorded(EXAMPLE / "replies.yaml"), CALL_SECONDS) as server:
        folder = Path(name)
        rebut, repo = Rebut(folder, REBUT_CACHE=str(folder / "cache"), **server.env), example_repo(folder / "repo")
        program = [sys.executable, Path(__file__).with_name("stopwatch.py"), folder / "commands"]
        arguments = ["run", "--file", EXAMPLE / "issue.md", "--repo", repo, "--model", "openai:mock", "--json"]
        started = time.monotonic()
        done = subprocess.run([*program, *arguments], env=rebut.env, capture_output=True, check=True)
        wall = time.monotonic() - started
        steps = asyncio.run(SqliteStore(rebut.home / "runs.db").read(json.loads(done.stdout)["run"]))
        commands = defaultdict(list)
        for work, *span in json.loads((folder / "commands").read_text()):
            commands[work].append(span)
    return wall, longest_chain([event for step in steps for event in json.loads(step)["events"]], commands)


def measure():
    runs = sorted((wall_and_chain() for _ in range(REPEATS)), key=lambda run: run[0] / run[1])
    wall, chain = runs[REPEATS // 2]
    return {"overCriticalPath": wall / chain, "runSeconds": wall, "criticalPathSeconds": chain}
