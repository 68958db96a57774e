"""A role that writes may reply in the step of its last edits, unless their results hold news."""

import pytest

from rebut_specialist.engines.tool_loop import HELD
from tests.support.models import tool

FIX = tool("edit_file", path="shop/prices.py", old=" + 1", new="")
EARLY, LATE = tool("reply", summary="Early."), {"summary": "Late."}


async def test_one_call_edits_tests_and_replies(stage, wire):
    stage.says([EARLY, FIX, tool("run_tests"), tool("run", command="true")], LATE)
    outcome = await stage.turn()
    assert (outcome.reply.summary, outcome.usage.calls, outcome.executed) == ("Early.", 1, True)
    assert b"+ 1" not in await stage.workspaces.read(outcome.workspace, "shop/prices.py")


@pytest.mark.parametrize(
    "calls",
    [
        [tool("edit_file", path="shop/prices.py", old="absent", new=""), FIX],
        [tool("run_tests"), FIX],
        [FIX, tool("run_tests", side="both")],
        [FIX, tool("run", command="false")],
        [FIX, tool("read_file", path="shop/prices.py")],
        [FIX, tool("write_file", path="build/kept.py", content="")],
        [FIX, EARLY],
    ],
    ids=["bad edit", "failing test", "comparison", "failing command", "reading", "ignored file", "two replies"],
)
async def test_a_reply_waits_until_the_role_has_seen_any_other_result(stage, calls):
    await stage.repo({".gitignore": "build/\n"})
    stage.says([*calls, EARLY], LATE)
    assert (await stage.turn()).reply.summary == "Late."
    assert stage.asked[1].last.endswith(HELD)


async def test_it_is_checked_like_any_reply_and_can_be_mended(stage, wire):
    stage.says([FIX, tool("reply", dispute=None)], LATE)
    outcome = await stage.turn()
    assert (outcome.reply.summary, outcome.usage.calls) == ("Late.", 2)
    assert "summary: Field required" in stage.asked[1].last


async def test_a_challenger_must_see_what_its_commands_print(stage):
    clean = {"tried": [], "objections": []}
    stage.says([tool("run", command="true"), tool("reply", summary="Early.", **clean)], LATE | clean)
    assert (await stage.turn("acceptance-reviewer", "challenge-code")).reply.summary == "Late."
    assert "no such tool" in stage.asked[1].last


async def test_its_recording_replays_in_one_step(stage, tmp_path):
    stage.settings["record"] = recording = tmp_path / "replies.yaml"
    stage.says([FIX, EARLY])
    first = await stage.turn()
    stage.settings = {"model": f"replay:{recording}"}
    again = await stage.turn()
    assert (again.reply, again.usage.calls) == (first.reply, 1)
    assert await stage.workspaces.tree(again.workspace) == await stage.workspaces.tree(first.workspace)
