"""The time from one model request to the next while a model runs `true` again and again, against mini-swe-agent.

Rebut's commands run in the sandbox, and mini-swe-agent's on the host. The two take turns on the same instant mock, and
the medians are compared. The first step, which in Rebut makes the checkout, is one of them.
"""

import statistics
import tempfile
from itertools import pairwise
from pathlib import Path

from benchmarks.mini import run_mini
from tests.support.cli import EXAMPLE, Rebut, example_repo
from tests.support.models import HttpError, ModelServer, tool

STEPS = 30
REPEATS = 3


def run_rebut():
    def script(asked):
        return tool("run", command="true") if asked.step <= STEPS else HttpError(400)

    with tempfile.TemporaryDirectory() as name, ModelServer(script) as server:
        folder = Path(name)
        rebut, repo = Rebut(folder, REBUT_CACHE=str(folder / "cache"), **server.env), example_repo(folder / "repo")
        done = rebut.run("run", "--file", EXAMPLE / "issue.md", "--repo", repo, "--model", "openai:mock")
    assert [asked.last for asked in server.requests[1:]] == ["Exit code 0."] * STEPS, done.stdout + done.stderr
    return [asked.at for asked in server.requests]


def measure():
    ours, theirs = [], []
    for _ in range(REPEATS):
        for steps, times in ((ours, run_rebut()), (theirs, run_mini(STEPS)[1])):
            steps += [later - earlier for earlier, later in pairwise(times)]
    ours, theirs = statistics.median(ours), statistics.median(theirs)
    return {"stepVsMini": ours / theirs, "stepMs": 1000 * ours, "miniStepMs": 1000 * theirs}
