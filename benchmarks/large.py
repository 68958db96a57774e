"""From typing `rebut run` to its first model request, on the example with 500 MB added in 10,000 files.

The files are random, so nothing can be compressed. The cold run has a new home and cache; the cached one follows it.
"""

import random
import tempfile
import time
from pathlib import Path

from tests.support.cli import EXAMPLE, Rebut, example_repo
from tests.support.models import HttpError, ModelServer
from tests.support.repos import commit_files, run_git

FILES, FILE_BYTES = 10_000, 50_000


def measure():
    with tempfile.TemporaryDirectory() as name, ModelServer(lambda asked: HttpError(400)) as server:
        folder, chance = Path(name), random.Random(0)
        rebut, repo = Rebut(folder, REBUT_CACHE=str(folder / "cache"), **server.env), example_repo(folder / "repo")
        run_git(repo, "config", "gc.auto", "0")
        commit_files(repo, {f"assets/{n % 100}/{n}.bin": chance.randbytes(FILE_BYTES) for n in range(FILES)})
        run_git(repo, "repack", "-adq", "--window=0")  # as a clone would have it

        def first_turn():
            server.requests.clear()
            started = time.monotonic()
            done = rebut.run("run", "--file", EXAMPLE / "issue.md", "--repo", repo, "--model", "openai:mock")
            assert server.requests, done.stdout + done.stderr
            return server.requests[0].at - started

        return {"largeColdSeconds": first_turn(), "largeCachedSeconds": first_turn()}
