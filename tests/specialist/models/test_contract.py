"""What every model API must do. tests/method/test_model_apis.py takes each through a whole debate."""

import asyncio
import json
import threading

import pytest

from rebut_shared.errors import Outage
from rebut_specialist.conversation import RETOLD, SHED, UserMessage
from rebut_specialist.models.errors import SafetyRefusal
from rebut_specialist.replies import Unusable
from tests.support.models import HANG_UP, HttpError, Raw, Tool, Verbatim, tool
from tests.support.rules import THOUGHT

LOOK, DONE = tool("look", at="één"), '{"word": "done"}'
STOPS = {"chat": "length", "messages": "max_tokens", "responses": "max_output_tokens"}


async def test_calls_and_reasoning_go_back_step_by_step_and_usage_is_the_servers(talk, api):
    talk.says([LOOK, tool("look")], LOOK, DONE)
    assert (await talk.answer()).text == DONE
    assert [(asked.api, asked.body["stream"], asked.refusal) for asked in talk.asked] == [(api, True, None)] * 3
    assert "look saw {'at': 'één'}" in talk.asked[1].last
    sealed = {"chat": '"tool_calls"', "messages": THOUGHT, "responses": '"rs_'}[api]
    assert json.dumps(talk.asked[2].body).count(sealed) == 2
    usage = talk.meter.usage
    assert (usage.calls, usage.tokens, usage.estimated) == (3, sum(asked.charged for asked in talk.asked), False)


async def test_a_server_that_does_not_stream_is_read_alike(talk, api):
    talk.says(Raw(LOOK, body={"id": "whole"}), Raw(DONE, body={"id": "whole"}))
    assert (await talk.answer()).text == DONE
    assert (talk.asked[1].refusal, talk.meter.usage.estimated) == (None, False)


async def test_a_long_turn_sheds_output_and_no_signature_is_refused(talk, api):
    talk.endpoint |= {"context_tokens": 3000}
    talk.says(*[LOOK] * 20, DONE)
    assert (await talk.answer()).text == DONE
    assert SHED in talk.asked[-1].prompt
    assert {asked.refusal for asked in talk.asked} == {None}


@pytest.mark.parametrize("before", ["anthropic:mock", "openai:gpt-6", "openai:deepseek-chat", "openai:gemini-3"])
async def test_another_models_turn_is_taken_over_without_its_reasoning(talk, api, before):
    own = talk.spec, talk.endpoint
    talk.spec, talk.endpoint = f"{before}-first", {}
    talk.says([LOOK, LOOK], HttpError(401), DONE)
    with pytest.raises(Outage):
        await talk.answer()
    talk.spec, talk.endpoint = own
    assert (await talk.answer()).text == DONE
    body = json.dumps(talk.asked[-1].body)
    assert body.count("look saw") == 80
    assert [word for word in (THOUGHT, 'encrypted_content":', "signature", RETOLD) if word in body] == []


async def test_a_history_whose_seals_are_refused_is_retold_in_words(talk, api):
    talk.says(LOOK, HttpError(400, "The encrypted content could not be verified."), LOOK, DONE)
    assert (await talk.answer()).text == DONE
    assert 'You called look with {"at"' in talk.asked[2].last
    assert (talk.asked[3].step, talk.asked[3].refusal) == (3, None)


async def test_an_answer_that_was_cut_off_or_has_broken_arguments_is_paid_for_and_not_used(talk, api):
    talk.says(Raw(LOOK, STOPS[api]), [LOOK, Tool("look", '{"at":"a')])
    for fault in ("cut off", "not one whole JSON object"):
        with pytest.raises(Unusable, match=fault):
            await talk.answer()
    assert (talk.conversation.messages, talk.meter.usage.calls) == ([], 2)


async def test_a_safety_refusal_is_not_asked_again_and_names_its_category(talk, api):
    talk.says(Raw("", "refusal" if api == "messages" else "content_filter"))
    with pytest.raises(SafetyRefusal, match="cyber" if api == "messages" else "content_filter"):
        await talk.answer()
    assert (len(talk.asked), talk.meter.usage.calls) == (1, 1)


async def test_an_empty_answer_can_be_sent_back(talk, api):
    talk.says("", DONE)
    talk.conversation.messages += [await talk.answer(engine := talk.engine()), UserMessage("Again.")]
    assert (await talk.answer(engine)).text == DONE


async def test_thinking_in_the_text_is_left_out_of_the_reply(talk, api):
    talk.says(f"<think>\nIs it {{}}?\n</think>\n\n{DONE}")
    assert (await talk.answer()).text == DONE


async def test_effort_is_sent_only_when_set_and_a_roles_wins(talk, api):
    talk.says(DONE)
    await talk.answer()
    talk.endpoint |= {"effort": "low"}
    await talk.answer()
    await talk.answer(effort="xhigh")
    bodies = [json.dumps(asked.body) for asked in talk.asked]
    assert ["effort" in bodies[0], 'effort": "low"' in bodies[1], 'effort": "xhigh"' in bodies[2]] == [
        False,
        True,
        True,
    ]


async def test_a_reply_that_must_come_has_its_schema_enforced_and_no_tool(talk, api):
    talk.says(DONE)
    talk.conversation.must_reply = True
    await talk.answer()
    assert "json_schema" in json.dumps(talk.asked[0].body)
    assert "none" in str(talk.asked[0].body["tool_choice"])


async def test_tries_that_may_have_been_billed_are_counted_and_are_no_steps(talk, api, pauses):
    cuts = [lambda events: events[:3]]
    talk.server.tamper = lambda events: cuts.pop()(events) if cuts else events
    talk.says(HANG_UP, HttpError(504), LOOK, HttpError(529), DONE)
    assert (await talk.answer()).text == DONE
    assert (talk.meter.usage.calls, talk.meter.usage.estimated, talk.meter.steps_left) == (4, True, 39)
    assert talk.conversation.messages == []


@pytest.mark.parametrize("streamed", [False, True])
async def test_an_error_inside_a_200_is_treated_as_its_status(talk, api, pauses, streamed):
    def inside(error):
        return Verbatim([{"type": "error", "error": error}] if streamed else {"error": error})

    talk.says(inside({"code": 502, "message": "Busy."}), inside({"type": "overloaded_error"}), DONE)
    assert (await talk.answer()).text == DONE
    talk.says(inside({"code": 402, "message": "Pay first."}))
    with pytest.raises(Outage, match=r"no credit left \(HTTP 402\): Pay first"):
        await talk.answer()
    assert (len(talk.asked), talk.meter.usage.calls) == (4, 1)


@pytest.mark.parametrize(
    "body",
    ["<html>Sign in</html>", "null", [], {}, {"choices": [7], "content": [None], "output": [7]}],
    ids=["page", "null", "no events", "empty", "wrong types"],
)
async def test_a_body_that_is_no_answer_is_an_outage(talk, api, body):
    talk.endpoint |= {"retries": 0}
    talk.says(Verbatim(body))
    with pytest.raises(Outage, match="gave no answer"):
        await talk.answer()


async def test_a_call_that_is_cancelled_is_counted(talk, api):
    arrived, release = threading.Event(), threading.Event()
    talk.server.script = lambda _: arrived.set() or (release.wait(60) and DONE)
    turn = asyncio.create_task(talk.answer())
    await asyncio.to_thread(arrived.wait, 60)
    turn.cancel()
    await asyncio.wait([turn])
    release.set()
    assert (talk.meter.usage.calls, talk.meter.usage.estimated) == (1, True)
    assert talk.meter.usage.input_tokens == talk.conversation.tokens()
