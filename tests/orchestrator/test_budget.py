import math

import pytest

from rebut_orchestrator.settings import OrchestratorSettings
from rebut_schemas.budget import Allowance, Budget, Usage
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


def test_a_lost_attempt_that_noted_no_calls_is_charged_in_full_and_asked_again():
    losses = [Failed(kind="lost", cause="Killed.")]
    first_release = Options(budget=Budget(tokens=10_000_000, dollars=30), turn=Allowance(tokens=1_000_000, dollars=3))
    world = run(first_release, implement=lambda _: losses and losses.pop())

    lost, again = world.asked("implement")
    assert (lost.id != again.id, lost.number, again.number) == (True, 1, 1)
    assert [charge.forfeit.tokens for charge in world.state.charges if charge.forfeit] == [1_000_000]
    assert world.state.status == "delivered"


@pytest.mark.parametrize(("in_flight", "forfeit"), [(Budget(dollars=0.5), 0.5), (Budget(), 0)])
def test_a_lost_attempt_costs_its_calls_and_the_one_in_flight(in_flight, forfeit):
    losses = [Failed(kind="lost", cause="Killed.", model="m", usage=Usage(calls=2, dollars=0.2), in_flight=in_flight)]
    world = run(implement=lambda _: losses and losses.pop())

    lost, again = world.asked("implement")
    assert lost.allowance.dollars - again.allowance.dollars == pytest.approx(0.2 + forfeit, abs=1e-5)
    assert world.state.usage.dollars == pytest.approx(run().state.usage.dollars + 0.2)
    assert world.state.usage.is_exact == (not forfeit)


def test_a_run_whose_only_call_was_lost_has_no_known_cost():
    answers = [Failed(cause="No."), Failed(kind="lost", cause="Killed.", model="m", in_flight=Budget(dollars=0.5))]
    usage = run(draft_spec=lambda _: answers.pop()).state.usage

    assert (usage.dollars, usage.dollars_at_least) == (None, None)


def costing(measure, usage):
    """A turn that costs `usage`, or spends its allowance on the way."""

    def turn(request):
        part = (getattr(request.allowance, measure) or math.inf) / usage.of(measure)
        if part >= 1:
            return None
        spent = Usage(input_tokens=int(usage.tokens * part), dollars=usage.dollars and usage.dollars * part)
        return Failed(
            kind="budget", cause="Spent.", model="m", usage=spent, needed=Budget(**{measure: usage.of(measure)})
        )

    return turn


def test_by_default_a_priced_turn_is_limited_by_the_runs_dollars_alone():
    [request] = run().asked("implement")

    assert (request.allowance.tokens, request.allowance.dollars) == (None, pytest.approx(25.5, abs=0.1))


def test_a_limit_on_tokens_replaces_that_on_unpriced_ones():
    options = Options(budget=Options().budget.model_copy(update={"tokens": 10**9}))

    assert run(options).asked("implement")[0].allowance.unpriced_tokens is None


def test_known_dollars_count_though_the_total_is_unknown():
    mixed = Usage(input_tokens=5_000_000, dollars=20) + Usage(input_tokens=100, dollars=None)
    outages = [Failed(kind="outage", cause="429.", model="m", usage=mixed)]
    world = run(implement=lambda _: outages and outages.pop()).settle(ResumeRun(run="r"))

    first, again = (request.allowance for request in world.asked("implement"))
    assert (first.dollars - again.dollars, first.unpriced_tokens - again.unpriced_tokens) == pytest.approx((20, 100))


@pytest.mark.parametrize(
    ("options", "measure", "usage", "said"),
    [
        (Options(), "dollars", Usage(dollars=40), "The run is limited to $30.00, of which $25.50 may be used"),
        (Options(), "unpriced_tokens", Usage(input_tokens=10**7, dollars=None), "10,000,000 unpriced tokens"),
        (Options(turn=Allowance(dollars=3)), "dollars", Usage(dollars=4), "A turn is limited to $3.00, and one had"),
        (
            Options(phase_budgets={"build": Budget(tokens=5000)}),
            "tokens",
            Usage(input_tokens=900_000),
            "The build phase is limited to 5,000 tokens. It has spent 5,000 tokens",
        ),
    ],
)
def test_a_stop_names_its_limit_and_a_sum_that_lifts_it(options, measure, usage, said):
    world = run(options, implement=costing(measure, usage))
    stop = world.state.stop
    assert said in stop.reason

    flag, figure = stop.next_step.partition("rebut resume r --")[2].split()
    assert Budget(**{flag: figure}) == stop.more
    assert world.settle(ResumeRun(run="r", more=stop.more)).state.status == "delivered"


def test_resuming_without_what_ran_out_says_so_and_pays_for_nothing():
    world = run(Options(turn=Allowance(dollars=3)), implement=costing("dollars", Usage(dollars=4)))
    reason, turns = world.state.stop.reason, len(world.turns())

    for more in (Budget(), Budget(tokens=1_000_000)):
        stop = world.settle(ResumeRun(run="r", more=more)).state.stop
        assert stop.reason == f"Resuming added no dollars, so the run still waits. {reason}"
    assert len(world.turns()) == turns


def test_a_role_that_outgrows_its_share_gets_what_the_others_left():
    hungry = costing("dollars", Usage(dollars=10))
    world = run(
        draft_spec=lambda request: draft(request, "complex"),
        challenge_code=lambda request: request.role == "acceptance-reviewer" and hungry(request),
    )

    assert [request.role for request in world.asked("challenge-code")].count("acceptance-reviewer") == 2
    assert (world.state.status, world.events("run-escalated")) == ("delivered", [])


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
