"""Habits of the two SDKs that Rebut must not inherit."""

from dataclasses import replace

import pytest

from rebut_specialist.models.provider import Provider
from tests.support.models import KEY, HttpError, ModelServer, Raw, _Handler

DONE = {"summary": "Done."}


async def test_a_providers_header_variables_reach_no_other_endpoint(stage, wire, monkeypatch):
    own = {"openai": "Authorization: Bearer private", "anthropic": "X-Api-Key: private"}[wire]
    monkeypatch.setenv(f"{wire.upper()}_CUSTOM_HEADERS", f"X-Gateway-Key: private\n{own}")
    monkeypatch.setenv("OPENAI_ORG_ID", "private")
    monkeypatch.setenv("LAB_KEY", "lab-key")
    lab = {"engine": wire, "base_url": stage.server.env[f"{wire.upper()}_BASE_URL"], "key_variable": "LAB_KEY"}
    stage.says(DONE)
    await stage.turn()
    stage.settings = {"model": "lab:mock", "endpoints": {"lab": lab}}
    await stage.turn()
    first, second = (asked.headers for asked in stage.asked)
    assert first["x-gateway-key"] == "private"
    assert ("private" in str(second), KEY in str(second), "lab-key" in str(second)) == (False, False, True)


async def test_a_redirect_does_not_take_the_key_along(stage, wire):
    with ModelServer(lambda _: DONE) as elsewhere:

        class Redirecting(_Handler):
            def end_headers(self):
                self.send_header("Location", elsewhere.url + self.path)
                super().end_headers()

        stage.server.RequestHandlerClass = Redirecting
        stage.says(HttpError(307))
        await stage.turn()
    assert KEY in str(stage.asked[0].headers)
    assert KEY not in str([asked.headers for asked in elsewhere.requests])


async def test_openais_own_service_is_told_not_to_keep_the_code(stage, monkeypatch):
    engines = stage.engines()
    engines["openai:mock"].provider = replace(engines["openai:mock"].provider, base_url=None)
    monkeypatch.setattr(Provider, "url", f"{stage.server.url}/v1")
    stage.says(DONE)
    await stage.turn(engines=engines)
    assert stage.asked[0].body["store"] is False
    assert {"prompt_cache_key", "response_format"} <= set(stage.asked[0].body)


@pytest.mark.parametrize(
    ("call", "told"),
    [
        ({"id": "a"}, "not one whole JSON object"),
        ({"function": {"name": "search", "arguments": {"pattern": "sum"}}}, "sum("),
    ],
)
async def test_a_tool_call_that_the_sdk_lets_through_unchecked_is_no_crash(stage, call, told):
    stage.says(Raw("", body={"choices": [{"message": {"tool_calls": [call]}}]}), DONE)
    assert (await stage.turn()).reply.summary == "Done."
    assert told in stage.asked[1].last


@pytest.mark.parametrize("block", [None, {"type": "text"}, {"type": "tool_use", "id": "a", "name": "b", "input": "c"}])
async def test_a_malformed_block_is_an_outage(stage, block):
    stage.settings["model"] = "anthropic:mock"
    stage.says(Raw("", body={"content": [block]}))
    assert (await stage.turn()).kind == "outage"
