import pytest

from rebut_orchestrator.settings import OrchestratorSettings
from rebut_schemas.budget import Budget, Usage
from rebut_schemas.commands import ResumeRun
from rebut_schemas.results import Failed
from rebut_schemas.run import Options
from rebut_shared.errors import RebutError
from tests.orchestrator.world import draft, run


def test_roles_that_work_at_once_share_what_is_left():
    world = run(Options(budget=Budget(tokens=100_000)), draft_spec=lambda request: draft(request, "complex"))

    before = world.turns().index(world.asked("challenge-code")[0]) * 1000
    assert sum(request.allowance.tokens for request in world.asked("challenge-code")) <= 85_000 - before


def test_build_has_its_own_budget_when_spec_has_used_all_of_its():
    world = run(Options(budget=Budget(tokens=100_000), phase_budgets={"spec": Budget(tokens=2000)}))

    assert world.state.status == "delivered"


@pytest.mark.parametrize(
    ("budget", "more"),
    [
        (Budget(tokens=6000), Budget(tokens=50_000)),
        (Budget(dollars=0.05), Budget(dollars=1)),
        (Budget(seconds=10), Budget(seconds=100)),
    ],
)
def test_a_spent_budget_parks_the_run_until_it_is_given_more(budget, more):
    world = run(Options(budget=budget))
    assert (world.state.status, world.state.stop.kind) == ("waiting", "budget")

    assert world.settle(ResumeRun(run="r")).state.status == "waiting"
    assert world.settle(ResumeRun(run="r", more=more)).state.status == "delivered"
    assert len(world.turns()) == len(run().turns())


def test_a_lost_attempt_is_charged_in_full_and_asked_again():
    losses = [Failed(kind="lost", cause="Killed.")]
    world = run(implement=lambda _: losses and losses.pop())

    lost, again = world.asked("implement")
    assert (lost.id != again.id, lost.number, again.number) == (True, 1, 1)
    assert [charge.forfeit.tokens for charge in world.state.charges if charge.forfeit] == [lost.allowance.tokens]


def test_resuming_after_an_outage_repeats_only_the_turn_that_failed():
    outages = [Failed(kind="outage", cause="429.", model="m", usage=Usage(dollars=None))]
    world = run(challenge_code=lambda _: outages and outages.pop())
    assert (world.state.stop.kind, world.state.usage.dollars) == ("outage", None)

    world.settle(ResumeRun(run="r"))
    roles = [request.role for request in world.asked("challenge-code")]
    assert roles == ["acceptance-reviewer", "test-coverage-reviewer", "acceptance-reviewer"]


def test_setting_one_limit_keeps_the_others(monkeypatch):
    monkeypatch.setenv("REBUT_RUN__BUDGET__DOLLARS", "5")

    assert OrchestratorSettings.load().run.budget == Options().budget.model_copy(update={"dollars": 5})


def test_a_misspelt_limit_is_refused(monkeypatch):
    monkeypatch.setenv("REBUT_RUN__BUDGET__DOLARS", "5")

    with pytest.raises(RebutError, match="dolars"):
        OrchestratorSettings.load()
