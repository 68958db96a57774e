"""Whatever roles reply, and however the bus repeats, delays and reorders it, a run ends and never delivers unproven."""

from collections import Counter
from functools import reduce
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from rebut_orchestrator.log import History
from rebut_schemas.budget import Budget
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, FollowUp, ResumeRun
from rebut_schemas.events import Step
from rebut_schemas.run import Options
from rebut_shared.steering import listens_to
from tests.orchestrator.audit import CLAIMS, audit
from tests.orchestrator.unruly import IGNORED, unruly
from tests.orchestrator.world import World

RUNS = 200
seeds = st.integers(0, 2**32)
UNLIMITED = Budget()  # so that nothing but the machine's own bounds can end a run


def play_through_a_bad_bus(seed, bus_seed, commands=0, kind=None):
    dice, options = Random(bus_seed), Random(seed)
    world = World(
        Options(budget=UNLIMITED, debate=options.random() < 0.9, approve_spec=options.random() < 0.2),
        **unruly(seed, kind),
    )
    world.start()
    sent = []
    while world.unanswered or commands:
        assert len(world.requests) < 1500, "the run does not end"
        assert world.state.status != "running" or world.unanswered, "the run is stuck"
        if commands and (not world.unanswered or dice.random() < 0.02):
            commands -= 1
            kinds = [
                AnswerRun(run="r", text="So.", to=listens_to(world.state)),
                ApproveRun(run="r", to=listens_to(world.state)),
                ResumeRun(run="r"),
                FollowUp(run="r", text=dice.choice(["More.", "More.", IGNORED])),
            ]
            world.send(dice.choice(kinds * 10 + [CancelRun(run="r")]))
            continue
        job, request = world.unanswered.pop(dice.randrange(len(world.unanswered)))
        result = world.result(request)
        assert not world.send(result, "gateway"), "a result counted although the wrong service sent it"
        world.send(result, job.service)
        sent.append((result, job.service))
        assert not world.send(*dice.choice(sent)), "a repeated or late result counted again"
    return world


def test_every_run_ends_and_claims_only_what_was_executed_or_ruled():
    claims = Counter()
    for seed, kind in enumerate([None] * RUNS + ["adds-tests", "steadies", "faster", "untestable"] * 12):
        world = play_through_a_bad_bus(seed, seed, commands=6, kind=kind)

        assert (world.state.status != "running", world.state.pending) == (True, []), seed
        claims += Counter(audit(world))
    assert set(claims) == CLAIMS, "the runs no longer reach every kind of claim"


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(seeds)
def test_the_stored_steps_rebuild_the_run(seed):
    world = play_through_a_bad_bus(seed, seed, commands=5)

    stored = [Step.model_validate_json(step.model_dump_json()) for step in world.steps]
    history = reduce(History.then, stored, History())

    assert history.state == world.state
    assert [event.sequence for event in history.events] == list(range(1, world.state.sequence + 1))


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(seeds, seeds)
def test_the_order_of_arrival_never_shows_in_the_debate(seed, bus_seed):
    one, other = (play_through_a_bad_bus(seed, each).state for each in (bus_seed, bus_seed + 1))

    assert (one.status, one.stop, one.turns, one.objections) == (
        other.status,
        other.stop,
        other.turns,
        other.objections,
    )
