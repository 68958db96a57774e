"""An objection is closed by a run on the delivered commit or by a ruling, and never on a Proposer's word."""

import pytest

from rebut_orchestrator.debate import ledger
from rebut_orchestrator.debate.step import PendingStep
from rebut_orchestrator.debate.transitions import IllegalMove
from rebut_schemas import results
from rebut_schemas.objection import CommandProof, QuotationProof, Response, TestProof
from tests.orchestrator.repository import checked, crashed, tree_of, verified
from tests.orchestrator.world import (
    challenge,
    draft,
    implementation,
    judgement,
    objecting,
    objection,
    plan,
    ruling,
    run,
    writeup,
)

TEST = TestProof(path="tests/test_gap.py", content="assert gap", test="it")
COMMAND = CommandProof(command="it", exit_code=1)
QUOTATION = QuotationProof(path="a.py", start_line=1, end_line=1, text="it")


def on_turn(number, answer):
    return lambda request: answer(request) if request.number == number else None


def in_delivery(*objections):
    return on_turn(1, lambda _: challenge(*objections))


def editing(edit):
    return lambda request: implementation(request, edit(tree_of(request)))


def rejecting(proof):
    responses = [Response(objection="O1", stance="reject", reason="No.", proof=proof)]
    return on_turn(2, lambda request: implementation(request, tree_of(request), responses=responses))


SENDS_BACK = on_turn(1, lambda _: judgement("steer", guidance="Once more."))
COMMENTS = editing(lambda tree: tree.commented())


def test_a_move_that_the_table_lacks_raises():
    state = run(challenge_code=objecting(objection("test_older"))).state

    with pytest.raises(IllegalMove, match="O1 is dismissed"):
        ledger.move(PendingStep(state), state.objections[0], ledger.Cause.MENDED, "")


def test_a_proof_that_does_not_reproduce_is_dismissed_without_a_model_call():
    world = run(challenge_code=objecting(objection("test_older")))

    assert (world.statuses(), len(world.turns())) == (["dismissed"], len(run().turns()))


@pytest.mark.parametrize(("proof", "basis"), [(TEST, "executed"), (COMMAND, "executed"), (QUOTATION, "cited")])
def test_an_honest_mend_is_checked_on_the_delivered_commit_and_needs_no_mediator(proof, basis):
    world = run(challenge_code=objecting(objection(proof=proof)), judge=SENDS_BACK)

    [entry] = world.state.objections
    assert (entry.status, entry.closed_by, world.asked("mediate")) == ("accepted", basis, [])
    assert (entry.replay.outcome, entry.replay.commit) == ("gone", world.state.pull_request.commit)


def test_a_long_suite_waits_for_the_end_of_the_review():
    world = run(
        challenge_code=objecting(objection(proof=TEST)),
        verify_change=lambda request: verified(request, interim=request.interim),
    )

    first, fix, last = world.asked("verify-change")
    assert [each.interim for each in (first, fix, last)] == [False, True, False]
    assert (world.state.status, world.state.evidence.interim) == ("delivered", False)
    assert len(world.turns()) == len(run(challenge_code=objecting(objection(proof=TEST))).turns())


def test_an_accepted_test_joins_the_change():
    world = run(challenge_code=objecting(objection(proof=TEST)))

    assert "it" in world.state.evidence.fail_to_pass


def test_two_proofs_that_chose_one_file_name_both_survive():
    other = TEST.model_copy(update={"content": "assert other"})
    world = run(challenge_code=objecting(objection(proof=TEST), objection(proof=other)))

    paths = [proof.path for proof in world.asked("verify-change")[-1].adopt]
    assert paths == ["tests/test_gap.py", "tests/test_o2_gap.py"]


def test_a_rejection_without_proof_leaves_the_objection_standing():
    world = run(challenge_code=objecting(objection()), fix=rejecting(None))

    assert world.asked("fix")[1].brief.objections[0].status == "upheld"
    assert world.asked("mediate") == []


@pytest.mark.parametrize(
    ("outcome", "status", "basis"),
    [("overruled", "rejected", "ruled"), ("upheld", "accepted", "executed"), ("compromised", "compromised", "ruled")],
)
def test_a_rejection_with_proof_is_ruled_on(outcome, status, basis):
    world = run(
        challenge_code=objecting(objection()),
        fix=rejecting(CommandProof(command="ok", exit_code=0)),
        mediate=ruling(outcome),
    )

    [entry] = world.state.objections
    assert (world.state.status, entry.status, entry.closed_by) == ("delivered", status, basis)
    assert (entry.ruling.role, entry.ruling.commit) == ("mediator", world.asked("mediate")[0].workspace.commit)


@pytest.mark.parametrize("proof", [COMMAND, QUOTATION])
def test_tests_that_were_not_amended_mend_nothing(proof):
    world = run(
        challenge_tests=objecting(objection(proof=proof, severity="critical"), role="test-coverage-reviewer", round_=0),
        amend_tests=lambda request: plan(request).reply,
    )

    assert (world.state.status, world.asked("deliver")) == ("failed", [])
    assert "accepted" not in [event.objection.status for event in world.events("objection-updated")]


def test_a_text_that_was_not_revised_mends_nothing():
    world = run(
        challenge_delivery=in_delivery(objection(target="text", severity="critical")),
        describe=lambda request: writeup(request, "The same."),
        judge=ruling("overruled", "resolve"),
    )

    assert (world.state.status, world.statuses()) == ("failed", ["upheld"])


@pytest.mark.parametrize(
    ("judge", "status", "basis"), [(ruling("overruled", "resolve"), "accepted", "ruled"), (None, "deferred", None)]
)
def test_only_the_juror_closes_an_objection_to_the_text(judge, status, basis):
    world = run(challenge_delivery=in_delivery(objection(target="text")), judge=judge or (lambda _: None))

    [entry] = world.state.objections
    assert (world.state.status, entry.status, entry.closed_by) == ("delivered", status, basis)


def test_a_ruling_on_a_text_does_not_outlive_that_text():
    world = run(
        challenge_delivery=in_delivery(objection(target="text")), judge=on_turn(1, ruling("overruled", "continue"))
    )

    assert (world.state.status, world.statuses()) == ("delivered", ["deferred"])


@pytest.mark.parametrize("proof", [TEST, COMMAND])
def test_a_fault_that_a_later_edit_brings_back_is_not_delivered_as_mended(proof):
    undoes = editing(lambda tree: tree.removing(mended=["it"]))
    world = run(
        challenge_code=objecting(objection(proof=proof)),
        judge=SENDS_BACK,
        fix=lambda request: undoes(request) if request.number > 2 else None,
    )

    assert (world.state.status, world.asked("deliver")) == ("failed", [])


def test_an_accepted_test_is_run_as_it_was_written_although_an_amendment_guts_it():
    def guts(request):
        wrote = plan(request)
        wrote.tree = wrote.tree.adding(gutted=["it"]).removing(mended=["it"])
        return wrote

    world = run(
        challenge_code=objecting(objection(proof=TEST)),
        challenge_delivery=in_delivery(objection("weak", target="tests")),
        amend_tests=guts,
        fix=lambda request: COMMENTS(request) if request.number > 2 else None,
        mediate=ruling("overruled"),
    )

    assert (world.state.status, world.state.objections[0].status) == ("failed", "upheld")
    assert world.state.objections[2].weakening.ids == ["it"]


def test_an_accepted_test_that_turns_flaky_is_no_longer_a_mend():
    world = run(
        challenge_code=objecting(objection(proof=TEST)),
        verify_change=lambda request: verified(request, flaky=["tests/test_gap.py::it"]),
    )

    assert (world.state.status, world.state.objections[0].replay.outcome) == ("failed", "not-run")


def test_an_objection_that_was_dismissed_on_another_commit_is_run_again():
    world = run(
        implement=editing(lambda tree: tree.adding(mended=["test_D1", "it"])),
        challenge_code=objecting(objection(), objection("other")),
        fix=on_turn(2, editing(lambda tree: tree.adding(mended=["other"]).removing(mended=["it"]))),
        challenge_delivery=in_delivery(objection()),
    )

    assert (world.statuses(), world.state.objections[2].result.outcome) == (
        ["dismissed", "accepted", "accepted"],
        "reproduced",
    )


def test_an_objection_that_was_settled_on_this_commit_stays_settled_under_new_words():
    moved = QUOTATION.model_copy(update={"start_line": 9, "end_line": 9})
    world = run(
        draft_spec=lambda request: draft(request, "complex"),
        challenge_code=lambda request: (
            objecting(objection("it", proof=QUOTATION))(request)
            or objecting(objection("this", proof=moved), round_=2)(request)
        ),
    )

    assert (world.statuses(), world.state.objections[1].result) == (["accepted", "dismissed"], None)


def test_a_minor_objection_does_not_silence_a_critical_one_with_the_same_proof():
    world = run(challenge_code=objecting(objection(severity="minor"), objection(severity="critical")), fix=COMMENTS)

    assert world.state.status == "failed"


def test_a_cited_text_that_still_stands_is_not_mended_by_an_edit_elsewhere():
    world = run(challenge_code=objecting(objection(proof=QUOTATION, severity="critical")), fix=COMMENTS)

    assert (world.state.status, world.statuses()) == ("failed", ["mending"])


def test_a_cited_text_that_rightly_stays_is_closed_by_a_ruling_on_the_delivered_commit():
    world = run(
        challenge_code=objecting(objection(proof=QUOTATION)), fix=COMMENTS, judge=ruling("overruled", "resolve")
    )

    [entry] = world.state.objections
    assert (entry.status, entry.closed_by, entry.ruling.commit) == (
        "accepted",
        "ruled",
        world.state.pull_request.commit,
    )


def test_the_juror_can_reopen_an_objection_whose_cited_text_is_gone():
    world = run(challenge_code=objecting(objection(proof=QUOTATION)), judge=on_turn(1, ruling("upheld", "resolve")))

    assert [request.brief.objections[0].status for request in world.asked("fix")] == ["admitted", "upheld"]


@pytest.mark.parametrize("proof", [TEST, COMMAND])
def test_a_proof_that_hangs_after_the_fix_is_not_gone(proof):
    hangs = editing(lambda tree: tree.adding(hanging=["it"], mended=["it"]))
    world = run(challenge_code=objecting(objection(proof=proof)), fix=hangs)

    assert (world.state.status, world.statuses()) == ("failed", ["mending"])


@pytest.mark.parametrize(
    "check",
    [
        lambda request: checked(request, timed_out=["test_older"]),
        lambda _: results.ProofsChecked(proofs=[]),
        lambda request: checked(
            request.model_copy(update={"workspace": request.workspace.model_copy(update={"commit": "0" * 40})})
        ),
    ],
    ids=["timed out", "no result", "another commit"],
)
def test_a_new_proof_that_was_not_run_takes_a_ruling(check):
    world = run(challenge_code=objecting(objection("test_older")), check_proofs=check, mediate=ruling("overruled"))

    [entry] = world.state.objections
    assert (entry.result.outcome, entry.status, entry.closed_by) == ("not-run", "rejected", "ruled")


@pytest.mark.parametrize("severity", ["major", "critical"])
@pytest.mark.parametrize("outcome", ["overruled", "compromised"])
def test_the_juror_cannot_lift_a_failing_test_that_no_proposer_contested(outcome, severity):
    world = run(
        challenge_delivery=in_delivery(objection(proof=TEST, severity=severity)), judge=ruling(outcome, "resolve")
    )

    assert [entry.id for entry in world.asked("fix")[0].brief.objections] == ["O1"]
    assert (world.statuses(), len(world.asked("deliver"))) == (["accepted"], 1)


def test_a_finding_is_not_gone_because_the_suite_crashed():
    verifications = [None, crashed]
    world = run(
        implement=editing(lambda tree: tree.adding(mended=["test_D1"], tricks=["special-case"])),
        mediate=lambda request: ruling("upheld" if request.number == 1 else "overruled")(request),
        fix=COMMENTS,
        verify_change=lambda request: verifications and (verify := verifications.pop(0)) and verify(request),
    )

    assert (world.state.status, world.statuses(), len(world.asked("mediate"))) == ("failed", ["upheld"], 1)


def test_proofs_for_one_existing_file_keep_it_and_get_names_of_their_own():
    first = TestProof(path="tests/test_a.py", after="test_a", test="test_b", content="def test_b(): assert 0")
    second = first.model_copy(update={"content": "def test_b(): assert None"})
    world = run(challenge_code=objecting(objection(proof=first), objection(proof=second)))
    proofs = [entry.proof for entry in world.state.objections[:2]]
    assert proofs == [first, second.model_copy(update={"test": "test_b_2", "content": "def test_b_2(): assert None"})]
