"""From typing the command to its first model request: `rebut run` on the example, against mini-swe-agent.

Rebut's time includes starting its bus, taking a snapshot and running the example's tests on the base, for each run
has a new home, cache and repository. The two take turns.
The figure is the median of the pairs' ratios, with their range.
"""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.mini import ratios, run_mini
from tests.support.cli import EXAMPLE, Rebut, example_repo
from tests.support.models import HttpError, ModelServer

REPEATS = 11


def rebut_start():
    with tempfile.TemporaryDirectory() as name, ModelServer(lambda asked: HttpError(400)) as server:
        folder = Path(name)
        rebut, repo = Rebut(folder, REBUT_CACHE=str(folder / "cache"), **server.env), example_repo(folder / "repo")
        started = time.monotonic()
        done = rebut.run("run", "--file", EXAMPLE / "issue.md", "--repo", repo, "--model", "openai:mock")
    assert server.requests, done.stdout + done.stderr
    return server.requests[0].at - started


def mini_start():
    started, requests = run_mini(steps=0)
    return requests[0] - started


def measure():
    _warm_up, *pairs = [(rebut_start(), mini_start()) for _ in range(1 + REPEATS)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    return {**ratios("startVsMini", pairs), "startSeconds": ours, "miniStartSeconds": theirs}
