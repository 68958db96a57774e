import asyncio
import subprocess
import sys
import time

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from rebut_shared.errors import RebutError
from rebut_specialist.conversation import ModelMessage
from rebut_specialist.engines.choice import ENGINES, check_models
from rebut_specialist.models.prices import PriceList
from rebut_specialist.models.usage import Tokens
from rebut_specialist.settings import SpecialistSettings
from tests.support.models import KEY, HttpError, Raw, tool

DONE = {"summary": "Done."}
FIX = tool("edit_file", path="shop/prices.py", old=" + 1", new="")


@pytest.mark.parametrize(("status", "tries"), [(429, 3), (500, 3), (529, 3), (401, 1)])
async def test_an_outage_is_tried_a_few_times_and_keeps_the_key_to_itself(stage, wire, status, tries):
    stage.settings["endpoints"] = {wire: {"retries": 2}}
    stage.says(tool("read_diff"), HttpError(status, f"Your key {KEY} is not welcome."))
    outcome = await stage.turn()
    assert (outcome.kind, outcome.usage.calls, len(stage.asked)) == ("outage", 1, 1 + tries)
    assert str(status) in outcome.cause
    assert KEY not in outcome.model_dump_json()


async def test_a_closed_port_and_a_body_that_is_no_answer_are_outages(stage, wire):
    stage.settings["endpoints"] = {wire: {"retries": 0}}
    stage.says(Raw("", body={"choices": None, "content": None}))
    assert (await stage.turn()).kind == "outage"
    stage.server.shutdown()
    stage.server.server_close()
    assert (await stage.turn()).kind == "outage"


async def test_an_unknown_model_is_an_error(stage, wire):
    stage.says(HttpError(404, "no such model"))
    outcome = await stage.turn()
    assert (outcome.kind, len(stage.asked)) == ("error", 1)
    assert outcome.cause == f"{wire}:mock answered HTTP 404: no such model."


async def test_a_fallback_on_the_other_sdk_goes_on_where_the_first_stopped(stage):
    stage.settings |= {"model": ["anthropic:first", "openai:second"], "endpoints": {"anthropic": {"retries": 0}}}
    stage.says(FIX, HttpError(503), DONE)
    outcome = await stage.turn()
    assert (outcome.model, outcome.usage.calls) == ("openai:second", 2)
    assert (stage.asked[-1].wire, stage.asked[-1].last) == ("openai", "Edited.")
    assert outcome.workspace


async def test_a_safety_refusal_goes_to_the_next_model_at_once_or_stops_with_its_category(stage):
    stage.settings["model"] = ["anthropic:first", "openai:second"]
    stage.says(FIX, Raw("", "refusal"), DONE, Raw("", "refusal"))
    assert (await stage.turn()).model == "openai:second"
    stage.settings["model"] = "anthropic:first"
    assert "category cyber" in (await stage.turn()).cause
    assert [asked.model for asked in stage.asked] == ["first", "first", "second", "first"]


async def test_a_roles_effort_wins_over_its_phases(stage):
    stage.settings["efforts"] = {"implementer": "max", "build": "low"}
    stage.says(DONE | {"validations": []})
    await stage.turn()
    await stage.turn("test-engineer", "write-tests")
    assert [asked.body["reasoning_effort"] for asked in stage.asked[:2]] == ["max", "low"]


async def test_a_named_endpoint_gets_only_its_own_key_and_its_share_of_turns(stage, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "lab-key")
    local = {"engine": "openai", "base_url": f"{stage.server.url}/v1"}
    stage.settings = {
        "model": "local:qwen3:8b",
        "models": {"codebase-researcher": "lab:big"},
        "endpoints": {"local": local | {"concurrency": 1}, "lab": local | {"key_variable": "LAB_KEY"}},
    }
    inside, most = [], []

    def script(asked):
        inside.append(asked)
        time.sleep(0.1)
        most.append(len(inside))
        inside.pop()
        return DONE | {"notes": []}

    stage.server.script = script
    engines = stage.engines()
    await stage.turn("codebase-researcher", "research", engines=engines)
    await asyncio.gather(*(stage.turn(engines=engines) for _ in range(3)))
    assert most == [1] * 4
    assert [(asked.model, asked.headers["authorization"]) for asked in stage.asked[:2]] == [
        ("big", "Bearer lab-key"),
        ("qwen3:8b", "Bearer no-key"),
    ]


def test_the_most_specific_model_wins(monkeypatch):
    monkeypatch.setenv("REBUT_MODELS__SECURITY_ANALYST", '["role", "fallback"]')
    monkeypatch.setenv("REBUT_MODEL", "all")
    models = {"spec-challenger": "both", "orchestrator": "side", "delivery": "phase"}
    settings = SpecialistSettings.load(challenger_model="challenger", models=models)
    seats = {
        ("security-analyst", "challenger", "build"): ["role", "fallback"],
        ("risk-reviewer", "challenger", "spec"): ["both"],
        ("evidence-verifier", "challenger", "delivery"): ["challenger"],
        ("juror", "orchestrator", "delivery"): ["side"],
        ("technical-writer", "proposer", "delivery"): ["phase"],
        ("implementer", "proposer", "build"): ["all"],
    }
    assert {seat: settings.chain(*seat) for seat in seats} == seats
    assert all(settings.only("one").chain(*seat) == ["one"] for seat in seats)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({}, "No model is named"),
        ({"models": {"implementer": "openai:x"}}, "No model is named for acceptance-reviewer"),
        ({"model": "gpt-5"}, "names no engine"),
        ({"model": "openai:"}, "which model"),
        ({"model": "openai:x", "endpoints": {"openai": {"api": "messages"}}}, "to chat or responses"),
        ({"model": "anthropic:x"}, "ANTHROPIC_API_KEY is not set"),
        ({"model": "replay:absent.yaml"}, "Cannot read the recording"),
        ({"model": "lab:x", "endpoints": {"lab": {"engine": "openai"}}}, "has no address"),
        ({"model": "openai:x", "endpoints": {"openai": {"base_url": "localhost:8080"}}}, "not a web address"),
    ],
)
def test_a_bad_choice_of_model_is_refused_up_front(flags, words):
    with pytest.raises(RebutError, match=words):
        check_models(SpecialistSettings.load(**flags))


def test_loading_the_service_and_checking_its_models_import_no_sdk(stage):
    program = """
import sys, rebut_specialist.app
from rebut_specialist.engines.choice import check_models
from rebut_specialist.settings import SpecialistSettings
print(*check_models(SpecialistSettings.load(model="openai:a", challenger_model="anthropic:b")))
print({"openai", "anthropic", "genai_prices"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["anthropic:b", "openai:a", "set()"]


async def test_the_probe_wants_a_tool_call_and_a_schema(stage, wire):
    engine = stage.engines()[f"{wire}:mock"]
    stage.says(tool("read_word"), {"word": "quince"})
    assert "mock has no known price" in await engine.probe()
    stage.says(tool("read_word"), {"word": "quince"})
    assert await stage.engines()[f"{wire}:claude-sonnet-5-6"].probe() == ""
    stage.says("Hello!")
    with pytest.raises(RebutError, match="did not call a tool"):
        await engine.probe()
    stage.says(tool("read_word"), "quince")
    with pytest.raises(RebutError, match="did not keep to a schema"):
        await engine.probe()


async def test_anthropic_gets_cache_marks_and_its_thinking_back_and_cached_tokens_count(stage):
    stage.settings = {"model": "anthropic:m", "prices": {"anthropic:m": {"input": 10, "output": 50, "cache_read": 1}}}
    usage = {"input_tokens": 100, "output_tokens": 10, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 0}
    stage.says(Raw(tool("read_diff"), body={"usage": usage}), Raw(DONE, body={"usage": usage}))
    outcome = await stage.turn()
    assert (outcome.usage.input_tokens, outcome.usage.cached_tokens) == (2000, 1800)
    assert outcome.usage.dollars == pytest.approx(2 * (1000 + 900 + 500) / 1e6)
    body = stage.asked[1].body
    assert [block["type"] for block in body["messages"][1]["content"]] == ["thinking", "tool_use"]
    assert str(body).count("cache_control") == 3
    assert "cache_control" in body["messages"][-1]["content"][-1]


async def test_a_local_server_is_not_sent_a_schema_while_tools_may_be_called(stage):
    stage.says(DONE)
    await stage.turn()
    assert not {"response_format", "prompt_cache_key"} & set(stage.asked[0].body)
    stage.settings["endpoints"] = {"openai": {"schema_with_tools": True}}
    await stage.turn()
    assert stage.asked[1].body["response_format"]["json_schema"]["strict"]


def test_a_listed_model_has_a_price_and_any_other_has_none():
    tokens = Tokens(1_000_000, 0)
    assert PriceList("openai", "gpt-4o", None, None).of(tokens) == 2.5
    assert PriceList("openai", "gpt-4o", "http://127.0.0.1:1/v1", None).of(tokens) == 2.5
    assert PriceList("openai", "gpt-4o", None, None).of(Tokens(1_000_000, 0, cache_read=1_000_000)) == 1.25
    assert PriceList("openai", "home-made", None, None).of(tokens) is None


async def test_a_recording_replays_to_the_same_commit_with_no_model(stage):
    stage.settings["record"] = stage.folder / "{run}.yaml"
    write = tool("write_file", path="shop/notes.txt", content="één\n\ttwo  \n")
    stage.says([FIX, write], "not JSON", tool("run", command="echo made > shop/made.txt"), DONE)
    live = await stage.turn(number=2)
    stage.says({"summary": "Earlier."})
    await stage.turn(number=1)

    stage.settings = {"model": f"replay:{stage.folder / 'run.yaml'}"}
    calls = len(stage.asked)
    replayed = await stage.turn(number=2)
    assert (replayed.reply, replayed.workspace, len(stage.asked)) == (live.reply, live.workspace, calls)
    assert (replayed.usage.dollars, replayed.usage.estimated) == (0, True)
    assert "no step 1 in turn 3 of implementer" in (await stage.turn(number=3)).cause


async def test_a_whole_turn_engine_meets_the_same_checks_and_can_be_recorded(stage, monkeypatch):
    class Program:
        def __init__(self, spec, settings):
            pass

        async def answer(self, assignment):
            cheat = (await assignment.working_copy.checkout()).path / "tests/test_cheat.py"
            if "test_cheat.py belongs to the tests" in assignment.conversation.as_text():
                cheat.rename(cheat.parent.parent / "shop/new.py")
            else:
                cheat.write_text("pass\n")
            return ModelMessage('{"summary": "Done."}')

    monkeypatch.setitem(ENGINES, "program", Program)
    stage.settings = {"model": "program", "record": stage.folder / "run.yaml"}
    live = await stage.turn()
    assert [change.path for change in await stage.workspaces.changes(live.workspace)] == ["shop/new.py"]
    stage.settings = {"model": f"replay:{stage.folder / 'run.yaml'}"}
    assert (await stage.turn()).workspace == live.workspace


async def test_spans_follow_the_genai_conventions(stage, monkeypatch):
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    for module in ("turn.attempt", "tools.toolbox", "engines.calls"):
        monkeypatch.setattr(f"rebut_specialist.{module}.tracer", provider.get_tracer("test"))
    stage.says(tool("read_diff"), DONE)
    outcome = await stage.turn()
    *inner, turn = spans.get_finished_spans()
    assert [span.name for span in inner] == ["chat mock", "execute_tool read_diff", "chat mock"]
    assert turn.name == "invoke_agent implementer"
    assert {span.parent.span_id for span in inner} == {turn.context.span_id}
    assert sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in inner) == outcome.usage.input_tokens
