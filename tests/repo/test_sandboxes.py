"""The contract that every registered sandbox meets."""

import asyncio
from functools import partial
from pathlib import Path
from uuid import uuid4

import pytest

from rebut_repo.sandbox import Grants, Mount, SandboxSettings, Shell, disk_limit
from rebut_repo.sandbox.process import KEPT_BYTES
from rebut_repo.sandbox.settings import SANDBOXES
from rebut_shared.errors import RebutError
from tests.repo.processes import is_running, until
from tests.support.repos import write_files


@pytest.fixture(params=SANDBOXES)
def sandbox(request):
    return SandboxSettings(sandbox=request.param, grants=Grants(variables=["GRANTED"])).make_sandbox()


@pytest.fixture
def run(sandbox, checkout):
    return partial(sandbox.run, checkout=checkout, timeout=60)


async def test_a_command_finds_each_path_where_the_sandbox_says(sandbox, checkout, run, tmp_path):
    await sandbox.check()
    write_files(tmp_path, {"lent/file": "lent"})
    write_files(checkout.path, {"sub/bin/tool": "#!/bin/sh\necho tool"})
    mounts = [Mount(tmp_path / "lent", Path("/run/lent"))]
    lent = sandbox.inside(checkout, tmp_path / "lent/file", mounts)
    command = f"pwd; echo $HOME $TMPDIR; tool; cat {lent}; touch made ~/made $TMPDIR/made"

    done = await run(command, directory="sub", mounts=mounts, programs=[checkout.path / "sub/bin"])

    places = [checkout.path / "sub", checkout.home, checkout.tmp]
    assert done.output.decode().split() == [*(str(sandbox.inside(checkout, at)) for at in places), "tool", "lent"]
    assert all((place / "made").exists() for place in places)


async def test_only_granted_and_given_variables_are_set(run, monkeypatch):
    monkeypatch.setenv("GRANTED", "granted")
    monkeypatch.setenv("API_KEY", "secret")
    assert (await run("echo $GRANTED $GIVEN $API_KEY", env={"GIVEN": "given"})).output == b"granted given\n"


async def test_it_hides_the_machine_exactly_if_it_claims_to(sandbox, run, tmp_path):
    assert (await run(["test", "-e", str(tmp_path / "repo")])).ok != sandbox.isolates


async def test_exit_codes_are_a_shells_with_or_without_a_kept_one(run):
    shell = Shell()
    for kept in (None, shell):
        assert [(await run(command, shell=kept)).exit_code for command in ("exit 7", "kill -9 $$")] == [7, 137]
    await shell.close()


async def test_nothing_outlives_its_limit(run):
    marker = uuid4().hex
    done = await run(f"sh -c 'sleep 60; : {marker}' & wait", timeout=0.5)
    assert done.timed_out
    assert done.seconds < 30
    await until(lambda: not is_running(marker))


async def test_nothing_outlives_a_cancelled_command(run, checkout):
    marker = uuid4().hex
    running = asyncio.create_task(run(f"touch started; sleep 60; : {marker}"))
    await until((checkout.path / "started").exists)
    running.cancel()
    await asyncio.wait([running])
    await until(lambda: not is_running(marker))


async def test_output_is_exact_and_bounded_and_input_is_not(run):
    assert (await run(r"printf '\377\376\0'")).output == b"\xff\xfe\0"
    output = (await run("echo start; head -c 20000000 /dev/zero; echo end")).output
    assert len(output) < 2 * KEPT_BYTES + 100
    assert (output[:5], output[-4:]) == (b"start", b"end\n")
    assert b"[%d bytes left out]" % (20_000_010 - 2 * KEPT_BYTES) in output
    assert (await run("wc -c", stdin=b"x" * 300_000)).output == b"300000\n"
    assert (await run("true", stdin=b"x" * 300_000)).ok
    with pytest.raises(RebutError, match="Put the text in a file"):
        await run("echo " + "x" * 300_000)


@pytest.mark.parametrize(
    "command",
    [
        "head -c 40000000 /dev/zero > ~/big",
        "for n in 1 2 3 4; do head -c 10000000 /dev/zero > $TMPDIR/$n; done; sleep 60",
        "exec 3> big; rm big; head -c 40000000 /dev/zero >&3; sleep 60",
    ],
)
async def test_a_command_is_stopped_at_its_share_of_the_disk(sandbox, run, command, monkeypatch):
    monkeypatch.setattr(disk_limit, "RECOUNT_SECONDS", 0)  # other tests free room meanwhile
    sandbox.disk_mb = 20
    done = await run(command)
    assert (done.exit_code, done.timed_out) == (137, False)
    assert done.tail().endswith("[Stopped: more than 20 MB on disk (sandbox_disk_mb)]")
