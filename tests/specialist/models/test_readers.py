"""The forms in which real servers answer."""

import pytest

from rebut_specialist.models import APIS
from rebut_specialist.models.base import BAD_ARGUMENTS, CUT_OFF
from rebut_specialist.models.usage import Tokens, read_usage


def read(api, *events):
    reader = APIS[api].reader()
    for event in events:
        reader.feed(event)
    assert (reader.finished, reader.error) == (True, None)
    return reader.completion()


def chat(*deltas, stop="stop"):
    return read("chat", *({"choices": [{"delta": delta}]} for delta in deltas), {"choices": [{"finish_reason": stop}]})


def call(name=None, arguments="", **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [call("a", '{"x"', index=0, id="1"), call("b", index=1, id="2"), call(None, ": 1}", index=0)],
        [call("a", '{"x": 1}', index=0, id="1"), call("b", "{}", index=0, id="2")],
        [call("a", '{"x": 1}', id=""), call("b", "{}", id="")],
        [call("a", '{"x": 1}', id="same", index=0), call("b", "null", id="same", index=1)],
        [call("a", '{"x"', id="1", index=0), call("a", ": 1}", id="1", index=0), call("b", id="2", index=1)],
        [call("a", '{"x"', id="1", index=0), call("", ": 1}", id="new", index=0), call("b", id=2, index=1)],
        [{"tool_calls": [*call("a", {"x": 1})["tool_calls"], *call("b", None)["tool_calls"]]}],
    ],
    ids=["interleaved", "one index", "no id or index", "one id", "name repeated", "id for each piece", "objects"],
)
def test_tool_calls_are_told_apart_and_each_has_an_id(deltas):
    message = chat(*deltas).message
    assert [(each.name, each.arguments) for each in message.calls] == [("a", {"x": 1}), ("b", {})]
    ids = [each["id"] for each in message.original[0]["tool_calls"]]
    assert ids == [each.id for each in message.calls]
    assert len(set(ids) - {""}) == 2


@pytest.mark.parametrize(
    "broken", [{"tool_calls": [{"id": "a"}]}, call("a", "[1]"), call("a", '{"x'), call(None, "{}")]
)
def test_a_broken_tool_call_is_a_fault(broken):
    assert chat(broken).fault == BAD_ARGUMENTS


def test_a_servers_own_fields_are_joined_and_kept():
    def detail(**fields):
        return {"role": "assistant", "reasoning_details": [{"type": "reasoning.text", "index": 0, **fields}]}

    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "sealed"}
    deltas = [detail(text="One", signature=""), detail(text=" two"), detail(signature="signed")]
    deltas += [{"reasoning_details": [sealed], "reasoning": None}, {"reasoning_details": [], "content": "Hi"}]
    details = [{"type": "reasoning.text", "index": 0, "text": "One two", "signature": "signed"}, sealed]
    assert chat(*deltas).message.original == [{"role": "assistant", "content": "Hi", "reasoning_details": details}]


def test_content_may_change_from_parts_to_text():
    def thinking(text):
        return {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]}

    message = chat({"content": ""}, thinking("One"), thinking(" two"), {"content": "H"}, {"content": "i"}).message
    assert message.text == "Hi"
    assert message.original[0]["content"] == [*thinking("One two")["content"], {"type": "text", "text": "Hi"}]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("<think>a</think>\n{}", "{}"),
        ("The template opened it.\n</think>\n\n{}", "{}"),
        (" [THINK]a[/THINK]{}", "{}"),
        ("<thought>Never closed {}", ""),
        (' {"summary": "Strips <think> and </think>."}', ' {"summary": "Strips <think> and </think>."}'),
        ('<think></think>{"a": "</think>"}', '{"a": "</think>"}'),
        ("Prose.", "Prose."),
    ],
)
def test_thinking_is_taken_only_from_the_start(content, text):
    assert chat({"content": content}).message.text == text


def test_a_limit_that_is_also_reported_as_an_error_is_a_cut():
    limit = {"choices": [{"delta": {"reasoning": "We"}, "finish_reason": "length"}]}
    assert read("chat", limit, {"error": {"code": 400}, "choices": [{"delta": {}}]}).fault == CUT_OFF


def test_the_reply_is_the_final_answer_and_reasoning_is_taken_from_its_own_last_event():
    def message(phase):
        return {"type": "message", "phase": phase, "status": None, "content": [{"type": "output_text", "text": phase}]}

    items = [{"type": "reasoning", "encrypted_content": "whole"}, message("final_answer"), message("commentary")]
    done = [{"type": "response.output_item.done", "output_index": n, "item": items[n]} for n in (1, 0, 2)]
    listed = [{"type": "reasoning"}, *items[1:]]
    said = read("responses", *done, {"type": "response.completed", "response": {"output": listed}}).message
    assert (said.text, said.original[0], "status" in said.original[1]) == ("final_answer", items[0], False)


def test_a_tool_that_the_server_ran_itself_is_no_call():
    blocks = [{"type": "server_tool_use", "id": "a", "name": "web", "input": {}}, {"type": "text", "text": "Hi"}]
    said = read("messages", {"content": [{"type": "text", "text": "\n"}, *blocks], "stop_reason": "end_turn"}).message
    assert (said.calls, said.original) == ([], blocks)


@pytest.mark.parametrize(
    ("usage", "stored"),
    [
        (
            {"input_tokens": 10, "cache_read_input_tokens": 70, "cache_creation_input_tokens": 20, "output_tokens": 5},
            20,
        ),
        (
            {
                "input_tokens": 100,
                "input_tokens_details": {"cached_tokens": 70, "cache_write_tokens": 9},
                "output_tokens": 5,
            },
            9,
        ),
        ({"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 70}, "completion_tokens": 5}, 0),
        (
            {
                "prompt_tokens": 100,
                "cache_read_input_tokens": 70,
                "completion_tokens": 5,
                "prompt_tokens_details": None,
            },
            0,
        ),
        ({"prompt_tokens": 100, "prompt_cache_hit_tokens": 70, "completion_tokens": 1, "total_tokens": 105}, 0),
    ],
)
def test_cached_tokens_are_counted_once_and_hidden_thinking_too(usage, stored):
    assert read_usage(usage) == Tokens(100, 5, 70, stored)
