import asyncio
from itertools import product

import httpx
import pytest

from rebut_gateway.access import for_local_use, sign_in_link
from rebut_gateway.app import serve
from rebut_gateway.settings import GatewaySettings
from rebut_gateway.starting import reach
from rebut_shared.errors import RebutError
from tests.gateway.stage import TOKEN, settings, staged


@pytest.fixture
async def stranger(stage):
    async with httpx.AsyncClient(base_url=stage.url, verify=False) as client:
        yield client


async def test_every_route_needs_a_token(stranger):
    paths = (await stranger.get("/openapi.json")).json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path.startswith("/api/")]
    assert len(routes) == 14
    for method, path in [*routes, *product(["get"], ["/", "/runs/x", "/priors", "/spend", "/new"])]:
        for given in (None, "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é".encode()):
            headers = {"Authorization": given} if given else {}
            response = await stranger.request(method, path.format(run="x", sha256="0"), headers=headers)
            assert response.status_code == 401, (method, path, given)


async def test_the_link_and_the_form_sign_in_with_a_cookie_that_is_not_the_token(stage, stranger):
    assert (await stranger.get(sign_in_link(stage.url, "wrong"))).status_code == 401
    assert not stranger.cookies
    cookie = (await stranger.get(sign_in_link(stage.url, TOKEN))).headers["set-cookie"]
    assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, TOKEN in cookie) == (True, True, False)
    assert (await stranger.get("/api/runs")).status_code == 200
    await stranger.post("/sign-out")
    assert (await stranger.get("/api/runs")).status_code == 401
    for asked, reached in (("/runs/x", "/runs/x"), ("//other.test", "/"), ("https://other.test/priors", "/")):
        response = await stranger.post("/sign-in", data={"token": f" {TOKEN}\r\n", "destination": asked})
        assert response.headers["location"] == reached


async def test_signing_out_ends_that_sign_in_alone_on_every_replica_with_its_streams(stage, stranger):
    name, host = await stage.waiting(), {"Host": "localhost"}

    async def sign_in(**cookie):
        stranger.cookies.clear()
        response = await stranger.get(sign_in_link(stage.url, TOKEN), headers=host | cookie)
        return host | {"Cookie": response.headers["set-cookie"].partition(";")[0]}

    copied, other = await sign_in(), await sign_in()
    async with serve(stage.bus, settings()) as replica, asyncio.timeout(60):
        async with stranger.stream("GET", f"{replica}/api/runs/{name}/events", headers=copied) as stream:
            lines = stream.aiter_lines()
            await anext(lines)
            await stranger.post("/sign-out", headers=await sign_in(**copied))
            await stage.client.post(f"/api/runs/{name}/cancel")
            assert not [line async for line in lines if "run-ended" in line]
        for url, (cookie, status) in product((stage.url, replica), ((copied, 401), (other, 200))):
            assert (await stranger.get(f"{url}/api/runs", headers=cookie)).status_code == status
    assert (await stranger.get("/api/runs", headers=await sign_in(**copied))).status_code == 200


async def test_other_sites_and_host_names_are_refused_even_with_a_token(bus, tmp_path):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    async with staged(bus, tmp_path, url="https://rebut.test") as stage:
        for method, path, headers, status in [
            ("GET", "/api/runs", {"Origin": stage.url, "Sec-Fetch-Site": "same-origin"}, 200),
            ("GET", "/api/runs", {"Host": "rebut.test", "Origin": "https://rebut.test"}, 200),
            ("GET", "/api/runs", {"Host": "[::1]:80"}, 200),
            ("GET", "/", link, 200),
            ("GET", "/healthz", {"Host": "pod.test"}, 200),
            ("GET", "/api/runs", link, 403),
            ("POST", "/sign-in", link, 403),
            ("GET", "/", link | {"Sec-Fetch-Dest": "iframe"}, 403),
            ("GET", "/api/runs", {"Sec-Fetch-Site": "same-site"}, 403),
            ("POST", "/api/runs/x/cancel", {"Origin": "http://127.0.0.1:1"}, 403),
            ("POST", "/api/runs/x/cancel", {"Origin": "null"}, 403),
            ("GET", "/", {"Host": "other.test"}, 403),
            ("GET", "/", {"Host": "localhost.other.test"}, 403),
            ("GET", "/", {"Host": "localhost:1@other.test"}, 403),
        ]:
            response = await stage.client.request(method, path, headers=headers)
            assert response.status_code == status, (path, headers)
            assert "default-src 'none'" in response.headers["content-security-policy"]
        signed_in = await stage.client.get(f"/sign-in?token={TOKEN}", headers={"Host": "rebut.test"})
        assert "Secure" in signed_in.headers["set-cookie"]


def test_tokens_come_from_a_variable_and_a_short_one_is_refused_unseen(monkeypatch):
    monkeypatch.setenv("REBUT_GATEWAY__TOKENS", f"{TOKEN}, {'1' * 20}\n")
    monkeypatch.setenv("REBUT_GATEWAY__GITEA_SECRET", "123")
    gateway = GatewaySettings.load().gateway
    assert [token.get_secret_value() for token in gateway.tokens] == [TOKEN, "1" * 20]
    assert gateway.gitea_secret.get_secret_value() == "123"
    monkeypatch.setenv("REBUT_GATEWAY__TOKENS", "hunter2")
    with pytest.raises(RebutError, match="at least 16") as raised:
        GatewaySettings.load()
    assert "hunter2" not in str(raised.value)


def test_local_use_binds_loopback_and_allows_the_given_folder(tmp_path):
    folder = tmp_path / "app [old]"
    settings, token = for_local_use(GatewaySettings(gateway={"host": "gateway.test"}), 0, [folder])
    gateway = settings.gateway
    assert (gateway.host, gateway.port, gateway.tokens[0].get_secret_value()) == ("127.0.0.1", 0, token)
    assert reach(str(folder), gateway.repositories) == str(folder)
