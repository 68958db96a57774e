import asyncio
import os
import shutil

import pytest

from rebut_repo.project.config import parse_config
from rebut_repo.sandbox import Grants, SandboxSettings, ServiceFailed
from rebut_shared.errors import RebutError
from tests.support.programs import conda_program
from tests.support.repos import load_project

SERVER = """
import os, socket, sys
with socket.create_server(("127.0.0.1", 7700)) as server:
    while True:
        with server.accept()[0] as client:
            if client.recv(1):
                open(f"{sys.argv[1]}/{len(os.listdir(sys.argv[1]))}", "w").close()
                client.sendall(b"%d" % len(os.listdir(sys.argv[1])))
"""
COUNTER = """
[services.counter]
command = "python3 server.py {data}"
port = 7700
variables = { COUNTER = "127.0.0.1/7700" }
"""
ASK = "exec 3<>/dev/tcp/$COUNTER; printf . >&3; cat <&3"


async def load(tmp_path, toml, change=None, **settings):
    files = {"rebut.toml": f"setup = ''\n{toml}", "server.py": SERVER}
    return await load_project(tmp_path / "repo", files, change, **settings)


async def test_the_services_of_the_base_start_afresh_for_every_command(tmp_path):
    project, head = await load(tmp_path, COUNTER, {"rebut.toml": ""})
    async with project.prepare(head) as session:
        first = await session.run(f"{ASK}; {ASK}; cat; exit 3", stdin=b"!")
        second = await session.run(ASK, quickly=True)
    assert (first.output, first.exit_code, second.output) == (b"12!", 3, b"1")
    assert project.services == ["counter (python3 server.py {data})"]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("no-such-server", r"(?s)search ended with exit code 127.*not found.*grants\.mounts"),
        ("echo warming; sleep 60", r"search did not listen on port 7700 within 2 seconds:\nwarming"),
    ],
)
async def test_a_service_that_does_not_start_is_an_error_with_its_log(tmp_path, command, said):
    limit = "timeout = 2" if "sleep" in command else ""
    project, base = await load(tmp_path, f"[services.search]\ncommand = '{command}'\nport = 7700\n{limit}")
    async with project.prepare(base) as session:
        with pytest.raises(ServiceFailed, match=said):
            await session.run("touch ran", timeout=0.1)
        assert not (session.path / "ran").exists()


async def test_a_missing_server_is_named_with_its_package(tmp_path, monkeypatch):
    project, base = await load(tmp_path, "[services.redis]")
    async with project.prepare(base) as session:
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(tmp_path))
            with pytest.raises(ServiceFailed, match=r"redis is not installed.*apt install redis-server"):
                await session.run("true")


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("[services.postgresql]", "only postgres and redis are known"),
        ("[services.search]\ncommand = 'x'", "needs a command and a port"),
        ("[services.redis]\nuser = 'me'", "takes no user"),
        ("[services.postgres]\ndatabase = 'a\"; b'", "database"),
        ("[grants]\nports = ['5432']", "not a host and a port"),
        ("[grants]\nports = ['a:5432', 'b:5432']", "a port of its own"),
    ],
)
def test_a_wrong_service_or_port_is_explained(toml, said):
    with pytest.raises(RebutError, match=said):
        parse_config(toml.encode())


async def test_a_granted_port_is_the_only_one_that_is_reached(checkout):
    async def echo(reader, writer):
        writer.write(await reader.readline())
        writer.close()

    async with (
        await asyncio.start_server(echo, "127.0.0.1") as one,
        await asyncio.start_server(echo, "127.0.0.1") as two,
    ):
        granted, other = (server.sockets[0].getsockname()[1] for server in (one, two))
        sandbox = SandboxSettings(grants=Grants(ports=[f"127.0.0.1:{granted}"])).make_sandbox()
        ask = "exec 3<>/dev/tcp/127.0.0.1/{} && echo hello >&3 && cat <&3".format

        assert (await sandbox.run(ask(granted), checkout, timeout=60)).output == b"hello\n"
        assert b"refused" in (await sandbox.run(ask(other), checkout, timeout=60)).output
        assert b"refused" in (await sandbox.run(ask(granted), checkout, timeout=60, network=False)).output
    assert sandbox.grants.names() == [f"port 127.0.0.1:{granted}"]


async def test_a_granted_name_leads_to_its_forward(checkout):
    sandbox = SandboxSettings(grants=Grants(ports=["db.test:5432"])).make_sandbox()
    done = await sandbox.run(
        ["python3", "-c", "import socket; print(socket.gethostbyname('db.test'))"], checkout, timeout=60
    )
    assert done.output == b"127.0.0.1\n"


@pytest.mark.toolchains
@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
async def test_postgres_and_redis_are_fresh_for_runs_side_by_side(tmp_path, monkeypatch, sandbox):
    if not shutil.which("redis-server"):
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{conda_program('redis-server', 'redis-server').parent}")
    toml = "[services.postgres]\nuser = 'app'\ndatabase = 'shop'\n[services.redis]"
    project, base = await load(tmp_path, toml, sandbox=sandbox)
    use = """
        psql -qc 'create table t as select current_user, current_database()' && psql -Atc 'table t' $DATABASE_URL
        PGPASSWORD=wrong psql -c '' 2>/dev/null && echo any password
        redis-cli -u $REDIS_URL incr runs
    """

    async def twice():
        async with project.prepare(base) as session:
            return [(await session.run(use)).output for _ in range(2)]

    expected = b"app|shop\n1\n" if sandbox == "none" else b"app|shop\nany password\n1\n"
    assert await asyncio.gather(twice(), twice()) == [[expected] * 2] * 2
