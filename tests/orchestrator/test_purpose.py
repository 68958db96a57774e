"""No turn without a purpose, and no mend without a challenge."""

from functools import partial

import pytest

from rebut_orchestrator.debate.stages.spec import STANDING_CLAUSE
from rebut_schemas.evidence import Mutant
from rebut_schemas.objection import QuotationProof, TestProof
from rebut_schemas.results import Failed
from rebut_schemas.spec import Clause
from rebut_schemas.workspace import ChangedFile
from tests.orchestrator.repository import verified
from tests.orchestrator.world import challenge, draft, implementation, objecting, objection, run

SURVIVOR = Mutant(path="a.py", line=1, description="A sign is turned.")
LARGE = [ChangedFile(path=f"{name}.py", kind="source", status="modified", added=5) for name in "abc"]


def heard(world, task):
    return [(request.role.partition("-")[0], request.number) for request in world.asked(task)]


def with_evidence(**facts):
    return lambda request: verified(request, **facts)


@pytest.mark.parametrize(
    ("facts", "has_gaps"),
    [({"mutants_tried": 5}, False), ({"mutants_tried": 5, "survivors": [SURVIVOR]}, True), ({}, True)],
)
def test_the_simple_route_hears_each_challenger_where_it_has_something_to_look_at(facts, has_gaps):
    world = run(verify_change=with_evidence(**facts))

    assert heard(world, "challenge-tests") == [("test", 1)]
    assert heard(world, "challenge-code") == [("acceptance", 2), *[("test", 2)] * has_gaps]


@pytest.mark.parametrize("route", ["trivial", "simple", "complex"])
def test_a_mend_is_challenged_again_by_those_whom_it_concerns(route):
    world = run(draft_spec=lambda request: draft(request, route), challenge_code=objecting(objection()))

    [again] = [request for request in world.asked("challenge-code") if request.brief.round == 2]
    assert (again.role, [entry.id for entry in again.brief.mended]) == ("acceptance-reviewer", ["O1"])
    assert (again.workspace.commit, world.state.caveats) == (world.state.pull_request.commit, [])


def test_rechecks_end_and_the_reader_is_told_of_the_mend_that_nobody_saw():
    world = run(challenge_code=lambda request: challenge(objection(f"fault {request.role} {request.number}")))

    assert (world.state.status, world.asked("challenge-code")[-1].brief.round) == ("delivered", 3)
    assert [(caveat.role, caveat.status) for caveat in world.state.caveats] == [("rebut", "listed")]


@pytest.mark.parametrize(("kind", "status"), [("error", "delivered"), ("outage", "waiting")])
def test_a_recheck_is_waited_for_unless_it_cannot_be_had(kind, status):
    first = objecting(objection())
    world = run(challenge_code=lambda ask: Failed(kind=kind, cause="No.") if ask.brief.round == 2 else first(ask))

    assert (world.state.status, len(world.state.caveats)) == (status, status == "delivered")


@pytest.mark.parametrize("kind", ["error", "outage", "budget"])
def test_a_failed_map_never_stops_a_proven_run(kind):
    world = run(verify_change=with_evidence(changes=LARGE), map=lambda _: Failed(kind=kind, cause="No."))

    assert (world.state.status, len(world.asked("map")), world.state.review_map) == ("delivered", 1, None)


def test_a_small_diff_gets_no_map():
    assert run(verify_change=with_evidence(changes=LARGE[:2])).asked("map") == []


@pytest.mark.parametrize(("subject", "maps"), [("The title", 1), ("The map", 2)])
def test_only_what_was_objected_to_is_made_again(subject, maps):
    proof = QuotationProof(path="a.py", start_line=1, end_line=1, text="it")
    against = objecting(objection(subject, target="text", proof=proof), role="evidence-verifier")
    world = run(verify_change=with_evidence(changes=LARGE), challenge_delivery=against)

    assert (len(world.asked("describe")), len(world.asked("map")), len(world.state.review_map.nodes)) == (2, maps, 3)


def test_every_spec_says_once_that_nothing_else_changes_and_loses_no_clause_to_that():
    own = Clause(id="C0", text="No new dependency.")
    world = run(draft_spec=lambda request: draft(request, "complex", constraints=[own]))

    assert len(world.state.specs) == 2
    assert all(spec.constraints == [Clause(id="C0a", text=own.text), STANDING_CLAUSE] for spec in world.state.specs)


@pytest.mark.parametrize(
    ("route", "severity", "fixes"), [("simple", "minor", 0), ("simple", "major", 1), ("complex", "minor", 1)]
)
def test_a_minor_remark_buys_no_turn_on_a_light_route_and_delivery_hears_of_it(route, severity, fixes):
    remark = objection(severity=severity, proof=QuotationProof(path="a.py", start_line=1, end_line=1, text="it"))
    world = run(draft_spec=lambda request: draft(request, route), challenge_code=objecting(remark))

    assert (world.state.status, len(world.asked("fix"))) == ("delivered", fixes)
    risks = [entry.status for entry in world.asked("describe")[0].brief.settled_objections]
    assert risks == ([] if fixes else ["deferred"])


@pytest.mark.parametrize(
    ("route", "severity", "answered_in"),
    [
        ("simple", "minor", "implement"),
        ("simple", "major", "implement"),
        ("simple", "critical", "amend-tests"),
        ("complex", "minor", "amend-tests"),
    ],
)
def test_on_a_light_route_a_missing_test_goes_to_the_implementer_with_the_frozen_ones(route, severity, answered_in):
    missing = objection(severity=severity, proof=TestProof(path="test_more.py", content="it", test="test_more"))
    silent = partial(implementation, responses=[])
    challenge = objecting(missing, role="test-coverage-reviewer", round_=0)
    world = run(draft_spec=partial(draft, complexity=route), challenge_tests=challenge, implement=silent)

    put = [task for task in ("amend-tests", "implement", "fix") for ask in world.asked(task) if ask.brief.objections]
    assert (put, world.state.objections[0].status) == ([answered_in], "accepted")
    assert [proof.test for ask in world.requests for proof in getattr(ask, "adopt", [])] == ["test_more"]
