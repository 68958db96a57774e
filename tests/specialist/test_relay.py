"""The relay, with a plain HTTP client in a coding agent's place. tests/agents has the real programs."""

import asyncio
import json
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest

from rebut_schemas.budget import Allowance
from rebut_shared.errors import Outage, RebutError
from rebut_specialist.engines.choice import Engines
from rebut_specialist.engines.programs.relay import LAST_STEP, ROUTES, Relay
from rebut_specialist.models.connection import Connection
from rebut_specialist.models.prices import PriceList
from rebut_specialist.models.provider import Provider
from rebut_specialist.settings import Endpoint, Price, SpecialistSettings
from rebut_specialist.turn.meter import Meter, Spent
from tests.support.models import KEY, HttpError, ModelServer, Raw

CHAT, MESSAGES, RESPONSES = ROUTES
each_format = pytest.mark.parametrize("path", ROUTES)


@pytest.fixture
def server(monkeypatch):
    with ModelServer(lambda _: "An answer.") as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@asynccontextmanager
async def relayed(path, **allowance):
    """The relay, and a function that makes one call through it."""
    provider = Provider.find("agent", "anthropic" if path == MESSAGES else "openai", Endpoint(retries=2))
    prices = PriceList("", "", None, Price(input=1000, output=1000))
    relay = Relay(Connection(provider), Meter(Allowance(**allowance)), lambda _: prices)

    async def call(to=path, token=relay.token, content=None, **fields):
        said = {"input" if path == RESPONSES else "messages": [{"role": "user", "content": "Hello. " * 200}]}
        content = content or json.dumps({"model": "mock", "stream": True, **said, **fields})
        return await client.post(f"http://relay{to}", content=content, headers={"authorization": f"Bearer {token}"})

    with tempfile.TemporaryDirectory() as folder:
        transport = httpx.AsyncHTTPTransport(uds=f"{folder}/relay", verify=False)
        async with relay.listening(Path(folder, "relay")), httpx.AsyncClient(transport=transport) as client:
            yield relay, call


@each_format
async def test_a_call_gets_the_key_and_is_counted_and_the_last_one_is_told_to_reply(server, path):
    async with relayed(path, steps=2) as (relay, call):
        assert "swer." in (await call()).text
        await call(stream=path == RESPONSES)
        await asyncio.gather(call(), return_exceptions=True)
    assert [asked.last.endswith(LAST_STEP) for asked in server.requests] == [False, True]
    assert "made 2 calls" in relay.stop.result().cause
    assert KEY in str(server.requests[0].headers)
    assert relay.token not in str(server.requests[0].headers)
    usage = relay.meter.usage
    assert (usage.tokens, usage.estimated) == (sum(asked.charged for asked in server.requests), False)
    assert usage.dollars == pytest.approx(usage.tokens / 1000)


@pytest.mark.parametrize("allowance", [{"tokens": 1200}, {"dollars": 1.2}])
async def test_calls_at_once_cannot_spend_the_same_remainder(server, allowance):
    async with relayed(MESSAGES, **allowance) as (relay, call):
        thinking = {"type": "enabled", "budget_tokens": 30_000}
        await asyncio.gather(*(call(max_tokens=32_000, thinking=thinking) for _ in range(6)), return_exceptions=True)
    assert isinstance(relay.stop.result(), Spent)
    first, second = (asked.body for asked in server.requests)
    assert 850 > first["max_tokens"] > second["max_tokens"] + 300
    assert first["thinking"] == {"type": "disabled"}


async def test_nothing_but_a_call_to_the_model_with_the_agents_own_tools_is_relayed(server):
    async with relayed(RESPONSES) as (relay, call):
        refused = [
            await call(token="other"),
            await call(to="/v1/files"),
            await call(content="["),
            await call(tools=[1]),
        ]
        assert [response.status_code for response in refused] == [401, 404, 400, 400]
        assert not server.requests
        tools = [{"type": "web_search"}, {"type": "mcp"}, {"type": "function", "name": "web_page"}]
        item = {"type": "additional_tools", "role": "user", "tools": [{"type": "namespace", "tools": tools}]}
        await call(tools=tools, input=[item], mcp_servers=[{}])
    body = server.requests[0].body
    assert body["tools"] == body["input"][0]["tools"][0]["tools"] == tools[2:]
    assert "mcp_servers" not in body
    assert not relay.stop.done()


@pytest.mark.parametrize(("status", "tries"), [(529, 3), (429, 3), (401, 1)])
async def test_an_outage_stops_the_agent(server, status, tries):
    server.script = lambda _: HttpError(status, f"No, {KEY}.")
    async with relayed(MESSAGES) as (relay, call):
        await asyncio.gather(call(), return_exceptions=True)
    assert isinstance(relay.stop.result(), Outage)
    assert KEY not in str(relay.stop.result())
    assert (len(server.requests), relay.meter.usage.calls) == (tries, 0)


async def test_a_refused_call_is_the_agents_to_mend_and_does_not_show_it_the_key(server):
    server.script = lambda _: HttpError(400, f"prompt is too long for {KEY}")
    async with relayed(MESSAGES) as (relay, call):
        response = await call()
    assert (response.status_code, response.json()["error"]["message"]) == (400, "prompt is too long for [key]")
    assert not relay.stop.done()


async def test_a_stream_that_breaks_is_charged_by_estimate_and_ends_in_an_outage(server):
    server.tamper = lambda events: [*events[:3], {"type": "error", "error": {"type": "overloaded_error"}}]
    async with relayed(MESSAGES) as (relay, call):
        for _ in range(3):
            assert not relay.stop.done()
            await call()
    assert "overloaded_error" in relay.stop.result().cause
    assert isinstance(relay.stop.result(), Outage)
    assert relay.meter.usage.estimated
    assert relay.meter.usage.input_tokens > 1000


async def test_an_agents_own_name_for_its_limit_is_kept_and_a_chunked_request_is_read(server):
    async def pieces():
        yield b'{"model": "mock", "max_completion_tokens": 9000,'
        yield b'"messages": [{"role": "user", "content": "Hello."}]}'

    async with relayed(CHAT, tokens=2000) as (relay, call):
        relay.effort = "low"
        await call(max_tokens=9000)
        await call(content=pieces())
    first, second = (asked.body for asked in server.requests)
    assert 2000 > first["max_tokens"] > second["max_completion_tokens"]
    assert ("max_completion_tokens" in first, "max_tokens" in second, first["reasoning_effort"]) == (
        False,
        False,
        "low",
    )


async def test_a_safety_refusal_stops_the_agent(server):
    server.script = lambda _: Raw("", "refusal")
    async with relayed(MESSAGES) as (relay, call):
        await call()
    assert "category cyber" in relay.stop.result().cause


async def test_the_relay_signs_for_a_cloud(server, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "DUMMYID")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    async with relayed(MESSAGES) as (relay, call):
        endpoint = Endpoint(base_url=server.url, region="eu-west-1")
        relay.connection = Connection(Provider.find("agent", "bedrock", endpoint))
        assert "answer." in (await call(max_tokens=1000)).text
    assert server.requests[0].headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=DUMMYID/")


def test_an_agent_gets_the_key_of_its_own_server_alone(server, tmp_path, monkeypatch):
    def provider(spec, **endpoints):
        return Engines(SpecialistSettings.load(endpoints=endpoints))[spec].provider

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("OWN_KEY", "own")
    with pytest.raises(RebutError, match="npm install -g @openai/codex"):
        provider("codex")
    for name in ("claude", "codex", "opencode"):
        (tmp_path / name).touch(0o755)
    local = {"engine": "openai", "base_url": "http://127.0.0.1:1/v1"}
    assert provider("claude-code").key == KEY
    assert provider("codex", codex={"key_variable": "OWN_KEY"}).key == "own"
    assert provider("codex", codex={"base_url": local["base_url"]}).key == "no-key"
    assert provider("opencode:local/qwen", local=local).key == "no-key"
    assert provider("claude-code:anthropic.claude-opus-5-6", **{"claude-code": {"engine": "bedrock"}}).key == ""
    assert provider("opencode:vertex/claude-opus-5-6").engine == "vertex"
    with pytest.raises(RebutError, match="does not say who serves"):
        provider("opencode:qwen")


async def test_an_agent_shares_its_servers_limit_on_concurrency(server, tmp_path, monkeypatch):
    async def answer(_):
        events.append("start")
        await asyncio.sleep(0)
        events.append("end")

    (tmp_path / "codex").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    engines, events = Engines(SpecialistSettings.load(endpoints={"openai": {"concurrency": 1}})), []
    engines["codex"].answer = engines["openai:mock"].answer = answer
    await asyncio.gather(engines.answer("codex", None), engines.answer("openai:mock", None))
    assert events == ["start", "end"] * 2
