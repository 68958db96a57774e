"""The clouds, through their SDKs' own clients and credentials. Every address is a loopback server of the test's."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from rebut_shared.errors import Outage, RebutError
from tests.support.models import tool

DONE = '{"word": "done"}'


class Identity(BaseHTTPRequestHandler):
    """Gives a token to whoever asks. As a proxy it refuses all, so that no library can call out."""

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        content = json.dumps({"access_token": "issued", "expires_in": 3600, "expires_on": 2**32, "resource": "r"})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(content.encode())

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def identity(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Identity) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        variables = {
            "HOME": str(tmp_path),
            "https_proxy": url,
            "http_proxy": url,
            "no_proxy": "127.0.0.1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_REGION": "eu-west-1",
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "IDENTITY_ENDPOINT": url,
            "IDENTITY_HEADER": "h",
            "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "google.json"),
            "GOOGLE_CLOUD_PROJECT": "shop",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield url
        server.shutdown()


async def first_request(talk, spec, **endpoint):
    talk.spec, talk.endpoint = spec, {"base_url": talk.server.url, **endpoint}
    talk.says(tool("look"), DONE)
    assert (await talk.answer()).text == DONE
    assert {asked.refusal for asked in talk.asked} == {None}
    return talk.asked[0]


@pytest.mark.parametrize(
    ("model", "path"), [("anthropic.claude-opus-5-6", "/v1/messages"), ("openai.gpt-5.6", "/responses")]
)
async def test_bedrock_is_signed_with_the_accounts_keys_and_priced(talk, monkeypatch, model, path):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "DUMMYID")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    asked = await first_request(talk, f"bedrock:{model}", region="us-west-2")
    assert asked.path == path
    assert asked.headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=DUMMYID/")
    assert "/us-west-2/" in asked.headers["authorization"]
    assert talk.meter.usage.dollars > 0


@pytest.mark.parametrize(
    ("spec", "variable", "path"),
    [
        ("bedrock:anthropic.claude-opus-5-6", "AWS_BEARER_TOKEN_BEDROCK", "/v1/messages"),
        ("bedrock:openai.gpt-5.6", "AWS_BEARER_TOKEN_BEDROCK", "/responses"),
        ("azure:deployment", "AZURE_OPENAI_API_KEY", "/openai/v1/responses"),
        ("foundry:deployment", "ANTHROPIC_FOUNDRY_API_KEY", "/v1/messages"),
    ],
)
async def test_a_clouds_key_is_sent_and_no_other(talk, monkeypatch, spec, variable, path):
    monkeypatch.setenv(variable, "cloud-key")
    asked = await first_request(talk, spec)
    assert asked.path == path
    assert ("cloud-key" in str(asked.headers), "dummy" in str(asked.headers)) == (True, False)


@pytest.mark.parametrize("spec", ["azure:deployment", "foundry:deployment"])
async def test_without_a_key_azure_uses_the_machines_identity(talk, spec):
    assert (await first_request(talk, spec)).headers["authorization"] == "Bearer issued"


@pytest.mark.parametrize(
    ("model", "path"),
    [
        ("claude-opus-5-6", "/projects/shop/locations/eu/publishers/anthropic/models/claude-opus-5-6:streamRawPredict"),
        ("gpt-5.6", "/responses"),
    ],
)
async def test_vertex_uses_googles_default_credentials(talk, identity, tmp_path, model, path):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "a@shop.invalid", "token_uri": identity}
    (tmp_path / "google.json").write_text(json.dumps(account | {"private_key": key.decode()}))
    asked = await first_request(talk, f"vertex:{model}", region="eu")
    assert (asked.path, asked.headers["authorization"]) == (path, "Bearer issued")


@pytest.mark.parametrize("spec", ["vertex:claude-opus-5-6", "vertex:gpt-5.6", "bedrock:claude", "bedrock:gpt"])
async def test_missing_credentials_are_named_and_cost_nothing(talk, spec):
    with pytest.raises(Outage, match=r"lacks a setting or credentials.*It needs (AWS|GOOGLE)_"):
        await first_request(talk, spec, region="eu-west-1")
    assert (talk.asked, talk.meter.usage.calls) == ([], 0)


async def test_a_missing_address_region_or_extra_is_named(talk, monkeypatch):
    talk.spec = "azure:deployment"
    with pytest.raises(RebutError, match="AZURE_OPENAI_ENDPOINT"):
        talk.engine()
    talk.spec = "vertex:claude-opus-5-6"
    with pytest.raises(RebutError, match="GOOGLE_CLOUD_LOCATION"):
        await talk.answer()
    monkeypatch.setattr("sys.path", [])
    with pytest.raises(RebutError, match=r"pip install '\.\[vertex\]'"):
        talk.engine()
