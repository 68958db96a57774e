import pytest

from rebut_schemas.commands import FollowUp, ResumeRun
from rebut_schemas.replies import RecipeDraft
from rebut_schemas.results import Failed, RecipeFailed, SnapshotTaken
from rebut_schemas.workspace import Workspace
from tests.orchestrator.repository import BASE, BLOB
from tests.orchestrator.world import World


def world(works, repair=lambda request: RecipeDraft(summary="Tried.", recipe=f"# {request.number}")):
    failure = RecipeFailed(cause="No module named x.")
    return World(run_baseline=lambda request: not works(request.workspace.recipe) and failure, repair_recipe=repair)


def test_a_repaired_recipe_reaches_all_later_work_also_in_a_follow_up():
    run = world(lambda recipe: recipe == "# 2").start().settle()
    run.settle(FollowUp(run="r", text="More."))

    assert (run.state.status, len(run.asked("take-snapshot"))) == ("delivered", 2)
    assert {request.workspace.recipe for request in run.turns()[2:] + run.asked("verify-change")} == {"# 2"}
    brief = run.asked("repair-recipe")[-1].brief
    assert set(brief.model_dump(exclude_defaults=True)) == {"phase", "round", "issue", "problems"}
    assert (brief.issue.title, brief.issue.text, len(brief.problems)) == ("", "", 2)


def test_in_a_review_the_repair_sees_the_base_and_not_the_change():
    run = world(bool).start(mode="review")
    run.script["take-snapshot"] = lambda _: SnapshotTaken(
        workspace=Workspace(commit="f" * 40, base=BASE, snapshot=[], change=BLOB), base_branch="main"
    )
    run.script["verify-change"] = lambda _: Failed(cause="Enough.")
    [request] = run.settle().asked("repair-recipe")

    assert (request.workspace.commit, request.workspace.change) == (BASE, None)


@pytest.mark.parametrize(
    ("answer", "turns"),
    [
        (RecipeDraft(summary="Tried.", recipe="# no"), 3),
        (RecipeDraft(summary="It needs Docker.", recipe=""), 1),
        (Failed(cause="No valid reply."), 1),
    ],
)
def test_repairs_are_bounded_and_resuming_starts_from_detection(answer, turns):
    run = world(lambda _: False, lambda _: answer).start().settle()
    assert (run.state.stop.kind, len(run.turns())) == ("could-not-start", turns)
    assert run.state.stop.reason.startswith("No module named x.")

    run.script.clear()
    run.settle(ResumeRun(run="r"))
    assert (run.state.status, run.state.workspace.recipe) == ("delivered", "")


def test_history_is_packed_once_beside_the_stages_and_reaches_the_roles():
    run = World().start().settle()

    assert [event.work.errand for event in run.events("work-requested") if event.work.kind == "pack-history"] == [True]
    assert run.turns()[-1].history == BLOB
