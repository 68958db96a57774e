"""From typing the command to its first model request: `rebut run` on the example, against mini-swe-agent.

Rebut's time includes starting its bus, taking a snapshot and running the example's tests on the base, for each run
has a new home, cache and repository. The two take turns.
The figure is the median of the pairs' ratios, with their range. A compatible server needs no SDK, so the start is also
timed with OpenAI's SDK loaded, as it is for OpenAI itself and the clouds.
"""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.mini import ratios, run_mini
from tests.support.cli import EXAMPLE, Rebut, example_repo
from tests.support.models import KEY, HttpError, ModelServer

REPEATS = 9


def rebut_start(model):
    with tempfile.TemporaryDirectory() as name, ModelServer(lambda asked: HttpError(400)) as server:
        folder, azure = Path(name), {"AZURE_OPENAI_ENDPOINT": server.url, "AZURE_OPENAI_API_KEY": KEY}
        rebut, repo = (
            Rebut(folder, REBUT_CACHE=str(folder / "cache"), **server.env | azure),
            example_repo(folder / "repo"),
        )
        started = time.monotonic()
        done = rebut.run("run", "--file", EXAMPLE / "issue.md", "--repo", repo, "--model", model)
    assert server.requests, done.stdout + done.stderr
    return server.requests[0].at - started


def mini_start():
    started, requests = run_mini(steps=0)
    return requests[0] - started


def measure():
    _warm_up, *rounds = [
        (rebut_start("openai:mock"), mini_start(), rebut_start("azure:mock")) for _ in range(1 + REPEATS)
    ]
    ours, theirs, with_sdk = zip(*rounds, strict=True)
    return {
        **ratios("startVsMini", zip(ours, theirs, strict=True)),
        **ratios("startWithSdkVsMini", zip(with_sdk, theirs, strict=True)),
        "startSeconds": statistics.median(ours),
        "miniStartSeconds": statistics.median(theirs),
    }
