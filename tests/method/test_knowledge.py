from rebut_schemas.issue import Attachment
from tests.method import lines
from tests.support import tiny
from tests.support.models import tool

ROLE = """---
description: Guards the house style.
phase: build
side: challenger
joins: trivial
---
You object to any change that rounds money.
"""
SKILL = "---\nname: money\ndescription: How to check sums of money.\n---\nCount in whole cents.\n"


async def test_the_third_run_meets_a_prior_that_the_first_two_taught(rebut):
    proof = {"kind": "quotation", "path": "calc.py", "startLine": 1, "endLine": 1, "text": "def double(number):"}
    rebut.script = {
        "challenge-code": lines.challenge(lines.objection("It has no docstring.", proof)),
        "fix": lines.writes_source('"""Sums."""\n' + lines.returning("number * 2"), responses=[lines.response("O1")]),
    }
    async with rebut.services():
        for _ in range(3):
            await rebut.tell(rebut.start())

    first, _, third = (asked.prompt for asked in rebut.prompts("implement"))
    assert ("(seen " in first, "(seen 2x, confidence" in third) == (False, True)


async def test_a_run_goes_on_when_the_priors_service_is_down(rebut):
    async with rebut.services(without=["priors"]):
        run = await rebut.tell(rebut.start(), errands=False)

    assert (run.status, {job.service for job in run.pending}) == ("delivered", {"priors"})


async def test_a_team_adds_a_role_and_a_skill_without_code(rebut):
    rebut.script = {("house-style", 1): [tool("load_skill", name="money"), *tiny.NO_OBJECTION]}
    files = {
        ".rebut/roles/house-style.md": ROLE,
        ".rebut/skills/money/SKILL.md": SKILL,
        "AGENTS.md": "Never use floats.",
    }
    run = await rebut.run(files)

    before, after = (asked.prompt for asked in rebut.models.requests if asked.role == "house-style")
    assert all(text in before for text in ("rounds money", "Never use floats.", "How to check sums of money."))
    assert ("whole cents" in before, "whole cents" in after, run.status) == (False, True, "delivered")


async def test_references_are_read_lazily_and_an_unreadable_one_is_named_in_the_spec(rebut):
    rebut.script = {
        "draft-spec": [tool("read_document", id="ref-1"), *lines.draft(kind="exploration", findings=["None."])]
    }
    async with rebut.services():
        notes = Attachment(
            name="incident.md", content=await rebut.bus.blobs.put(b"# Incident\n\nTotals were off by two.")
        )
        run = await rebut.tell(rebut.start(attachments=[notes], links=["https://wiki.example/page"]))

    before, after = (asked.prompt for asked in rebut.models.requests if asked.task == "draft-spec")
    assert ("off by two" in before, "off by two" in after) == (False, True)
    assert ["wiki.example" in line for line in run.spec.unread_references] == [True]
