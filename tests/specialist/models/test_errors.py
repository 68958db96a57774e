"""An error names its cause, and only one that may pass is waited out."""

import asyncio
import ssl
import subprocess

import pytest

from rebut_shared.errors import Outage, RebutError
from tests.support.models import KEY, HttpError, ModelServer, Verbatim

DONE = '{"word": "done"}'


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (
            401,
            {"error": {"message": f"Bad key {KEY[:9]}"}},
            "outage",
            r"refused the key \(HTTP 401\). Check OPENAI_API_KEY",
        ),
        (400, [{"error": {"message": "API key not valid."}}], "outage", "refused the key"),
        (
            403,
            {"error": {"message": f"{KEY} or du***ck may not use it"}},
            "outage",
            r"no access.*\[key\] or \[key\] may",
        ),
        (404, {"error": {"message": "No such model."}}, "error", "No such model. Check the model's name.*access"),
        (
            429,
            {"error": {"code": "insufficient_quota", "message": "Over quota"}},
            "outage",
            "no credit left.*Add credit",
        ),
        (400, {"error": {"message": "Your credit balance is too low"}}, "outage", "no credit left"),
        (400, {"error": {"code": "cyber_policy"}}, "error", "for safety, in the category cyber_policy"),
        (400, [{"error": {"message": "exceeds the maximum number of tokens allowed"}}], "error", "does not fit"),
        (400, {"message": "Input is too long for requested model."}, "error", "does not fit"),
        (422, {"detail": "Bad things."}, "error", "HTTP 422: Bad things"),
    ],
)
async def test_an_error_that_will_not_pass_is_named_at_once(talk, status, body, kind, words):
    talk.says(Verbatim(body, status))
    with pytest.raises(RebutError, match=words) as raised:
        await talk.answer()
    assert (raised.value.kind, len(talk.asked), talk.meter.usage.calls) == (kind, 1, 0)
    assert KEY[:9] not in str(raised.value)


async def test_a_server_that_wants_a_key_is_not_said_to_have_refused_one(talk):
    talk.spec, talk.endpoint = "lab:mock", {"engine": "openai", "base_url": talk.server.url}
    talk.says(HttpError(401))
    with pytest.raises(Outage, match=r"wants a key, and has none.*`key_variable` under \[endpoints.lab\]"):
        await talk.answer()


@pytest.mark.parametrize(("last_resort", "least", "most"), [(True, 100, 130), (False, 5, 10)])
async def test_an_overload_is_waited_out_unless_another_model_can_take_over(talk, pauses, last_resort, least, most):
    talk.says(HttpError(529, headers={"Server-Timing": "none"}))
    with pytest.raises(Outage, match="HTTP 529"):
        await talk.answer(last_resort=last_resort)
    assert least < sum(pauses[: len(talk.asked) - 1]) < most


async def test_retry_after_is_obeyed_unless_it_is_very_long(talk, pauses):
    talk.says(HttpError(429, headers={"Retry-After": "45"}), HttpError(429, headers={"Retry-After": "3600"}))
    with pytest.raises(Outage, match="HTTP 429"):
        await talk.answer()
    assert (pauses, len(talk.asked)) == ([45], 2)


async def test_a_server_that_never_answered_is_given_up_soon_and_costs_nothing(talk, pauses):
    talk.server.shutdown()
    talk.server.server_close()
    with pytest.raises(Outage, match="Check its base URL"):
        await talk.answer()
    assert (len(pauses), talk.meter.usage.calls) == (4, 0)


async def test_a_private_certificate_is_named_and_works_once_it_is_trusted(talk, api, tmp_path, monkeypatch, pauses):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    options = "-x509 -newkey ed25519 -nodes -days 2 -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
    await asyncio.to_thread(
        subprocess.check_call, ["openssl", "req", *options.split(), "-out", certificate, "-keyout", key]
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = ModelServer(lambda _: DONE)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    talk.endpoint |= {"base_url": server.url.replace("http:", "https:")}
    with server:
        with pytest.raises(Outage, match=r"TLS certificate.*SSL_CERT_FILE"):
            await talk.answer()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert (await talk.answer()).text == DONE
    assert pauses == []
