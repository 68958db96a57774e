import pytest

from rebut_schemas import replies
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun
from rebut_schemas.issue import Reference
from rebut_schemas.objection import Ruling
from rebut_schemas.results import ReferencesResolved
from rebut_schemas.run import Options
from rebut_schemas.spec import Assumption, Part
from tests.orchestrator.world import BLOB, World, draft, judgement, question, run


def asking(**fields):
    return lambda _: replies.Questioning(summary="Unclear.", questions=[question(**fields)])


def test_a_low_risk_question_becomes_a_written_assumption():
    state = run(question_spec=asking()).state

    assert (state.status, state.questions[0].status) == ("delivered", "assumed")
    assert [assumption.text for assumption in state.spec.assumptions] == ["Yes."]


def test_an_assumption_is_written_down_although_the_spec_has_others():
    others = [Assumption(id="A1", text="One process."), Assumption(id="A2", text="One shop.")]
    state = run(question_spec=asking(), revise_spec=lambda request: draft(request, assumptions=others)).state

    assert [assumption.text for assumption in state.spec.assumptions] == ["One process.", "One shop.", "Yes."]


def test_an_assumption_outlives_a_later_revision_that_forgets_it():
    state = run(
        draft_spec=lambda request: draft(request, "complex"),
        question_spec=lambda request: asking(text=f"Why {request.brief.round}?")(request),
        revise_spec=draft,
    ).state

    assert [assumption.id for assumption in state.spec.assumptions] == ["Q1", "Q2", "Q3"]


@pytest.mark.parametrize("unsafe", [{"requires_user_input": True}, {"assumption_risk": "high"}])
def test_an_unsafe_guess_goes_to_a_person_instead(unsafe):
    world = run(question_spec=asking(**unsafe))
    assert (world.state.status, world.state.stop.questions, world.state.pending) == ("waiting", ["Why?"], [])

    world.settle(AnswerRun(run="r", text="Because."))
    assert (world.state.status, world.state.questions[0].answer) == ("delivered", "Because.")
    assert "Because." in world.asked("revise-spec")[-1].brief.guidance[0].text


@pytest.mark.parametrize(("outcome", "status"), [("overruled", "delivered"), ("upheld", "waiting")])
def test_the_mediator_rules_when_the_proposer_answers_what_a_challenger_wants_a_person_for(outcome, status):
    world = run(
        question_spec=asking(requires_user_input=True),
        revise_spec=lambda request: draft(request, answer="answer"),
        mediate=lambda _: judgement("continue", rulings=[Ruling(subject="Q1", outcome=outcome, reason="")]),
    )
    assert world.state.status == status


def test_a_question_that_is_asked_again_is_not_answered_again():
    world = run(draft_spec=lambda request: draft(request, "complex"), question_spec=asking())

    assert len(world.state.questions) == 1
    assert world.asked("question-spec")[-1].brief.questions == []


def test_an_approved_spec_keeps_its_edits():
    world = run(Options(approve_spec=True))
    assert (world.state.stop.kind, world.asked("write-tests")) == ("spec-approval", [])

    world.settle(ApproveRun(run="r", spec=world.state.spec.model_copy(update={"objective": "Edited."})))
    assert (world.state.status, world.asked("implement")[0].brief.spec.objective) == ("delivered", "Edited.")


def test_a_spec_that_is_sent_back_needs_approval_again():
    world = run(Options(approve_spec=True)).settle(AnswerRun(run="r", text="Narrower."))

    assert (world.state.stop.kind, len(world.state.specs)) == ("spec-approval", 2)


@pytest.mark.parametrize(("complexity", "status"), [("simple", "delivered"), ("complex", "waiting")])
def test_confidence_waives_the_approval_of_low_risk_specs_only(complexity, status):
    world = run(Options(approve_spec=True, auto_approve=True), draft_spec=lambda request: draft(request, complexity))

    assert world.state.status == status


def test_parts_that_await_a_decision_go_last_behind_one_question():
    parts = [Part(title="Purge", criteria=["D1"], awaits_decision=True), Part(title="Index", criteria=["D2"])]
    world = run(
        draft_spec=lambda request: draft(request, items=2, parts=parts, open_questions=["Which?", "When?"]),
        revise_spec=lambda request: draft(request, items=2, parts=parts),
    )
    assert [milestone.title for milestone in world.state.milestones] == ["Index"]
    assert world.state.stop.questions == ["Which?", "When?"]

    world.settle(AnswerRun(run="r", text="All, now."))
    assert [milestone.title for milestone in world.state.milestones] == ["Index", "Purge"]
    assert [request.brief.criteria for request in world.asked("write-tests")] == [["D2"], ["D1"]]
    assert len(world.asked("deliver")) == 1


def test_an_exploration_ends_without_a_build():
    world = run(draft_spec=lambda request: draft(request, kind="exploration", open_questions=["Which?"]))

    assert (world.state.status, world.state.stop.questions, world.asked("write-tests")) == ("unchanged", ["Which?"], [])


def test_a_cancelled_run_asks_for_nothing_more():
    world = World().start().settle(CancelRun(run="r"))

    assert (world.state.status, world.turns(), world.state.pending) == ("cancelled", [], [])


def test_the_spec_names_an_image_that_its_author_did_not_see():
    image = Reference(id="ref-1", kind="image", title="shot.png", content=BLOB)
    world = World(resolve_references=lambda _: ReferencesResolved(references=[image]))
    state = world.start(links=["https://docs.example/shot.png"]).settle().state

    assert state.spec.unread_references == ["shot.png: The model that wrote the spec did not take images."]
