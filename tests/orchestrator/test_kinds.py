"""Each kind of spec takes its own way through Build."""

import pytest

from rebut_schemas import replies, results
from tests.orchestrator import repository
from tests.orchestrator.repository import tree_of
from tests.orchestrator.world import Wrote, draft, implementation, plan, ruling, run


def of_kind(kind, paths=(), **script):
    return run(draft_spec=lambda request: draft(request, kind=kind, paths=list(paths)), **script)


def no_validation(request):
    return replies.TestPlan(summary="No test can show it.", validations=[])


def test_added_tests_need_no_implementer_and_go_back_to_the_test_engineer_if_they_catch_nothing():
    world = of_kind(
        "adds-tests",
        write_tests=lambda request: Wrote(plan(request).reply, tree_of(request).adding()),
        amend_tests=lambda request: plan(request, already_holds=True),
    )

    assert (world.state.status, world.state.evidence.claims[0].kind) == ("delivered", "adds-tests")
    assert [len(world.asked(task)) for task in ("implement", "fix", "amend-tests", "mediate")] == [0, 0, 1, 0]


@pytest.mark.parametrize(("kind", "validation"), [("steadies", "flaky-test"), ("faster", "benchmark")])
def test_a_claim_needs_the_validation_that_says_what_to_run(kind, validation):
    world = of_kind(kind, write_tests=lambda request: plan(request, kind="kept-test"), mediate=ruling("overruled"))

    assert f"`{validation}`" in world.asked("amend-tests")[0].brief.problems[0]
    assert (world.state.status, [claim.kind for claim in world.state.evidence.claims]) == ("delivered", [kind])


def test_a_rewrite_that_is_not_faster_is_not_delivered():
    def idle(request):
        return implementation(request, tree_of(request).commented())

    world = of_kind("faster", implement=idle, fix=idle, mediate=ruling("overruled"))
    assert (world.state.status, world.asked("deliver")) == ("failed", [])


def test_code_that_is_called_untestable_takes_a_ruling_and_if_that_refuses_it_a_test():
    allowed = of_kind("untestable", mediate=ruling("overruled"))
    refused = of_kind("untestable", write_tests=no_validation, mediate=ruling("upheld"))

    assert [world.state.evidence.verdict for world in (allowed, refused)] == ["unverified", "proven"]
    assert allowed.state.objections[0].weakening.kind == "untestable"


def test_a_change_to_a_stylesheet_needs_neither_a_failing_test_nor_a_ruling():
    def styled(request):
        changes = [
            each.model_copy(update={"path": "site.css"}) for each in repository.verified(request).evidence.changes
        ]
        return repository.verified(request, changes=changes)

    world = of_kind("changes-behaviour", ["site.css"], write_tests=no_validation, verify_change=styled)
    assert (world.state.status, world.state.evidence.verdict, world.state.objections) == ("delivered", "unverified", [])


def test_with_no_runner_a_change_is_never_preserved_and_an_empty_one_is_not_delivered():
    script = {"run_baseline": lambda _: results.BaselineRan(test_command="", detected="", passed=0, failed=0)}
    assert of_kind("preserves-behaviour", **script).state.evidence.verdict == "unverified"

    script |= dict.fromkeys(("implement", "fix"), lambda request: implementation(request, tree_of(request)))
    assert of_kind("preserves-behaviour", write_tests=no_validation, **script).state.status == "failed"
