"""The disk stays bounded, and a full one costs no paid work."""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from rebut_cli.hosting.cleaning import clean_home, clean_when_due
from rebut_cli.hosting.home import Home
from rebut_cli.hosting.run_locks import Driver, RunLocks
from rebut_repo.cache import clean_cache
from rebut_repo.folders import scratch_folder
from rebut_schemas.run import RunSummary
from rebut_shared.store import Card
from tests.support.cli import Rebut
from tests.support.models import ModelServer
from tests.support.repos import write_files
from tests.support.tiny import ISSUE, script


def age(folder):
    for path in folder.rglob("*"):
        os.utime(path, (0, 0))


async def store_run(home, name, status, step, days):
    then = datetime.now(UTC) - timedelta(days)
    summary = RunSummary(run=name, status=status, title="", repo="", started=then, updated=then)
    await home.store("runs").append(name, 1, step)
    await home.store("runs").file(Card(name, 1, then, [status], summary.model_dump_json()))


async def test_only_what_no_unfinished_or_recent_run_needs_goes_by_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("REBUT_CACHE", str(tmp_path / "cache"))
    async with Home(tmp_path / "home") as home:
        names = ["old", "recent", "parked", "resumed", "submodule", "unheard", "diff"]
        blobs = {name: await home.blobs.put(name.encode()) for name in names}
        refer = {name: blob.model_dump_json() for name, blob in blobs.items()}
        index = (await home.blobs.put(refer["submodule"].encode())).model_dump_json()
        await store_run(home, "old", "delivered", f'{refer["old"]} {refer["recent"]} "id":"old-1"', 31)
        await store_run(home, "shown", "delivered", f'"diff":{refer["diff"]}', 400)
        await store_run(home, "recent", "failed", refer["recent"], 29)
        await store_run(home, "parked", "waiting", f'{refer["parked"]} "linked":{index} "id":"parked-1"', 400)
        await store_run(home, "resumed", "failed", refer["resumed"], 400)
        (locks := RunLocks(home.folder("runs"))).claim("resumed", Driver(url=""), {})
        home.callback(locks.release, "resumed")
        results = home.bucket("results-specialist")
        await results.write("old-1", b"{}")
        await results.write("parked-1", refer["unheard"].encode())
        age(home.path)
        blobs["in flight"] = await home.blobs.put(b"in flight")

        await clean_when_due(home)

        assert [name for name, blob in blobs.items() if not await home.blobs.bucket.read(blob.sha256)] == ["old"]
        assert [path.name for path in results.folder.iterdir()] == ["parked-1"]
        assert await clean_home(home, timedelta(0)) == len("recent" + "diff")


async def test_the_cache_loses_what_is_unused_or_abandoned(tmp_path):
    old = ["mirrors/a/HEAD", "mirrors/a.lock", "environments/a/b", "baselines/a.json", "checkouts/killed/a"]
    async with scratch_folder(tmp_path / "checkouts") as busy:
        write_files(tmp_path, dict.fromkeys([*old, "programs/bwrap"], "1234"))
        age(tmp_path)
        write_files(tmp_path, {"mirrors/new/HEAD": ""})
        assert clean_cache(tmp_path, 0) == 4 * len(old)
        assert busy.exists()
    left = [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()]
    assert sorted(left) == ["mirrors/new/HEAD", "programs/bwrap"]


@pytest.fixture
def small_disk(tmp_path):
    """A tmpfs that only a mount namespace has: its path there, its path from here, and how a command gets there."""
    (disk := tmp_path / "disk").mkdir()
    mount = ["sh", "-c", 'mount -t tmpfs -o size=96m tmpfs "$0" && echo && cat', disk]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "--map-root-user", "--mount", *mount], **pipes) as holder:
        assert holder.stdout.readline(), "this machine cannot make a mount namespace"
        enter = ["nsenter", "--target", str(holder.pid), "--user", "--mount", "--preserve-credentials"]
        yield disk, Path(f"/proc/{holder.pid}/root{disk}"), enter


def fill(file):
    assert os.statvfs(file.parent).f_blocks * os.statvfs(file.parent).f_frsize == 96 * 2**20
    with file.open("ab", buffering=0) as junk, pytest.raises(OSError, match="No space left"):  # noqa: PT012
        while True:
            junk.write(bytes(2**16))


@pytest.mark.toolchains
def test_a_full_disk_parks_a_run_at_no_cost_and_its_record_outlives_its_blobs(tmp_path, repo, small_disk):
    disk, seen, enter = small_disk
    asked = []

    def answer(request):
        asked.append((request.task, request.step))
        if asked[-1] == ("implement", 1):
            fill(seen / "junk")
        return script(request)

    with ModelServer(answer) as server:
        places = {"REBUT_HOME": f"{disk}/home", "REBUT_CACHE": f"{disk}/cache", "TMPDIR": str(disk)}
        rebut = Rebut(tmp_path, REBUT_VERIFIER__MUTATION_SECONDS="0", **places, **server.env)
        rebut.before = enter
        run = rebut.json("run", ISSUE, "--repo", repo, "--model", "openai:mock", exits=3)
        assert (run["stop"]["kind"], "is full" in run["stop"]["reason"]) == ("outage", True)
        assert "is full" in rebut.json("resume", run["run"], exits=2)["error"]["cause"]
        (seen / "junk").unlink()
        rebut.json("clean", "--keep-days", 0)
        run = rebut.json("resume", run["run"])
    assert (run["status"], run["warnings"], len(asked)) == ("delivered", [], len(set(asked)))

    assert (seen / "home" / "cleaned").exists()
    assert rebut.json("clean", "--keep-days", 0)["freedBytes"]["home"] > 0
    assert list((seen / "home" / "blobs").iterdir()) == []
    assert "because it has expired" in rebut.run("show", run["run"], "--html").stdout
    assert "has expired" in rebut.run("show", run["run"], "--diff").stderr
