"""A person's word is taken only for what it was written for, and is heard before anything ships."""

from datetime import timedelta
from functools import reduce

import pytest

from rebut_orchestrator.log import History
from rebut_schemas import results
from rebut_schemas.commands import AnswerRun, ApproveRun, ResumeRun
from rebut_schemas.events import Step
from rebut_schemas.run import Hazard, Options
from rebut_schemas.spec import Clause, Part
from rebut_schemas.workspace import Source
from tests.orchestrator.world import NOW, World, draft, judgement, name_of, run

FIRST, SECOND = "Are negative numbers allowed?", "May I delete the table?"
HELD = results.DeliveryHeld(hazards=[Hazard(id="h", kind="protected-path", path="ci.yml", detail="")])


def say(text="Yes.", **fields):
    return AnswerRun(run="r", text=text, **fields)


def refused(world, command):
    """The reason. Nothing else about the run may change."""
    before = world.state
    [event] = world.send(command)
    assert world.state == before.model_copy(update={"sequence": before.sequence + 1, "refusals": world.state.refusals})
    assert event.refusal.command == command.id
    return event.refusal.reason


def until(world, name):
    """Answers every request before that one, which stays out."""
    while name_of(world.unanswered[0][1]) != name:
        job, request = world.unanswered.pop(0)
        world.send(world.result(request), job.service)
    return world


def asking_twice():
    return run(
        draft_spec=lambda request: draft(request, open_questions=[FIRST]),
        revise_spec=lambda request: draft(request, open_questions=[SECOND] * (len(request.brief.guidance) < 2)),
    )


def test_an_answer_to_the_first_question_is_never_taken_for_the_second():
    world = asking_twice()
    assert FIRST in refused(world, say("Keep it short.", to=0))
    world.send(say("No."))
    assert "It asks nothing now" in refused(world, say(to=1))
    assert "--to 0" in refused(world, say())
    world.settle()

    assert (world.state.stop.number, world.state.stop.next_step) == (2, 'Reply with: rebut answer r --to 2 "..."')
    for stale in (say(to=1), say(), say(to=0), say(to=3), say(written=NOW + timedelta(hours=1))):
        assert SECOND in refused(world, stale)
    assert world.state.refusals[-1].text == "Yes."
    assert world.settle(say("Never.", to=2)).state.status == "delivered"
    assert [given.text for given in world.state.guidance] == [f"Question: {FIRST}\nNo.", f"Question: {SECOND}\nNever."]


def test_stops_that_were_stored_without_a_number_get_one():
    world = asking_twice().settle(say("No."))
    texts = [step.model_dump_json().replace('"number":', '"unknown":') for step in world.steps]
    assert reduce(History.then, map(Step.model_validate_json, texts), History()).state.stop.number == 2


def test_words_and_edits_for_one_revision_reach_neither_the_next_nor_the_change():
    world = run(Options(approve_spec=True), deliver=lambda request: None if request.state.approved_hazards else HELD)
    edited = world.state.spec.model_copy(update={"objective": "Edited."})
    world.settle(say("Narrower."))
    for stale in ({}, {"to": 1}, {"revision": 1}, {"revision": 1, "spec": edited}, {"spec": edited}, {"hazards": []}):
        assert "revision 2" in refused(world, ApproveRun(run="r", **stale))

    world.send(ApproveRun(run="r", revision=2))
    refused(world, say("Do not build this.", to=2))
    world.settle()
    for stale in (say(to=2), say(), ApproveRun(run="r"), ApproveRun(run="r", to=2), ApproveRun(run="r", revision=2)):
        assert "ci.yml" in refused(world, stale)
    assert world.settle(ApproveRun(run="r", hazards=["h"])).state.status == "delivered"


def test_an_edit_is_refused_if_it_is_blank_and_takes_an_emptied_part_with_it():
    parts = [Part(title="One", criteria=["D1"]), Part(title="Two", criteria=["D2"])]
    world = run(Options(approve_spec=True), draft_spec=lambda request: draft(request, items=2, parts=parts))

    def edit(**changes):
        return ApproveRun(run="r", to=1, spec=world.state.spec.model_copy(update=changes))

    assert "no objective" in refused(world, edit(objective=" "))
    assert "R9 has no text" in refused(world, edit(requirements=[Clause(id="R9", text="")]))
    assert world.settle(edit(definition_of_done=world.state.spec.definition_of_done[:1])).state.spec.parts == parts[:1]


def test_guidance_at_any_moment_is_heard_by_the_juror_or_refused_as_too_late():
    fates = set()
    for answered in range(len(run().requests)):
        world = World().start()
        for _ in range(answered):
            job, request = world.unanswered.pop(0)
            world.send(world.result(request), job.service)
        [event] = world.send(say("Rename it.", to=0))
        fates.add(event.type)

        assert (world.settle().state.status, world.state.unheard) == ("delivered", [])
        heard = [given.text for given in world.asked("judge")[-1].brief.guidance]
        assert heard == ["Rename it."] if event.type == "guidance-given" else "too late" in event.refusal.reason
    assert fates == {"guidance-given", "command-refused"}


def test_hearings_that_guidance_calls_for_do_not_use_up_the_jurors():
    world = World().start()
    for _ in range(6):
        until(world, "judge").send(say(to=0))
        job, request = world.unanswered.pop(0)
        world.send(world.result(request), job.service)
    assert (world.settle().state.status, len(world.asked("judge"))) == ("delivered", 7)


def test_guidance_while_delivery_is_down_is_heard_before_it_is_tried_again():
    outages = [results.Failed(kind="outage", cause="Down.")]
    world = run(deliver=lambda _: outages and outages.pop())
    world.send(say("Rename it."))
    world.settle(ResumeRun(run="r"))
    assert [name_of(request) for request in world.requests if name_of(request) in ("judge", "deliver")] == [
        *("judge", "deliver", "judge", "deliver")
    ]


@pytest.mark.parametrize("kind", ["exploration", "changes-behaviour"])
def test_guidance_during_the_last_turn_on_the_spec_revises_it(kind):
    world = World(Options(debate=False, approve_spec=True), draft_spec=lambda request: draft(request, kind=kind))
    until(world.start(), "draft-spec").send(say("Look at the logs too."))
    assert (world.settle().state.unheard, len(world.asked("revise-spec"))) == ([], 1)


def test_a_failed_run_takes_guidance_for_when_it_is_resumed():
    world = run(judge=lambda request: None if request.brief.guidance else judgement("terminate"))
    assert (world.state.status, world.state.stopped_in) == ("failed", "delivery")
    world.send(say("Rename it.", to=0))
    assert (world.state.status, len(world.state.unheard)) == ("failed", 1)
    assert world.settle(ResumeRun(run="r")).asked("fix")[0].brief.guidance[0].text == "Rename it."


def test_a_refusal_is_reported_to_the_forge_only_if_the_command_came_from_there():
    world = run()
    world.state.source = Source(location="https://github.com/acme/shop", forge="github")
    refused(world, say())
    assert world.send(say(written=NOW), "delivery")[-1].work.kind == "report-status"
