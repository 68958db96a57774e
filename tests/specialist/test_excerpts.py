"""What a role starts with, which tools it is told of, and comparing the change with the base."""

import pytest

from rebut_schemas.issue import Issue
from rebut_schemas.spec import Spec
from tests.specialist import briefs
from tests.support.models import tool

FIXED = {"shop/prices.py": "def total(prices):\n    return sum(prices)\n"}
LONG = "".join(f"LINE_{number} = {number}\n" for number in range(1, 1001))
CHALLENGER = {"role": "acceptance-reviewer", "task": "challenge-code"}


async def first_request(stage, **turn):
    await stage.use(**turn)
    asked = stage.asked[0]
    return asked.prompt, {each["function"]["name"]: each["function"]["parameters"] for each in asked.body["tools"]}


@pytest.mark.parametrize(("change", "is_shown"), [(FIXED, True), ({"shop/prices.py": LONG}, False)])
async def test_a_small_diff_is_in_the_prompt_and_a_large_one_behind_a_tool(stage, change, is_shown):
    await stage.repo(change=change)
    prompt, tools = await first_request(stage, **CHALLENGER)

    assert ("-    return sum(prices) + 1" in prompt, "read_diff" in tools) == (is_shown, not is_shown)
    assert "shop/prices.py" in prompt.partition("diff")[2]


async def test_the_named_lines_and_small_files_are_shown_and_bad_names_passed_over(stage):
    await stage.repo({"shop/long.py": LONG, "shop/other.py": LONG.replace("LINE", "OTHER"), "logo.png": b"\0\1"})
    spec = Spec.model_validate(briefs.SPEC | {"paths": ["shop/long.py", "shop/other.py", "shop/prices.py", "new.py"]})
    reading = ["shop/long.py:500-502", "shop/long.py:5000-5001", "shop/long.py:9-3", "logo.png", "../x", ""]
    prompt, _ = await first_request(stage, spec=spec, reading=reading)

    assert all(text in prompt for text in ("500\tLINE_500 = 500", "LINE_502", "2\t    return sum(prices) + 1"))
    assert not any(text in prompt for text in ("LINE_503", "LINE_1 ", "OTHER_"))


async def test_the_first_draft_is_told_where_the_issues_names_are_defined(stage):
    await stage.repo({"shop/prices.py": "class Cart:\n    async def add(self): ...\ndef total(prices): ...\n"})
    issue = Issue(title="Totals", text="total([]) gives 1, and `nowhere` is no name of ours.")
    prompt, tools = await first_request(stage, role="requirements-synthesizer", task="draft-spec", issue=issue)

    assert "\nshop/prices.py: 1 Cart, 2 add, 3 total\n" in prompt
    assert ("side" in tools["run"]["properties"], "write_file" in tools, "answers:" in prompt) == (False, False, False)


async def test_a_command_and_the_tests_run_on_the_base_too(stage):
    await stage.repo(change=FIXED)
    outputs, outcome = await stage.use(
        tool("write_file", path="probe.sh", content="tail -n 1 shop/prices.py"),
        tool("run", command="sh probe.sh", side="both"),
        tool("run", command="head -n 1 shop/prices.py", side="both"),
        tool("run_tests", side="base"),
        tool("run_tests"),
        **CHALLENGER,
    )

    before, after = "Exit code 0.\n    return sum(prices) + 1", "Exit code 0.\n    return sum(prices)"
    assert outputs[1] == f"On the base:\n{before}\n\nOn the change:\n{after}"
    assert outputs[2] == "The same on both:\nExit code 0.\ndef total(prices):"
    assert (outputs[3].splitlines()[0], outputs[4], outcome.workspace) == ("1 failed", "1 passed", None)


async def test_long_output_comes_in_pages_with_nothing_left_out(stage):
    rest = tool("read_document", id="output:1", line=3423)
    outputs, _ = await stage.use(tool("run", command="seq 5000"), rest)

    *first, pointer = outputs[0].splitlines()[1:]
    assert pointer == "[1578 more lines. Go on with read_document, id=output:1, line=3423.]"
    assert [*first, *outputs[1].splitlines()] == [str(number) for number in range(1, 5001)]


async def test_the_implementers_edits_stay_off_the_base(stage):
    edit = tool("edit_file", path="shop/prices.py", old=" + 1", new="")
    new = tool("write_file", path="shop/new.py", content="")
    outputs, _ = await stage.use(edit, new, tool("run", command="ls shop; grep -c '+ 1' shop/prices.py", side="base"))

    assert outputs[2] == "Exit code 0.\nprices.py\n1"
