"""`rebut verify` against one plain run of the same suite: natsort's, across its bug-fix release 8.0.2."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from benchmarks.mini import ratios
from tests.support.repos import make_repo, write_files

ROUNDS = 15
SETUP = "python3 -m venv .venv && .venv/bin/pip install -q pytest hypothesis pytest-mock"
TEST = ".venv/bin/python -m pytest -q tests --hypothesis-seed=0 --junitxml={junit}"


def release(version: str, folder: Path) -> dict[str, bytes]:
    options = ["--quiet", "--no-deps", "--no-binary", "natsort", "--dest", folder / version]
    subprocess.run([folder / "plain/.venv/bin/pip", "download", *options, f"natsort=={version}"], check=True)
    with tarfile.open(next((folder / version).glob("*.tar.gz"))) as archive:
        files = (member for member in archive if member.isfile() and ".egg-info" not in member.name)
        return {member.name.partition("/")[2]: archive.extractfile(member).read() for member in files}


def timed(command: list, **options) -> tuple[float, bytes]:
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False, **options)
    return time.perf_counter() - start, done.stdout


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder, plain = Path(name), Path(name, "plain")
        plain.mkdir()
        subprocess.run(SETUP, shell=True, cwd=plain, check=True)
        old, new = release("8.0.1", folder), release("8.0.2", folder)
        change = {path: text for path, text in new.items() if path.startswith(("tests/", "natsort/"))}
        repo = make_repo(folder / "repo", {**old, "rebut.toml": f"setup = '{SETUP}'\ntest = '{TEST}'\n"}, change)
        write_files(plain, old | change)
        environment = {**os.environ, "REBUT_HOME": f"{folder}/home", "REBUT_CACHE": f"{folder}/cache"}

        def suite() -> float:
            return timed(["sh", "-c", TEST.format(junit="report.xml")], cwd=plain)[0]

        def verify(cached: bool) -> float:
            if not cached:
                shutil.rmtree(folder / "cache" / "baselines", ignore_errors=True)
            options = ["--repo", repo, "--base", "main", "--head", "head", "--no-mutation", "--json"]
            seconds, output = timed([Path(sys.executable).with_name("rebut"), "verify", *options], env=environment)
            evidence = json.loads(output)
            assert (evidence["verdict"], evidence["runs"][0]["cached"]) == ("proven", cached), evidence
            return seconds

        # Neither side is charged for installing the environment, or for its first start.
        suite()
        verify(cached=False)
        rounds = [(suite(), verify(cached=False), verify(cached=True)) for _ in range(ROUNDS)]
    return {
        **ratios("verifyVsSuite", [(cold, alone) for alone, cold, _ in rounds]),
        **ratios("verifyCachedVsSuite", [(cached, alone) for alone, _, cached in rounds]),
        "verifySuiteSeconds": statistics.median(alone for alone, _, _ in rounds),
    }
