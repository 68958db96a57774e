"""The example from end to end, through each SDK."""

import pytest

from tests.support.cli import EXAMPLE, example_repo
from tests.support.models import recorded, tool

ISSUE = (EXAMPLE / "issue.md").read_text()


@pytest.fixture(params=["anthropic", "openai"])
def wire(request, rebut, monkeypatch):
    example_repo(rebut.repo)
    monkeypatch.setenv("REBUT_MODEL", f"{request.param}:mock")
    return request.param


async def test_the_recorded_debate_assumes_mends_and_dismisses(rebut, wire):
    rebut.models.script = recorded(EXAMPLE / "replies.yaml")
    run = await rebut.run(issue=ISSUE)

    assert {asked.wire for asked in rebut.models.requests} == {wire}
    assert [question.status for question in run.questions] == ["assumed"]
    assert [(each.proof.kind, each.status) for each in run.objections] == [
        ("test", "accepted"),
        ("command", "dismissed"),
    ]
    assert (run.evidence.verdict, rebut.branches()) == ("proven", [run.branch])
    assert rebut.git("diff", "--name-only", run.base, run.branch, "tests") == "tests/test_rate_limit.py"
    assert run.objections[0].proof.test in rebut.git("show", f"{run.branch}:tests/test_rate_limit.py")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [("LGTM", "gave no valid reply"), (tool("list_files"), "40 calls without giving a valid reply")],
    ids=["agrees", "loops"],
)
async def test_a_useless_model_fails_clearly_and_leaves_no_branch(rebut, wire, answer, reason, monkeypatch):
    monkeypatch.setenv("REBUT_RUN__TURN__STEPS", "40")
    rebut.models.script = lambda asked: answer
    run = await rebut.run(issue=ISSUE)

    assert (run.status, rebut.branches()) == ("failed", [])
    assert reason in run.stop.reason
    assert "more capable model" in run.stop.next_step
