"""Whatever makes a gate easier to pass is put to the Challengers, and then to the mediator, as exact ids."""

import pytest

from rebut_schemas.commands import FollowUp
from rebut_schemas.evidence import Validation
from rebut_schemas.objection import Dispute, TestProof
from rebut_schemas.run import Options
from rebut_schemas.spec import Part
from tests.orchestrator.repository import tree_of
from tests.orchestrator.world import Wrote, draft, implementation, objecting, objection, plan, ruling, run

NO_RULING, REFUSAL = (lambda _: None), ruling("upheld")


def heard(world):
    """Each weakening that the mediator was asked about, if the Challengers had seen it before."""
    seen, ruled = [], []
    for request in world.turns():
        weakenings = [entry.weakening for entry in request.brief.objections if entry.weakening]
        if request.side == "challenger":
            seen += weakenings
        elif request.task == "mediate":
            ruled += [(each.kind, each.ids) for each in weakenings if each in seen]
    return ruled


def cites_instead(request):
    wrote = plan(request)
    wrote.reply.validations[1] = Validation(criterion="D2", kind="quotation", target="README", text="test_D1")
    return wrote


def replacing(mediate, amend_tests=cites_instead):
    two_items = lambda request: draft(request, items=2)  # noqa: E731
    minor = objecting(objection(target="tests", severity="minor"))
    return run(draft_spec=two_items, challenge_code=minor, amend_tests=amend_tests, mediate=mediate)


def test_who_judges_amended_tests_is_not_shown_the_evidence_of_the_old_ones():
    world = replacing(ruling("overruled"))

    hearings = [world.asked("challenge-tests")[-1], world.asked("mediate")[0], world.asked("judge")[0]]
    assert [bool(request.brief.evidence) for request in hearings] == [False, False, True]


def test_a_frozen_test_gives_way_to_a_quotation_only_by_a_ruling():
    world = replacing(ruling("overruled"))

    assert heard(world) == [("replaced-tests", ["D2: test test_D2, replaced by quotation README test_D1"])]
    assert (world.state.status, world.state.objections[1].closed_by) == ("delivered", "ruled")


@pytest.mark.parametrize("mediate", [NO_RULING, REFUSAL])
def test_a_replacement_that_is_not_allowed_is_never_verified(mediate):
    world = replacing(mediate)

    assert (world.state.status, len(world.asked("verify-change"))) == ("failed", 1)


def test_a_replacement_that_is_refused_can_be_taken_back():
    world = replacing(REFUSAL, lambda request: cites_instead(request) if request.number == 2 else None)

    assert (world.state.status, [each.kind for each in world.state.validations]) == ("delivered", ["test", "test"])


def breaks_an_old_test(request, **fields):
    return implementation(request, implementation(request).tree.removing(mended=["test_old[1]"]), **fields)


def declaring_everything(mediate, options=None):
    return run(
        options,
        draft_spec=lambda request: draft(request, expected_changes=["*"]),
        write_tests=lambda request: Wrote(plan(request).reply, plan(request).tree.adding(gutted=["test_old[1]"])),
        implement=breaks_an_old_test,
        mediate=mediate,
    )


def test_declared_expectations_are_ruled_on_by_the_tests_that_they_excused():
    world = declaring_everything(ruling("overruled"))

    assert (world.state.status, heard(world)) == ("delivered", [("changed-expectations", ["test_old[1]"])])
    assert len(world.turns()) == len(run().turns()) + 1


@pytest.mark.parametrize("debate", [True, False])
@pytest.mark.parametrize("mediate", [NO_RULING, REFUSAL])
def test_the_spec_alone_excuses_no_old_test(mediate, debate):
    assert declaring_everything(mediate, Options(debate=debate)).state.status == "failed"


def test_a_declaration_that_excuses_nothing_costs_no_turn():
    world = run(draft_spec=lambda request: draft(request, expected_changes=["*"]))

    assert (world.state.status, len(world.turns())) == ("delivered", len(run().turns()))


def disputing(*tests):
    dispute = Dispute(kind="expectation-must-change", tests=list(tests), reason="The issue changes it.")
    return run(implement=lambda request: breaks_an_old_test(request, dispute=dispute), mediate=ruling("upheld"))


@pytest.mark.parametrize("name", ["test_old[1]", "test_old"])
def test_an_upheld_dispute_declares_the_exact_ids_that_failed_and_repeats_the_red_run(name):
    world = disputing(name, "test_older")

    declared = world.state.evidence.declarations
    assert (declared.expect_change, declared.expect_change_ids) == ([], ["test_old[1]"])
    assert (len(world.asked("run-red")), len(world.asked("mediate"))) == (2, 1)
    assert (world.state.status, world.statuses()) == ("delivered", ["accepted"])


@pytest.mark.parametrize("name", ["", "*", "test_older", "old[1]"])
def test_a_dispute_over_no_failing_test_is_dismissed_without_a_model_call(name):
    world = disputing(name)

    assert (world.statuses(), world.asked("mediate")) == (["dismissed"], [])
    assert world.state.evidence.changed_expectations == []


def test_a_challengers_test_that_is_ruled_wrong_rejects_its_objection():
    dispute = Dispute(kind="test-is-wrong", tests=["it"], reason="The spec says otherwise.")
    world = run(
        challenge_code=objecting(objection(proof=TestProof(path="test_it.py", content="", test="it"))),
        fix=lambda request: implementation(request, tree_of(request).commented(), dispute=dispute),
        mediate=ruling("upheld"),
    )

    assert (world.state.status, world.statuses()) == ("delivered", ["rejected", "accepted"])


def preserving(mediate, **script):
    return run(draft_spec=lambda request: draft(request, kind="preserves-behaviour"), mediate=mediate, **script)


def test_source_that_is_said_to_preserve_behaviour_takes_a_ruling_in_every_build():
    world = preserving(ruling("overruled"))
    assert (world.state.status, heard(world)) == ("delivered", [("preserved-behaviour", ["a.py"])])

    world.script["mediate"] = NO_RULING
    world.settle(FollowUp(run="r", text="Add an endpoint."))
    assert (world.state.status, len(world.asked("deliver"))) == ("failed", 1)


def test_a_refused_claim_to_preserve_behaviour_calls_for_tests():
    world = preserving(lambda request: ruling("upheld" if request.number == 1 else "overruled")(request))

    assert (world.state.status, world.state.evidence.verdict) == ("delivered", "proven")


def says_it_holds(request):
    return plan(request, kind="kept-test", already_holds=True)


def idle(request):
    return implementation(request, tree_of(request))


ALREADY_HOLDS = {
    "said": lambda mediate: run(write_tests=says_it_holds, amend_tests=says_it_holds, mediate=mediate),
    "an empty change": lambda mediate: preserving(
        mediate, write_tests=lambda request: plan(request).reply, implement=idle, fix=idle
    ),
}


@pytest.mark.parametrize("how", ALREADY_HOLDS)
def test_it_already_holds_only_after_a_challenge_and_a_ruling(how):
    world = ALREADY_HOLDS[how](ruling("overruled"))

    assert (world.state.stop.kind, heard(world)) == ("nothing-to-change", [("already-holds", ["test_older"])])
    assert "mediator ruled" in world.state.stop.reason


@pytest.mark.parametrize("how", ALREADY_HOLDS)
@pytest.mark.parametrize("mediate", [NO_RULING, REFUSAL])
def test_any_passing_test_does_not_show_that_it_already_holds(how, mediate):
    assert ALREADY_HOLDS[how](mediate).state.status == "failed"


def test_one_part_that_already_holds_does_not_end_the_run():
    parts = [Part(title="One", criteria=["D1"]), Part(title="Two", criteria=["D2"])]
    world = run(
        draft_spec=lambda request: draft(request, items=2, parts=parts, kind="preserves-behaviour"),
        write_tests=says_it_holds,
        implement=lambda request: idle(request) if request.number == 1 else None,
        mediate=ruling("overruled"),
    )

    assert (world.state.status, len(world.state.milestones)) == ("delivered", 2)


def test_a_challengers_failing_test_ends_the_claim_that_it_already_holds():
    proof = TestProof(path="test_it.py", content="", test="test_D1")
    world = run(
        write_tests=says_it_holds,
        challenge_tests=objecting(objection(proof=proof), role="test-coverage-reviewer", round_=0),
    )

    assert (world.state.status, world.asked("mediate")) == ("delivered", [])


def keeps_the_tests(request):
    return plan(request, target="test_D1")


def test_a_follow_up_that_changes_nothing_says_so_and_can_be_followed_up():
    world = run()
    world.script = {"write-tests": keeps_the_tests, "implement": idle}
    state = world.settle(FollowUp(run="r", text="Rename it.")).state
    assert (state.status, len(state.milestones), len(world.asked("deliver"))) == ("unchanged", 1, 1)
    assert "changed no file" in state.stop.reason

    world.script = {}
    assert world.settle(FollowUp(run="r", text="Do rename it.")).state.status == "delivered"


def test_a_follow_up_adds_its_test_to_the_delivered_ones_and_needs_no_ruling():
    world = run().settle(FollowUp(run="r", text="More.")).settle(FollowUp(run="r", text="More."))

    assert [each.target for each in world.state.evidence.validations] == ["test_D1", "test_D1+", "test_D1++"]
    assert (world.state.status, world.asked("mediate")) == ("delivered", [])


@pytest.mark.parametrize(("mediate", "status"), [(NO_RULING, "failed"), (ruling("overruled"), "delivered")])
def test_the_first_deliverys_proof_does_not_count_for_a_follow_up(mediate, status):
    world = run()
    world.script = {"write-tests": keeps_the_tests, "mediate": mediate}
    world.settle(FollowUp(run="r", text="More."))

    assert (world.state.status, heard(world)[0]) == (status, ("preserved-behaviour", ["a.py"]))
