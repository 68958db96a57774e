import pytest

from rebut_schemas import results
from rebut_schemas.commands import ResumeRun
from rebut_schemas.objection import QuotationProof
from rebut_schemas.workspace import Workspace
from tests.orchestrator.repository import BASE, Tree, commit, tree_of, verified
from tests.orchestrator.world import World, draft, implementation, judgement, objecting, objection, plan, ruling, run


def with_a_trick(request):
    return implementation(request, implementation(request).tree.adding(tricks=["special-case"]))


def only_a_comment(request):
    return implementation(request, tree_of(request).commented())


def test_a_major_objection_that_still_stands_raises_the_route_and_in_the_end_blocks():
    world = run(challenge_code=objecting(objection()), fix=only_a_comment)

    assert [event.complexity for event in world.events("routed")] == ["simple", "complex", "critical"]
    assert (world.state.status, world.asked("deliver")) == ("failed", [])


def test_a_minor_objection_that_still_stands_becomes_a_risk():
    world = run(challenge_code=objecting(objection(severity="minor")), fix=only_a_comment)

    assert (world.state.status, world.statuses()) == ("delivered", ["deferred"])


def test_a_criterion_without_a_validation_blocks():
    one_of_two = lambda request: plan(request, ["D1"])  # noqa: E731
    world = run(draft_spec=lambda request: draft(request, items=2), write_tests=one_of_two, amend_tests=one_of_two)

    assert (world.state.status, world.asked("implement")) == ("failed", [])
    assert "D2 has no validation" in world.state.stop.reason


@pytest.mark.parametrize("decision", ["resolve", "continue", "steer"])
def test_no_decision_passes_a_failed_gate(decision):
    world = run(implement=with_a_trick, fix=with_a_trick, mediate=lambda _: judgement(decision))

    assert (world.state.status, world.asked("deliver")) == ("failed", [])


def test_a_finding_that_is_overruled_is_waived_and_verified_again():
    world = run(implement=with_a_trick, mediate=ruling("overruled"))

    assert (world.state.status, world.statuses(), world.asked("fix")) == ("delivered", ["rejected"], [])


def test_a_failed_run_resumes_where_it_stopped():
    world = run(verify_change=lambda request: verified(request, failure="boom"))
    assert world.state.status == "failed"

    world.script.clear()
    world.settle(ResumeRun(run="r"))
    assert (world.state.status, len(world.asked("write-tests"))) == ("delivered", 1)


def test_a_review_of_no_change_calls_no_model_and_looks_again_when_resumed():
    world = World().start(mode="review").settle().settle(ResumeRun(run="r"))

    assert (world.state.stop.kind, len(world.asked("take-snapshot"))) == ("could-not-start", 2)
    assert not world.turns()


def test_a_review_tells_what_reproduced_from_what_was_cited_or_not_run():
    head = commit(Workspace(commit=BASE, base=BASE, snapshot=[]), Tree().adding(hanging=["slow"]))
    quoted = objection(proof=QuotationProof(path="a.py", start_line=1, end_line=1, text="x"))
    world = World(
        take_snapshot=lambda _: results.SnapshotTaken(workspace=head, base_branch="main"),
        challenge_code=objecting(objection(), quoted, objection("slow")),
    )
    world.start(mode="review").settle()

    assert (world.state.stop.kind, world.statuses()) == ("reviewed", ["admitted", "admitted", "contested"])
    assert world.state.stop.reason == "1 objection reproduced, 1 cited, 1 not run."
    assert {request.task for request in world.turns()} == {"challenge-code"}
