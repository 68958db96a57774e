"""Every name here leads to a listener of the test's own, and none is really looked up."""

import asyncio
import os
import shutil
from contextlib import suppress
from types import SimpleNamespace

import pytest

from rebut_repo.languages.registry import LANGUAGES
from rebut_repo.project import SetupFailed, setup_network
from rebut_repo.sandbox import Grants, proxy
from rebut_repo.sandbox.addresses import Address
from rebut_repo.sandbox.hosts import HostRules
from rebut_repo.sandbox.indexes import PROXY_SETTING
from tests.support.programs import conda_program, npm_package
from tests.support.repos import load_project

PUBLIC, CACHE, INTERNAL = "8.8.8.8", "10.0.0.1", "10.0.0.2"
NAMES = {
    **dict.fromkeys(["cdn.test", "new.test"], (PUBLIC,)),
    **dict.fromkeys(["index.test", "files.test"], (CACHE,)),
    "internal.test": (INTERNAL,),
    "mixed.test": ("127.0.0.1", PUBLIC),
    "127.0.0.1": ("127.0.0.1",),
}
TOOLS = {
    **dict.fromkeys(["pip", "npm", "corepack", "git"]),
    "uv": lambda: conda_program("uv", "uv").parent,
    "go": lambda: conda_program("go-nocgo", "go").parent,
    "cargo": lambda: conda_program("rust", "cargo").parent,
    "mvn": lambda: conda_program("maven", "mvn").parent,
    "gradle": lambda: conda_program("gradle", "gradle").parent,
    "pnpm": lambda: npm_package("pnpm@9") / ".bin",
    "yarn": lambda: npm_package("yarn@1") / ".bin",
}
FETCH = """
import sys, urllib.request
for url in open("urls").read().split():
    print(urllib.request.urlopen(url).read().decode())
"""


@pytest.fixture
async def world(monkeypatch):
    """Stands in for name look-ups and routes: whatever address the proxy dials, one loopback listener answers."""
    seen = SimpleNamespace(requests=[], dialled=[], looked_up=[], probes=[])

    async def answer(reader, writer):
        if not (head := await reader.read(1)).isalpha():  # it speaks no TLS
            return writer.close()
        head += await reader.readuntil(b"\r\n\r\n")
        seen.requests.append(head.decode())
        target = head.split()[1].decode().partition("?to=")[2]
        status = f"302 Found\r\nLocation: {target}" if target else "404 Not Found" if b"/absent" in head else "200 OK"
        writer.write(f"HTTP/1.1 {status}\r\nContent-Length: 2\r\n\r\nhi".encode())
        return writer.close()

    async def look_up(host):
        seen.looked_up.append(host)
        return list(NAMES.get(host, ()))

    async def connect(numbers, port):
        seen.dialled += numbers
        return await asyncio.open_connection("127.0.0.1", seen.port)

    for name in filter(PROXY_SETTING.fullmatch, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setattr(proxy, "look_up", look_up)
    monkeypatch.setattr(proxy, "connect", connect)
    monkeypatch.setattr(proxy, "scope_from_here", proxy.scope_of)
    monkeypatch.setattr(setup_network, "probes_for", lambda *_: seen.probes)
    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        seen.port = server.sockets[0].getsockname()[1]
        yield seen


async def ask(rules, request):
    async def serve(reader, writer):
        await proxy.Proxy(rules).serve((reader, writer))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1") as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        writer.write(request.encode())
        answer = await reader.read()
        writer.close()
    return answer.decode()


def get(url):
    return f"GET {url} HTTP/1.1\r\nHost: elsewhere.test\r\n\r\n"


def tunnel(address):
    return f"CONNECT {address} HTTP/1.0\r\n\r\n{get('/')}"


@pytest.mark.parametrize(
    ("request_", "status", "dialled"),
    [
        (get("http://cdn.test/a?b"), 200, [PUBLIC]),
        (tunnel("mixed.test:443"), 200, [PUBLIC]),
        (tunnel("files.test:443"), 200, [CACHE]),
        (tunnel("files.test:5432"), 403, []),
        (tunnel("internal.test:443"), 403, []),
        (get("http://0x7f.1/"), 403, []),
        (tunnel("[::ffff:127.0.0.1]:80"), 403, []),
        (get("/"), 400, []),
        (tunnel("cdn.test:99999"), 400, []),
    ],
)
async def test_the_proxy_dials_only_what_it_checked(world, request_, status, dialled):
    answer = await ask(HostRules({Address("index.test", 443)}), request_)
    assert (int(answer.split()[1]), answer.endswith("hi"), world.dialled) == (status, status == 200, dialled)


async def test_an_upstream_proxy_gets_its_password_and_only_checked_requests(world, monkeypatch):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://me:p%40ss@127.0.0.1:{world.port}")
    assert (await ask(HostRules(), get("http://cdn.test/a") + get("http://internal.test/"))).endswith("hi")
    assert (await ask(HostRules(), "CONNECT only-upstream.test:443 HTTP/1.0\r\n\r\n")).endswith("hi")
    assert " 403 " in await ask(HostRules(), tunnel("internal.test:443"))
    assert [each.split()[1] for each in world.requests] == ["http://cdn.test/a", "only-upstream.test:443"]
    assert all("Basic bWU6cEBzcw==" in each and "elsewhere" not in each for each in world.requests)


async def load(tmp_path, urls, **settings):
    files = {"rebut.toml": "setup = 'python3 fetch.py > fetched'", "fetch.py": FETCH, "urls": urls}
    return await load_project(tmp_path / "repo", files, **settings)


async def set_up(project, base, urls):
    async with project.prepare(await project.workspaces.commit(base, {"urls": urls.encode()})) as session:
        return (session.path / "fetched").read_text().split()


async def test_a_change_reaches_the_hosts_of_the_base_and_those_granted(tmp_path, world):
    project, base = await load(tmp_path, "http://cdn.test/1", grants=Grants(hosts=["internal.test"]))

    assert await set_up(project, base, "http://cdn.test/2 http://internal.test/") == ["hi", "hi"]
    with pytest.raises(SetupFailed, match=r"refused new\.test:80 \(the base's set-up does not use it\).*grants\.hosts"):
        await set_up(project, base, "http://cdn.test/?to=http://new.test/")
    assert "new.test" not in world.looked_up
    assert project.grants == ["host internal.test for set-up"]


async def test_set_up_has_no_way_around_the_proxy(tmp_path, world):
    direct = f"exec 3<>/dev/tcp/127.0.0.1/{world.port}"
    granted = Grants(ports=[f"127.0.0.1:{world.port}"])
    project, base = await load_project(tmp_path / "repo", {"rebut.toml": f"setup = '{direct}'"}, grants=granted)
    with pytest.raises(SetupFailed, match="Connection refused"):
        await project.prepare(base).__aenter__()


async def test_a_first_dependency_comes_from_where_the_package_manager_looks(tmp_path, world):
    world.probes.append(
        "python3 -c 'import urllib.request as r; r.urlopen(\"http://index.test/?to=http://cdn.test/\")'"
    )
    project, base = await load(tmp_path, "")
    assert await set_up(project, base, "http://index.test/first http://cdn.test/first") == ["hi", "hi"]


@pytest.mark.toolchains
@pytest.mark.parametrize(
    "command",
    [
        "python3 -m pip download --trusted-host cdn.test --index-url $URL absent",
        "uv pip install --target out --index-url $URL absent",
        "npm view --registry $URL absent",
        "pnpm view --registry $URL absent",
        "yarn info --registry $URL absent",
        "COREPACK_NPM_REGISTRY=$URL corepack pnpm@9.0.0 --version",
        "GOPROXY=$URL go mod download absent.test/absent@latest",
        "CARGO_REGISTRIES_A_INDEX=sparse+$URL/ cargo install --registry a absent",
        'echo "<settings><mirrors><mirror><id>a</id><mirrorOf>*</mirrorOf><url>$URL</url></mirror></mirrors>'
        '</settings>" > s.xml; mvn -s s.xml -Dmaven.repo.local=/tmp/m2 absent:absent:1:absent',
        """echo "buildscript { repositories { maven { url = '$URL'; allowInsecureProtocol = true } };"""
        """ dependencies { classpath 'a:a:1' } }" > build.gradle; gradle -g /tmp/gradle --no-daemon help""",
        "git clone $URL",
    ],
    ids=lambda command: next(word for word in command.split() if word in TOOLS),
)
async def test_every_package_manager_finds_the_proxy(tmp_path, world, monkeypatch, command):
    tool = next(word for word in command.split() if word in TOOLS)
    if TOOLS[tool] and (tool == "uv" or not shutil.which(tool)):
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{TOOLS[tool]()}")
    toml = f"setup = '''URL=http://cdn.test/absent; {command}'''"
    project, base = await load_project(tmp_path / "repo", {"rebut.toml": toml})
    with suppress(SetupFailed):
        async with project.prepare(base):
            pass
    assert any("/absent" in request for request in world.requests)


@pytest.mark.toolchains
@pytest.mark.parametrize("tool", ["pip", "npm", "go", "cargo"])
async def test_a_package_manager_is_asked_for_its_default_index(tmp_path, world, monkeypatch, tool):
    if TOOLS[tool] and not shutil.which(tool):
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{TOOLS[tool]()}")
    monkeypatch.setenv("PIP_RETRIES", "0")
    probe = next(probe for language in LANGUAGES for probe in language.index_probes if tool in probe.split())
    project, base = await load_project(tmp_path / "repo", {"a": ""})
    network = setup_network.SetupNetwork(project.workspaces, project.sandbox, base)
    found = await network._ask(f"export npm_config_fetch_retries=0 CARGO_NET_RETRY=0; {probe}")
    assert 443 in {address.port for address in found}
