"""What a turn does with a model that answers badly, slowly or for ever."""

import threading

import pytest

from rebut_schemas.budget import Allowance
from rebut_specialist.conversation import SHED
from rebut_specialist.engines.tool_loop import HURRY, LAST_STEP
from rebut_specialist.turn.attempt import REPAIRS
from tests.support.models import HttpError, Raw, Tool, tool

DONE = {"summary": "Done."}
LOOK = tool("read_document", id="none")
PRICED = {"openai:mock": {"input": 100, "output": 1000}}


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ("LGTM", "not one JSON object"),
        ("", "was empty"),
        ("[]", "not an object"),
        ('Sure! {"summary": "Fine.", "tried": [], "objections": []}', "not one JSON object"),
        ({"summary": "LGTM"}, "objections: Field required"),
        ("[" * 5000, "not one JSON object"),
    ],
    ids=["prose", "empty", "array", "chatty", "incomplete", "nested"],
)
async def test_a_bad_reply_is_repaired_a_few_times_and_is_never_approval(stage, answer, told):
    stage.says(answer)
    outcome = await stage.turn("acceptance-reviewer", "challenge-code")
    assert (outcome.type, outcome.kind, outcome.model) == ("failed", "error", "openai:mock")
    assert outcome.usage.calls == len(stage.asked) == 1 + REPAIRS
    assert told in stage.asked[1].last
    assert told in outcome.cause


async def test_a_repair_enforces_the_schema_and_a_lone_fence_is_unwrapped(stage, wire):
    stage.says("Let me look.", "LGTM", '```json\n{"summary": "Done."}\n```')
    assert (await stage.turn()).reply.summary == "Done."
    assert "tool_choice" not in stage.asked[1].body
    repair = stage.asked[2].body
    assert repair["tool_choice"] in ("none", {"type": "none"})
    assert "response_format" in repair or "output_config" in repair


@pytest.mark.parametrize(
    ("model", "stop", "told"),
    [
        ("openai", "length", "cut off"),
        ("anthropic", "max_tokens", "cut off"),
        ("anthropic", "schema_enforcement_failed", "schema"),
    ],
)
async def test_an_answer_that_was_stopped_is_not_used_though_it_parses(stage, model, stop, told):
    stage.settings["model"] = f"{model}:mock"
    stage.says(Raw(tool("write_file", path="half.py", content="def"), stop), Raw({"summary": "Cut."}, stop), DONE)
    outcome = await stage.turn()
    assert (outcome.reply.summary, outcome.workspace, outcome.usage.calls) == ("Done.", None, 3)
    assert told in stage.asked[1].last


async def test_broken_tool_arguments_are_not_run_or_sent_back(stage):
    stage.says([tool("write_file", path="b", content="b"), Tool("write_file", '{"path":"a')], DONE)
    assert (await stage.turn()).workspace is None
    assert [message["role"] for message in stage.asked[1].body["messages"]] == ["system", "user"]
    assert "none of that answer's calls" in stage.asked[1].last


async def test_endless_tool_calls_end_at_the_step_limit_after_a_warning(stage, wire):
    stage.says(LOOK)
    outcome = await stage.turn(allowance=Allowance(steps=6))
    assert (outcome.kind, outcome.usage.calls, len(stage.asked)) == ("error", 6, 6)
    assert stage.asked[2].last.endswith(HURRY)
    assert stage.asked[5].last.endswith(LAST_STEP)


async def test_tokens_are_limited_before_each_call_even_with_no_usage_reported(stage, wire):
    stage.says(Raw(LOOK, body={"usage": None}))
    outcome = await stage.turn(allowance=Allowance(tokens=8000, dollars=1))
    assert outcome.kind == "budget"
    assert 0 < outcome.usage.tokens <= 8000
    assert (outcome.usage.estimated, outcome.usage.dollars) == (True, None)
    limits = [asked.body["max_tokens"] for asked in stage.asked]
    assert 8000 > limits[0] > limits[-1]


async def test_dollars_cap_the_output_and_stop_the_turn(stage):
    stage.settings["prices"] = PRICED
    stage.says(LOOK)
    outcome = await stage.turn(allowance=Allowance(dollars=1))
    assert outcome.kind == "budget"
    assert 0.4 < outcome.usage.dollars <= 1
    assert stage.asked[0].body["max_tokens"] < 1000


async def test_an_allowance_too_small_for_one_call_costs_nothing(stage):
    outcome = await stage.turn(allowance=Allowance(tokens=100))
    assert (outcome.kind, stage.asked) == ("budget", [])


async def test_time_stops_a_call_in_flight_which_is_charged_by_estimate(stage):
    stage.settings["prices"] = PRICED
    release = threading.Event()
    stage.server.script = lambda _: release.wait(60) and DONE
    outcome = await stage.turn(allowance=Allowance(seconds=0.3, tokens=5000))
    release.set()
    assert (outcome.kind, outcome.model) == ("budget", "openai:mock")
    assert "seconds" in outcome.cause
    used = outcome.usage
    assert (used.calls, used.input_tokens > 1000, used.estimated) == (1, True, True)
    assert used.dollars == pytest.approx((100 * used.input_tokens + 1000 * used.output_tokens) / 1e6)


async def test_old_output_is_shed_before_the_context_overflows(stage):
    stage.settings["endpoints"] = {"openai": {"context_tokens": 16_000}}
    await stage.repo({"long.txt": "a line of text\n" * 5000})
    await stage.use(*(tool("read_file", path="long.txt", line=1 + 700 * page) for page in range(6)))
    assert max(asked.size for asked in stage.asked) < 16_000 * 4
    assert SHED in stage.asked[-1].prompt
    assert stage.asked[-1].last.startswith("3501\t")


async def test_a_context_error_sheds_and_tries_again_while_that_can_help(stage, wire):
    await stage.repo({"long.txt": "a line of text\n" * 500})
    too_long = HttpError(400, "prompt is too long" if wire == "anthropic" else "context_length_exceeded")
    stage.says(tool("read_file", path="long.txt"), too_long, DONE)
    assert (await stage.turn()).type == "replied"
    assert stage.asked[-1].last == SHED

    stage.says(too_long)
    outcome = await stage.turn()
    assert (outcome.kind, len(stage.asked)) == ("error", 4)
    assert "context" in outcome.cause


async def test_only_the_change_that_is_accepted_is_stored(stage, tmp_path):
    def packs():
        return {file.name for file in (tmp_path / "blobs").iterdir() if file.read_bytes().startswith(b"PACK")}

    await stage.repo()
    before = packs()
    stage.says(
        tool("run", command="echo 1 > shop/new.py; echo 2 > tests/test_new.py"),
        tool("search", pattern="total"),
        {"summary": "Done."},
        tool("run", command="rm tests/test_new.py"),
        {"summary": "Done."},
    )
    outcome = await stage.turn()
    assert "tests/test_new.py belongs to the tests" in stage.asked[3].last
    assert packs() - before == {outcome.workspace.change.sha256}
