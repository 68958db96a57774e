import os
import socket
from uuid import uuid4

import pytest

from rebut_repo.sandbox import Grants, SandboxSettings, Shell
from rebut_repo.sandbox.process import KEPT_BYTES
from rebut_shared.errors import RebutError
from tests.repo.processes import is_running, until
from tests.support.repos import write_files

SECRET = "canary-4f1d"


@pytest.fixture
def run(checkout):
    async def run(command, settings=None, **options):
        return (
            await SandboxSettings(**settings or {}).make_sandbox().run(command, checkout, **{"timeout": 60, **options})
        )

    return run


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return tmp_path / "home"


async def test_secrets_are_hidden_and_toolchains_under_the_home_folder_are_not(run, home, monkeypatch):
    tools = {".nvm/v22/bin/node": "#!/bin/sh\ncat $(dirname $0)/../lib/name", ".nvm/v22/lib/name": "my node"}
    secrets = dict.fromkeys([".ssh/key", ".cargo/credentials.toml", ".local/share/keyring"], SECRET)
    shared = {
        ".cargo/bin/cargo": "#!/bin/sh",
        ".local/bin/uv": "#!/bin/sh",
        ".local/lib/x": "",
        "bin/make": "#!/bin/sh",
    }
    write_files(home, {**tools, **secrets, **shared})
    folders = [str(home / name) for name in (".nvm/v22/bin", ".cargo/bin", ".local/bin", "bin", ".")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))
    monkeypatch.setenv("API_KEY", SECRET)

    done = await run(f"node; env; cat /proc/*/environ; grep -r '' {home}; grep CapEff /proc/self/status", network=True)

    assert b"my node" in done.output
    assert SECRET.encode() not in done.output
    assert done.output.endswith(b"CapEff:\t0000000000000000\n")


async def test_index_settings_reach_set_up_and_their_credentials_need_a_grant(run, home, monkeypatch):
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
    pip = f"[global]\nextra-index-url = https://me:{SECRET}@private.example/simple\ntrusted-host = mirror.example\n"
    write_files(home, {".config/pip/pip.conf": pip, ".npmrc": f"//private.example/:_authToken={SECRET}\n"})
    command, granted = "env; cat ~/.npmrc", {"grants": Grants(private_index=True)}

    plain = (await run(command, network=True, installing=True)).unmasked.decode()

    assert "PIP_TRUSTED_HOST=mirror.example" in plain
    assert SECRET not in plain
    assert (await run(command, granted, network=True, installing=True)).unmasked.decode().count(SECRET) == 2
    assert SECRET not in (await run(command, granted, network=True)).unmasked.decode()
    assert SECRET not in (await run(command, granted)).unmasked.decode()


async def test_granted_variables_and_mounts_are_let_in(run, tmp_path, monkeypatch):
    write_files(tmp_path, {"data/rows": "rows"})
    monkeypatch.setenv("DATABASE", "db")
    grants = Grants(variables=["DATABASE"], mounts=[tmp_path / "data"])
    done = await run(f"echo $DATABASE; cat {tmp_path}/data/rows; ! touch {tmp_path}/data/x 2>&-", {"grants": grants})
    assert (done.exit_code, done.output) == (0, b"db\nrows")
    assert grants.names() == ["variable DATABASE", f"mount {tmp_path}/data"]


async def test_only_the_checkout_and_its_own_folders_can_be_written(run, checkout, tmp_path):
    places = f"/ /usr /etc /dev /proc/sys/kernel/hostname .git {checkout.repo}/objects /workspace /tmp ~"
    writable = f"for place in {places}; do test -w $place && echo $place; done"
    assert (await run(writable)).output.split() == [b"/workspace", b"/tmp", b"/home/rebut"]
    assert b"/workspace" not in (await run(writable, read_only=True)).output
    await run(f"echo x > {tmp_path}/escaped; echo x > {tmp_path}/repo/a")
    assert not (tmp_path / "escaped").exists()
    assert (tmp_path / "repo" / "a").read_text() == "1"


async def test_a_loopback_listener_is_reached_only_with_the_network(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"exec 3<>/dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        assert not (await run(connect)).ok
        assert (await run(connect, network=True)).ok
        assert (await run(connect, {"grants": Grants(network=True)})).ok
        assert not (await run(connect, {"grants": Grants(network=True)}, network=False)).ok


async def test_a_process_that_leaves_its_group_does_not_outlive_the_limit(run):
    marker = uuid4().hex
    assert (await run(f"setsid sh -c 'sleep 60; : {marker}' & wait", timeout=0.5)).timed_out
    await until(lambda: not is_running(marker))


async def test_memory_cannot_be_filled_by_one_process_or_by_many(run):
    small = {"sandbox_memory_mb": 100}
    assert b"MemoryError" in (await run(["python3", "-c", "b'x' * 300_000_000"], small)).output
    hog = "python3 -c \"import time; kept = b'x' * 50_000_000; time.sleep(60)\""
    done = await run(f"{hog} & {hog} & {hog} & wait", small)
    assert not done.ok
    assert b"more than 100 MB of memory" in done.output


async def test_a_broken_sandbox_is_refused_with_how_to_mend_it(run, tmp_path, monkeypatch):
    write_files(tmp_path, {"bin/bwrap": "#!/bin/sh\necho 'bwrap: No permissions to create a namespace'; exit 1"})
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    with pytest.raises(RebutError, match=r"No permissions.*user namespaces.*--sandbox none"):
        await run("true")


@pytest.fixture
async def shell():
    yield (shell := Shell())
    await shell.close()


async def test_a_shell_keeps_its_sandbox_and_nothing_else_of_a_command(run, shell):
    marker, namespace = uuid4().hex, "readlink /proc/self/ns/pid"
    first = await run(f"{namespace}; cd /tmp; export A=1; setsid sh -c 'sleep 60; : {marker}' & exit 7", shell=shell)
    await until(lambda: not is_running(marker))
    second = await run(f"{namespace}; cat; printf %s $PWD$A >&2", shell=shell)

    assert (first.exit_code, second.exit_code, second.output) == (7, 0, first.output + b"/workspace")


@pytest.mark.parametrize("command", ["echo begun; sleep 60", "echo begun; kill -9 $PPID"])
async def test_a_shell_that_was_ended_starts_again(run, shell, command):
    await run("true", shell=shell)
    ended = await run(command, shell=shell, timeout=1)
    assert (ended.ok, ended.output) == (False, b"begun\n")
    assert (await run("echo again", shell=shell)).output == b"again\n"


async def test_a_shell_finds_the_end_of_a_loud_command(run, shell):
    for _ in range(5):
        done = await run("yes & head -c 3000000 /dev/zero", shell=shell)
        assert done.ok
        assert len(done.output) < 2 * KEPT_BYTES + 100
