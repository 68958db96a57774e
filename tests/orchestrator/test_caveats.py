"""Doubts reach later roles, and end as checked, answered or listed."""

import pytest

from rebut_schemas.caveat import Settlement
from tests.orchestrator.world import World, challenge, draft, implementation, judgement, objecting, objection, run

DOUBT = "I did not test the empty list."
SETTLES = {"settled": [Settlement(caveat="N1", finding="It gives 0 on both sides.")]}


def doubting(request):
    return implementation(request, caveats=[DOUBT, f" {DOUBT.upper()} "])


class Executing(World):
    """Rebut sees every role run something."""

    def result(self, request):
        result = super().result(request)
        if request.type == "take-turn":
            result.outcome.executed = True
        return result


def test_a_caveat_reaches_challengers_writer_and_juror_and_is_listed_if_nobody_settles_it():
    world = run(implement=doubting)

    for task in ("challenge-code", "describe", "challenge-delivery", "judge"):
        assert [caveat.text for caveat in world.asked(task)[0].brief.caveats] == [DOUBT]
    assert [(caveat.role, caveat.status) for caveat in world.state.caveats] == [("implementer", "listed")]


@pytest.mark.parametrize(("kind", "status"), [(Executing, "checked"), (World, "answered")])
def test_only_a_role_that_ran_something_has_checked_it(kind, status):
    world = kind(implement=doubting, challenge_code=lambda _: challenge().model_copy(update=SETTLES)).start().settle()

    [caveat] = world.state.caveats
    assert (caveat.status, caveat.settled_by, caveat.commit) == (status, "acceptance-reviewer", world.state.commit)
    assert (world.asked("describe")[0].brief.caveats, world.asked("judge")[0].brief.caveats) == ([], [caveat])


def test_a_check_does_not_outlive_its_commit():
    replies = [challenge(objection()).model_copy(update=SETTLES)]
    world = Executing(implement=doubting, challenge_code=lambda _: replies and replies.pop()).start().settle()

    assert [event.caveat.status for event in world.events("caveat-updated")] == ["checked", "open", "listed"]


def test_challengers_of_one_round_do_not_see_each_other():
    world = run(
        draft_spec=lambda request: draft(request, "complex"),
        challenge_code=lambda request: challenge().model_copy(update={"caveats": [f"{request.role} is unsure."]}),
        judge=lambda _: judgement(**SETTLES),
    )

    assert [request.brief.caveats for request in world.asked("challenge-code")] == [[]] * 3
    assert [caveat.status for caveat in world.state.caveats] == ["answered", "listed", "listed"]


def test_the_juror_alone_sees_what_is_settled():
    world = run(challenge_code=objecting(objection()))

    assert [entry.status for entry in world.asked("judge")[0].brief.settled_objections] == ["accepted"]
    assert world.asked("challenge-delivery")[0].brief.settled_objections == []
