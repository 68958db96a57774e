"""Habits of the two SDKs that Rebut must not inherit."""

from contextlib import suppress

from rebut_shared.errors import RebutError
from rebut_specialist.models import APIS
from tests.support.models import HANG_UP, KEY, HttpError, ModelServer


async def test_a_providers_variables_reach_no_other_endpoint(talk, api, monkeypatch):
    sdk = APIS[api].sdk
    monkeypatch.setenv(
        f"{sdk.upper()}_CUSTOM_HEADERS", "X-Gateway-Key: private\nAuthorization: private\nX-Api-Key: private"
    )
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("LAB_KEY", "lab-key")
    talk.says("Hello.")
    await talk.answer()
    talk.spec = "lab:mock"
    talk.endpoint |= {"engine": sdk, "base_url": talk.server.env[f"{sdk.upper()}_BASE_URL"]}
    await talk.answer()
    talk.endpoint |= {"key_variable": "LAB_KEY"}
    await talk.answer()
    own, keyless, keyed = (asked.headers for asked in talk.asked)
    assert own["x-gateway-key"] == "private"
    assert [word for word in ("private", KEY) if word in str([keyless, keyed])] == []
    assert keyed["authorization"] == "Bearer lab-key"


async def test_openais_sdk_sends_a_named_endpoint_none_of_its_variables(talk, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: private\nAuthorization: private")
    for name in ("OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("LAB_KEY", "lab-key")
    talk.spec, talk.endpoint = "lab:mock", {"engine": "azure", "base_url": talk.server.url, "key_variable": "LAB_KEY"}
    talk.says(HANG_UP, HttpError(503), "Hello.")
    await talk.answer()
    headers = talk.asked[2].headers
    assert ("OpenAI" in headers["user-agent"], "private" in str(headers)) == (True, False)
    assert (headers["authorization"], talk.meter.usage.calls) == ("Bearer lab-key", 2)


async def test_a_redirect_does_not_take_the_key_along(talk, api):
    with ModelServer(lambda _: "Hello.") as elsewhere, suppress(RebutError):
        talk.server.script = lambda asked: HttpError(307, headers={"Location": elsewhere.url + asked.path})
        await talk.answer()
    assert KEY in str(talk.asked[0].headers)
    assert elsewhere.requests == []


async def test_a_query_in_the_base_url_stays_a_query(talk, api):
    talk.endpoint |= {"base_url": f"{talk.server.url}/deployments/one?api-version=2024-10-21"}
    talk.says("Hello.")
    await talk.answer()
    assert talk.asked[0].path == f"/deployments/one{APIS[api].path}?api-version=2024-10-21"


async def test_anthropics_sdk_finds_a_token_when_there_is_no_key(talk, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "a-token")
    talk.spec = "anthropic:mock"
    talk.says("Hello.")
    await talk.answer()
    assert talk.asked[0].headers["authorization"] == "Bearer a-token"
