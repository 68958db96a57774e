"""A blob that is gone costs the least that it can, and the run says so."""

from hashlib import sha256

from rebut_orchestrator.debate.losses import LOSSES, NOTES
from rebut_schemas import results
from rebut_schemas.base import Blob
from rebut_schemas.commands import AnswerRun, ResumeRun
from rebut_schemas.issue import Reference
from rebut_shared.blobs import BlobLost
from rebut_shared.disk import DiskFull
from rebut_shared.errors import Outage
from tests.orchestrator.world import World, judgement, run


def blob(name):
    return Blob(sha256=sha256(name.encode()).hexdigest(), size=1)


class Packed(World):
    """Its workspaces name blobs, as real ones do."""

    def result(self, request):
        result = super().result(request)
        if workspace := getattr(result.outcome, "workspace", None):
            workspace.snapshot = workspace.snapshot or [blob("base")]
            workspace.change = None if workspace.commit == workspace.base else blob(workspace.commit)
        return result


def lacking(which, times=1):
    left = [times]

    def answer(request):
        left[0] -= 1
        return left[0] >= 0 and BlobLost(which(request)).as_outcome()

    return answer


def tasks(world):
    return sorted(turn.task for turn in world.turns())


def change(request):
    return request.workspace.change


def test_a_lost_snapshot_is_taken_again_and_no_turn_is():
    def restored(request):
        return results.Restored(workspace=request.workspace.model_copy(update={"snapshot": [blob("new")]}))

    world = Packed(deliver=lacking(lambda _: blob("base")), restore_snapshot=restored).start().settle()

    assert (world.state.status, world.state.warnings) == ("delivered", [NOTES["restore-snapshot"]])
    assert world.asked("deliver")[-1].state.milestones[0].workspace.snapshot == [blob("new")]
    assert tasks(world) == tasks(run())


def test_a_lost_change_comes_from_the_verifiers_cache():
    world = Packed(judge=lacking(change), restore_change=lambda asked: results.Restored(workspace=asked.workspace))
    world.start().settle()

    assert world.state.status == "delivered"
    assert tasks(world) == sorted([*tasks(run()), "judge"])


def test_a_change_that_nobody_has_costs_its_own_turn_and_loses_no_charge_or_guidance():
    def gone(request):
        world.send(AnswerRun(run="r", text="Mind the tabs."))
        return BlobLost(change(request)).as_outcome()

    world = Packed(verify_change=lacking(change), restore_change=gone)
    world.start().settle()

    assert (world.state.status, world.state.warnings[-1]) == ("delivered", NOTES["redo"])
    assert tasks(world) == sorted([*tasks(run()), "implement"])
    first, again = world.asked("implement")
    assert (again.workspace, again.number) == (first.workspace, first.number)
    assert [guidance.text for guidance in again.brief.guidance] == ["Mind the tabs."]
    assert world.state.usage.calls == len(world.turns())
    assert World().load(world.steps).state == world.state


def test_going_back_does_not_give_a_second_question_the_number_of_the_first():
    world = Packed(judge=lambda _: judgement("escalate", guidance="Ship it?"))
    world.start().settle()
    world.script |= {"judge": lambda request: lost(request) or judgement("escalate", guidance="Delete it?")}
    lost = world.script["restore-change"] = lacking(change, times=2)
    world.settle(AnswerRun(run="r", text="Yes.", to=1))

    assert (world.state.warnings[-1], world.state.stop.number) == (NOTES["redo"], 2)


def test_a_lost_document_is_read_again_and_then_done_without():
    found = results.ReferencesResolved(references=[Reference(id="a", kind="jira", title="A", content=blob("a"))])
    world = Packed(resolve_references=lambda _: found, implement=lacking(lambda _: blob("a"), times=2))
    world.start(links=["https://example.com/a"]).settle()

    assert [event.remedy for event in world.events("loss-noticed")] == ["resolve-references", "drop"]
    assert (world.state.status, world.asked("implement")[-1].brief.references[0].content) == ("delivered", None)


def test_an_expired_token_or_a_full_disk_at_delivery_costs_no_turn():
    outages = [Outage("The forge wants a valid token.").as_outcome(), DiskFull().as_outcome()]
    world = run(deliver=lambda _: outages and outages.pop())
    for _ in range(2):
        assert (world.state.status, world.state.stop.kind) == ("waiting", "outage")
        world.settle(ResumeRun(run="r"))
    assert (world.state.status, tasks(world)) == ("delivered", tasks(run()))


def test_a_store_that_keeps_nothing_parks_the_run():
    world = Packed(run_red=lacking(lambda _: blob("base"), times=LOSSES + 1))
    world.script["restore-snapshot"] = lambda asked: results.Restored(workspace=asked.workspace)
    world.start().settle()

    assert (world.state.status, world.state.stop.kind) == ("waiting", "outage")
    assert world.settle(ResumeRun(run="r")).state.status == "delivered"
