"""Servers as they are: what each needs, and what Rebut learns from its refusals."""

import asyncio
import json

import pytest

from rebut_shared.errors import Outage, RebutError
from rebut_specialist.conversation import RETOLD
from rebut_specialist.models import APIS
from rebut_specialist.models.provider import Provider
from rebut_specialist.settings import Endpoint
from tests.support.models import HttpError, Raw, tool

LOOK, DONE = tool("look"), '{"word": "done"}'
VENDORS = [
    "gpt-6.2-sol",
    "gpt-5.5",
    "gpt-4o",
    "gemini-3",
    "deepseek-chat",
    "mistral-large",
    "openrouter/claude",
    "qwen3",
]


@pytest.mark.parametrize("model", VENDORS)
async def test_a_turn_and_the_doctors_probe_pass_and_no_refusal_comes_twice(talk, model):
    talk.spec = f"openai:{model}"
    engine = talk.engine()
    talk.meter.steps_left = 4  # so that notes follow tool results, and the last step must be the reply
    talk.says(LOOK, [LOOK, LOOK], LOOK, DONE)
    assert (await talk.answer(engine)).text == DONE
    talk.says(tool("read_word"), {"word": "quince"})
    await engine.probe()
    refusals = [asked.refusal for asked in talk.asked if asked.refusal]
    assert len(refusals) == len(set(refusals)) <= 2
    assert not any(RETOLD in asked.prompt for asked in talk.asked)
    assert not talk.meter.usage.estimated


@pytest.mark.parametrize("model", ["gemini-3", "deepseek-chat", "mistral-large"])
async def test_a_server_that_wants_its_own_seals_takes_over_another_models_turn(talk, model):
    talk.spec = "anthropic:mock"
    talk.says(LOOK, HttpError(401), LOOK, DONE)
    with pytest.raises(Outage):
        await talk.answer()
    talk.spec = f"openai:{model}"
    assert (await talk.answer()).text == DONE
    assert talk.asked[-1].prompt.count("look saw") == 80


async def test_calls_at_once_all_move_to_responses_unless_the_api_is_fixed(talk):
    talk.spec = "openai:gpt-6"
    talk.says(DONE)
    engine = talk.engine()
    await asyncio.gather(*(talk.answer(engine) for _ in range(3)))
    body = talk.asked[-1].body
    assert (talk.asked[-1].api, body["store"], body["input"][0]["role"]) == ("responses", False, "system")
    assert body["safety_identifier"]
    talk.endpoint = {"api": "chat"}
    with pytest.raises(RebutError, match=r"use /v1/responses.*`api`"):
        await talk.answer()


@pytest.mark.parametrize(
    ("url", "api"),
    [
        (None, "responses"),
        ("https://api.openai.com/v1/", "responses"),
        ("https://eu.api.openai.com/v1", "responses"),
        ("https://shop.openai.azure.com/openai/v1", "responses"),
        ("https://shop.openai.azure.com/openai/deployments/gpt?api-version=2024-10-21", "chat"),
        ("https://api.openai.com.example/v1", "chat"),
        ("http://127.0.0.1:8080/v1", "chat"),
    ],
)
def test_openai_itself_and_azure_get_responses(monkeypatch, url, api):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    assert Provider.find("openai:m", "openai", Endpoint(base_url=url)).api("m") is APIS[api]


@pytest.mark.parametrize(
    ("spec", "endpoint", "limits"),
    [
        ("anthropic:claude-opus-5-6", {}, (1_000_000, 128_000)),
        ("anthropic:claude-sonnet-4-5", {}, (200_000, 50_000)),
        ("openai:openai/gpt-6.2-sol", {}, (1_050_000, 128_000)),
        ("openai:home-made", {}, (128_000, 32_000)),
        ("openai:home-made", {"context_tokens": 32_000}, (32_000, 8000)),
        ("openai:home-made", {"output_tokens": 100_000}, (128_000, 100_000)),
        ("openai:not-yet-listed", {"base_url": "https://api.openai.com/v1"}, (128_000, 128_000)),
    ],
)
def test_limits_come_from_the_operator_or_else_the_model(talk, spec, endpoint, limits):
    talk.spec, talk.endpoint = spec, endpoint
    dialect = talk.engine().dialect
    assert (dialect.context, dialect.output) == limits


@pytest.mark.parametrize(
    ("refusal", "limit"),
    [
        ("max_tokens: 32000 > 8192, which is the maximum allowed for claude-3-5-haiku-20241022", 8192),
        ("max_tokens is too large: 32000. This model supports at most 16,384 completion tokens.", 16_384),
        ("This model's maximum context length is 8192 tokens. You requested 33000 (1000 in the messages).", 2048),
    ],
)
async def test_a_limit_that_a_refusal_states_is_kept_to(talk, refusal, limit):
    talk.says(HttpError(400, refusal), LOOK, DONE)
    await talk.answer()
    assert [asked.body["max_tokens"] for asked in talk.asked] == [32_000, limit, limit]


@pytest.mark.parametrize("field", ["stream_options", "stream", "channel"])
async def test_an_optional_field_that_is_refused_is_left_out(talk, field):
    call = {"id": "a", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    answer = Raw("", body={"choices": [{"message": {"channel": "analysis", "tool_calls": [call]}}]})

    def script(asked):
        if f'"{field}":' in json.dumps(asked.body):
            return HttpError(422, f"property '{field}' is unsupported")
        return answer if asked.step == 1 else DONE

    talk.server.script = script
    assert (await talk.answer()).text == DONE
    assert len(talk.asked) == 3


async def test_a_refused_effort_is_reported_and_not_dropped(talk):
    talk.says(LOOK, HttpError(400, "Unsupported value: 'reasoning_effort' does not support 'max'."))
    with pytest.raises(RebutError, match="does not support 'max'"):
        await talk.answer(effort="max")
    assert len(talk.asked) == 2


async def test_a_prompt_that_the_server_cut_in_silence_is_an_error(talk):
    talk.conversation.context = "A long issue. " * 2000
    talk.says(Raw(DONE, body={"usage": {"prompt_tokens": 4096, "completion_tokens": 5}}))
    with pytest.raises(RebutError, match=r"read only 4,096 tokens.*OLLAMA_CONTEXT_LENGTH"):
        await talk.answer()


async def test_a_true_count_that_falls_on_such_a_size_is_no_error(talk):
    talk.conversation.context = "A long issue. " * 2000
    talk.says(*(Raw(DONE, body={"usage": {"prompt_tokens": read, "completion_tokens": 5}}) for read in (4096, 4135)))
    await talk.answer()
    assert talk.meter.usage.input_tokens == 4096 + 4135


async def test_the_servers_count_corrects_the_estimate(talk):
    talk.says(Raw(DONE, body={"usage": {"prompt_tokens": 9000, "completion_tokens": 5}}))
    await talk.answer()
    assert talk.conversation.tokens() == 9000
