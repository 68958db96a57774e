"""The time from one model request to the next while a model runs `true` again and again, against mini-swe-agent.

Rebut's commands run in the sandbox, and mini-swe-agent's on the host. The two take turns on the same instant mock, and
each pair of runs gives the ratio of their median steps. The figure is the median of those, with their range.
"""

import statistics
import tempfile
from itertools import pairwise
from pathlib import Path

from benchmarks.mini import ratios, run_mini
from tests.support.cli import EXAMPLE, Rebut, example_repo
from tests.support.models import HttpError, ModelServer, tool

STEPS = 30
REPEATS = 7


def run_rebut():
    def script(asked):
        return tool("run", command="true") if asked.step <= STEPS else HttpError(400)

    with tempfile.TemporaryDirectory() as name, ModelServer(script) as server:
        folder = Path(name)
        rebut, repo = Rebut(folder, REBUT_CACHE=str(folder / "cache"), **server.env), example_repo(folder / "repo")
        done = rebut.run("run", "--file", EXAMPLE / "issue.md", "--repo", repo, "--model", "openai:mock")
    assert [asked.last for asked in server.requests[1:]] == ["Exit code 0."] * STEPS, done.stdout + done.stderr
    return [asked.at for asked in server.requests]


def median_step(times):
    return statistics.median(later - earlier for earlier, later in pairwise(times))


def measure():
    pairs = [(median_step(run_rebut()), median_step(run_mini(STEPS)[1])) for _ in range(REPEATS)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    return {**ratios("stepVsMini", pairs), "stepMs": 1000 * ours, "miniStepMs": 1000 * theirs}
