"""The wall time of a run on the example over its longest chain of model calls and commands, at 1 s a call.

The chain takes from each stage the one piece of work that needs longest: a second for each of its model calls, and the
longest sequence of its sandboxed commands. So git, the bus and the store all count against Rebut, and so would work of
one stage that did not go side by side. Each run has a commit of its own, and so no cached snapshot or baseline.

`overCriticalPath` is for a run on services that are up, from its first stored step to its last.
`commandOverCriticalPath` is for a whole `rebut run`, which also starts and stops them, and loads the SDK.
"""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from datetime import datetime
from pathlib import Path

from rebut_shared.store.sqlite import SqliteStore
from tests.support.cli import EXAMPLE, Rebut, example_repo
from tests.support.models import ModelServer, recorded
from tests.support.repos import commit_files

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


class Stopwatch:
    """A `rebut` whose commands are timed."""

    def __init__(self, folder, server):
        self.rebut, self.file = Rebut(folder, REBUT_CACHE=str(folder / "cache"), **server.env), folder / "commands"

    def start(self, *arguments):
        command = [sys.executable, Path(__file__).with_name("stopwatch.py"), self.file, *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([*command, "--model", "openai:mock"], env=self.rebut.env, text=True, **pipes)

    def task(self, name):
        commit_files(repo := example_repo(self.rebut.folder / name), {"NAME": name})
        return "run", "--file", EXAMPLE / "issue.md", "--repo", repo

    def wall_and_chain(self, run):
        """Once the process has ended."""
        assert run["status"] == "delivered", run["stop"]
        steps = list(map(json.loads, asyncio.run(SqliteStore(self.rebut.home / "runs.db").read(run["run"]))))
        first, last = (datetime.fromisoformat(steps[end]["time"]) for end in (0, -1))
        commands = defaultdict(list)
        for work, *span in json.loads(self.file.read_text()):
            commands[work].append(span)
        return (last - first).total_seconds(), longest_chain([e for step in steps for e in step["events"]], commands)


def served(watch, server):
    with watch.start("up", "--port", "0", "--repo", watch.rebut.folder) as up:
        try:
            url, _, token = next(line for line in up.stdout if "token=" in line).strip().partition("/sign-in?token=")
            watch.rebut.env |= {"REBUT_SERVER": url, "REBUT_TOKEN": token}
            watch.rebut.json(*watch.task("first"))
            server.delay = CALL_SECONDS
            runs = [watch.rebut.json(*watch.task(f"run-{number}")) for number in range(REPEATS)]
        finally:
            up.terminate()
    return list(map(watch.wall_and_chain, runs))


def whole_command(watch):
    task, started = watch.task("repo"), time.monotonic()
    output, _ = watch.start(*task, "--json").communicate()
    return (time.monotonic() - started) / watch.wall_and_chain(json.loads(output))[1]


def measure():
    with tempfile.TemporaryDirectory() as name, ModelServer(recorded(EXAMPLE / "replies.yaml")) as server:
        runs = served(Stopwatch(Path(name, "served"), server), server)
        commands = [whole_command(Stopwatch(Path(name, f"command-{number}"), server)) for number in range(REPEATS)]
    return {
        "overCriticalPath": statistics.median(wall / chain for wall, chain in runs),
        "commandOverCriticalPath": statistics.median(commands),
        "criticalPathSeconds": statistics.median(chain for _, chain in runs),
    }
