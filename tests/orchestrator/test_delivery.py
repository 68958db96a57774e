from datetime import timedelta

from rebut_orchestrator.debate import review_map
from rebut_schemas import results
from rebut_schemas.budget import Budget
from rebut_schemas.commands import ApproveRun, FollowUp
from rebut_schemas.evidence import Mutant
from rebut_schemas.objection import Ruling
from rebut_schemas.replies import MapEdge, MapNode, ReviewMap
from rebut_schemas.run import Hazard, Options
from rebut_schemas.workspace import ChangedFile
from tests.orchestrator.repository import verified
from tests.orchestrator.world import NOW, challenge, draft, judgement, objection, plan, run


def test_the_juror_can_send_work_back_to_build():
    world = run(judge=lambda request: judgement("steer", guidance="Mind the edge.") if request.number == 1 else None)

    assert world.asked("fix")[0].brief.guidance[-1].text == "Mind the edge."
    assert [milestone.workspace for milestone in world.state.milestones] == [world.state.workspace]
    assert world.state.status == "delivered"


def test_the_juror_cannot_ship_past_an_objection_that_it_upheld():
    world = run(
        challenge_delivery=lambda request: challenge(objection()) if request.number == 1 else None,
        judge=lambda _: judgement("resolve", rulings=[Ruling(subject="O1", outcome="upheld", reason="")]),
    )
    assert [request.brief.objections[0].id for request in world.asked("fix")] == ["O1"]
    assert world.asked("deliver")[0].state.objections[0].status == "accepted"


def test_a_juror_that_is_never_satisfied_ends_the_run():
    world = run(judge=lambda _: judgement("continue"))

    assert (world.state.status, len(world.asked("judge")), world.asked("deliver")) == ("failed", 3, [])


def test_a_hazard_waits_for_an_approval_that_was_written_after_it_was_shown():
    held = results.DeliveryHeld(hazards=[Hazard(id="h", kind="protected-path", path="ci.yml", detail="")])
    world = run(deliver=lambda request: None if request.state.approved_hazards == ["h"] else held)
    assert world.state.stop.kind == "change-approval"

    [early] = world.send(ApproveRun(run="r", written=NOW - timedelta(seconds=5)))
    assert "written before" in early.refusal.reason
    assert world.settle(ApproveRun(run="r", written=NOW)).state.status == "delivered"


def test_follow_ups_add_a_milestone_each_up_to_their_limit():
    world = run(Options(follow_ups=2))
    for _ in range(2):
        world.settle(FollowUp(run="r", text="Rename it."))

    assert (world.state.status, len(world.state.milestones)) == ("delivered", 3)
    assert world.asked("take-snapshot")[-1].source.head == world.events("run-delivered")[-2].pull_request.branch
    assert not world.send(FollowUp(run="r", text="Again."))


def test_feedback_that_comes_during_a_follow_up_starts_the_next():
    world = run()
    world.send(FollowUp(run="r", text="One."))

    assert world.settle(FollowUp(run="r", text="Two.")).state.follow_ups == 2


def test_a_direct_follow_up_names_its_commit_and_is_refused_aloud_during_another_or_past_the_limit():
    world = run(Options(follow_ups=1))
    world.send(FollowUp(run="r", text="Rename it\n\nThe name misleads.", direct=True))
    [early] = world.send(FollowUp(run="r", text="Two.", direct=True))
    state = world.settle().state
    [late] = world.send(FollowUp(run="r", text="Three.", direct=True))

    assert (state.status, state.follow_ups, state.milestones[-1].title) == ("delivered", 1, "Rename it")
    assert (early.refusal.text, "is still in a follow-up" in early.refusal.reason) == ("Two.", True)
    assert "has used the 1 follow-up" in late.refusal.reason


def test_a_follow_up_spends_what_is_left_and_what_it_adds():
    limit = Budget(tokens=10**6)
    allowances = []
    for more in (Budget(), Budget(tokens=5000)):
        world = run(Options(budget=limit, phase_budgets={"build": Budget(tokens=500_000)}))
        world.settle(FollowUp(run="r", text="More.", direct=True, more=more))
        allowances.append([request.allowance.tokens for request in world.asked("write-tests")])

    [(first, second), (_, raised)] = allowances
    assert first > second == raised - 5000


def test_a_change_is_low_in_risk_only_if_mutants_were_tried_and_none_survived():
    def confidence(**facts):
        return run(
            Options(auto_approve=True), verify_change=lambda request: verified(request, **facts)
        ).state.confidence

    assert confidence(mutants_tried=3).low_risk
    assert not confidence(mutants_tried=3, mutants_not_judged=1).low_risk
    assert not confidence(mutants_tried=3, findings_ran=False).low_risk
    assert confidence().reasons == ["no mutant was tried"]
    assert not confidence(mutants_tried=3, survivors=[Mutant(path="a.py", line=1, description="")]).low_risk
    assert run().state.confidence is None


def test_an_item_that_only_a_kept_test_holds_is_not_called_proven_by_execution():
    def one_of_each(request):
        wrote = plan(request, ["D1"])
        wrote.reply.validations += plan(request, ["D2"], "kept-test").reply.validations
        return wrote

    world = run(
        Options(auto_approve=True),
        draft_spec=lambda request: draft(request, items=2),
        write_tests=one_of_each,
        verify_change=lambda request: verified(request, mutants_tried=3),
    )
    assert world.state.confidence.reasons == ["some of the evidence is weaker than a full proof"]


def test_unchanged_code_in_a_changed_file_is_not_marked_on_the_map():
    marks = [("a.py", True), ("a.py", False), ("b.py", False)]
    nodes = [MapNode(id=str(number), label="", path=path, changed=mark) for number, (path, mark) in enumerate(marks)]
    changes = [ChangedFile(path=path, kind="source", status="modified") for path in ("a.py", "b.py")]
    checked = review_map.checked(ReviewMap(summary="", nodes=nodes, edges=[]), changes)

    assert {node.id: node.changed for node in checked.nodes} == {"0": True, "1": False, "2": True}


def test_the_review_map_is_made_to_agree_with_the_diff():
    drawn = ReviewMap(
        summary="",
        nodes=[MapNode(id="b", label="B", path="b.py", changed=True)],
        edges=[MapEdge(source="b", target="nowhere")],
    )
    checked = review_map.checked(drawn, [ChangedFile(path="a.py", kind="source", status="modified")])

    assert [(node.path, node.changed) for node in checked.nodes] == [("a.py", True), ("b.py", False)]
    assert checked.edges == []
