import pytest

from rebut_schemas import replies, results
from rebut_schemas.commands import ResumeRun
from rebut_schemas.evidence import Finding
from rebut_schemas.objection import CommandProof, Dispute, QuotationProof, Response, Ruling, TestProof
from rebut_schemas.workspace import Workspace
from tests.orchestrator.world import (
    World,
    challenge,
    checked,
    draft,
    judgement,
    objection,
    plan,
    proof_results,
    run,
    verified,
)

PROOF = TestProof(path="tests/test_gap.py", content="assert gap", test="test_gap")


def objecting(*objections, role="acceptance-reviewer", round_=1):
    return lambda request: challenge(*objections) if (request.role, request.brief.round) == (role, round_) else None


def rejecting(proof):
    def reply(request):
        responses = [Response(objection="O1", stance="reject", reason="No.", proof=proof)]
        return replies.Implementation(summary="", responses=responses) if request.number == 2 else None

    return reply


def ruling(outcome, decision="continue"):
    return lambda request: judgement(
        decision, rulings=[Ruling(subject=entry.id, outcome=outcome, reason="") for entry in request.brief.objections]
    )


def statuses(world):
    return [entry.status for entry in world.state.objections]


def test_a_proof_that_does_not_reproduce_is_dismissed_without_a_model_call():
    world = run(
        challenge_code=objecting(objection()),
        check_proofs=lambda request: results.ProofsChecked(proofs=proof_results(request, False)),
    )
    assert (statuses(world), world.asked("fix"), world.asked("mediate")) == (["dismissed"], [], [])


def test_an_accepted_test_joins_the_frozen_ones_and_must_pass():
    world = run(challenge_code=objecting(objection(proof=PROOF)))

    last = world.asked("verify-change")[-1]
    assert (last.adopt, last.declarations.validations[-1].target, statuses(world)) == (
        [PROOF],
        "test_gap",
        ["accepted"],
    )


def test_two_proofs_that_chose_one_file_name_both_survive():
    other = PROOF.model_copy(update={"content": "assert other"})
    world = run(challenge_code=objecting(objection(proof=PROOF), objection(proof=other)))

    paths = [proof.path for proof in world.asked("verify-change")[-1].adopt]
    assert paths == ["tests/test_gap.py", "tests/test_o2_gap.py"]


def test_a_rejection_without_proof_leaves_the_objection_standing():
    world = run(challenge_code=objecting(objection()), fix=rejecting(None))

    assert world.asked("fix")[1].brief.objections[0].status == "upheld"
    assert world.asked("mediate") == []


@pytest.mark.parametrize(
    ("outcome", "status"), [("overruled", "rejected"), ("upheld", "accepted"), ("compromised", "compromised")]
)
def test_a_rejection_with_proof_is_ruled_on(outcome, status):
    world = run(
        challenge_code=objecting(objection()),
        fix=rejecting(CommandProof(command="ok", exit_code=0)),
        mediate=ruling(outcome),
    )

    assert (world.state.status, statuses(world)) == ("delivered", [status])


def test_a_major_objection_that_still_stands_raises_the_route_and_in_the_end_blocks():
    world = run(challenge_code=objecting(objection()), verify_change=lambda request: verified(request, reproduced=True))

    assert [event.complexity for event in world.events("routed")] == ["simple", "complex", "critical"]
    assert (world.state.status, world.asked("deliver")) == ("failed", [])


def test_a_minor_objection_that_still_stands_becomes_a_risk():
    world = run(
        challenge_code=objecting(objection(severity="minor")),
        verify_change=lambda request: verified(request, reproduced=True),
    )
    assert (world.state.status, statuses(world)) == ("delivered", ["deferred"])


def test_a_settled_objection_stays_settled_under_new_words():
    proof = QuotationProof(path="a.py", start_line=1, end_line=1, text="x = 1")
    moved = proof.model_copy(update={"start_line": 9, "end_line": 9})
    world = run(
        draft_spec=lambda request: draft(request, "complex"),
        challenge_code=lambda request: (
            objecting(objection("it", proof=proof))(request)
            or objecting(objection("this", proof=moved), role="security-analyst", round_=2)(request)
        ),
    )
    assert (statuses(world), len(world.asked("check-proofs"))) == (["accepted", "dismissed"], 1)


def test_a_criterion_without_a_validation_blocks():
    one_of_two = lambda request: plan(request, ["D1"])  # noqa: E731
    world = run(draft_spec=lambda request: draft(request, items=2), write_tests=one_of_two, amend_tests=one_of_two)

    assert (world.state.status, world.asked("implement")) == ("failed", [])
    assert "D2 has no validation" in world.state.stop.reason


@pytest.mark.parametrize("decision", ["resolve", "continue", "steer"])
def test_no_decision_passes_a_failed_gate(decision):
    finding = Finding(id="f", kind="special-case", path="a.py", detail="", rulable=True)
    world = run(
        verify_change=lambda request: verified(request, verdict="unproven", findings=[finding]),
        mediate=lambda _: judgement(decision),
    )
    assert (world.state.status, world.asked("deliver")) == ("failed", [])


def test_a_finding_that_is_overruled_is_waived_and_verified_again():
    def verify(request):
        waived = "f" in request.declarations.waived_findings
        finding = Finding(id="f", kind="special-case", path="a.py", detail="", rulable=True, waived=waived)
        return verified(request, verdict="proven" if waived else "unproven", findings=[finding])

    world = run(verify_change=verify, mediate=ruling("overruled"))
    assert (world.state.status, statuses(world), world.asked("fix")) == ("delivered", ["rejected"], [])


def test_an_upheld_dispute_records_the_changed_expectation_and_repeats_the_red_run():
    dispute = Dispute(kind="expectation-must-change", tests=["test_old[1]"], reason="The issue changes it.")
    world = run(implement=lambda _: replies.Implementation(summary="", dispute=dispute), mediate=ruling("upheld"))

    assert [request.type for request in world.requests].count("run-red") == 2
    assert world.asked("verify-change")[-1].declarations.expect_change == ["*test_old[[]1]"]
    assert (world.state.status, statuses(world)) == ("delivered", ["accepted"])


def test_source_that_is_said_to_preserve_behaviour_takes_a_ruling():
    world = run(
        draft_spec=lambda request: draft(request, kind="preserves-behaviour"),
        verify_change=lambda request: verified(request, verdict="preserved"),
        mediate=ruling("overruled"),
    )
    assert (world.state.status, len(world.asked("mediate"))) == ("delivered", 1)


def test_an_issue_that_is_already_fixed_ends_unchanged():
    def red(request):
        passing = [result.model_copy(update={"before": "passed"}) for result in checked(request.validations, met=False)]
        return results.RedRan(workspace=request.workspace, failures=[], validations=passing)

    world = run(write_tests=lambda request: plan(request).model_copy(update={"already_holds": True}), run_red=red)
    assert (world.state.status, world.state.stop.kind) == ("unchanged", "nothing-to-change")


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


def test_a_review_ends_with_the_objections_that_reproduced():
    ahead = results.SnapshotTaken(workspace=Workspace(commit="c" * 40, base="b" * 40, snapshot=[]), base_branch="main")
    world = World(take_snapshot=lambda _: ahead, challenge_code=objecting(objection())).start(mode="review").settle()

    assert (world.state.stop.kind, statuses(world)) == ("reviewed", ["admitted"])
    assert {request.task for request in world.turns()} == {"challenge-code"}
