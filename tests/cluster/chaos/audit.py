"""What must hold of every run, whatever happened to the cluster meanwhile."""

from collections import Counter, defaultdict
from contextlib import suppress

import httpx

from rebut_schemas.results import Result
from rebut_shared.bus.objects import ObjectBucket
from rebut_shared.bus.retry import retry_outages
from tests.cluster.chaos.upgrade import HEARTBEAT
from tests.support.cli import eventually
from tests.support.repos import run_git


async def audit(cluster, model, names, faults):
    """Takes the times of the faults, and returns figures."""

    def settled(name):
        with suppress(httpx.HTTPError):
            return not (run := cluster.run(name)).pending and run

    for process in cluster.processes:
        process.wait_until_ready()
    runs = [eventually(lambda name=name: settled(name), 400) for name in names]
    assert {run.run: run.stop for run in runs if run.status != "delivered"} == {}

    events, figures = defaultdict(dict), Counter()
    for event in await cluster.events(*runs):
        assert events[event.run].setdefault(event.sequence, event.data) == event.data
    async with cluster.bus("orchestrator", patience=120, heartbeat=HEARTBEAT) as bus:
        assert (await retry_outages(lambda: bus.jetstream.stream_info("rebut-dead"), 120)).state.messages == 0
        for run in runs:
            audit_delivery(run, events[run.run])
            figures["lost_turns"] += await audit_turns(run, events[run.run], model.calls[run.run], bus)
            figures.update(audit_spending(run, model.calls[run.run]))
    assert figures["calls_charged_at_their_most"] <= len(faults), figures
    return dict(
        figures,
        faults_during_a_run=sum(any(run.started < at < run.updated for run in runs) for at in faults),
        calls_without_faults=len(model.steps),
    )


def audit_delivery(run, events):
    assert sorted(events) == list(range(1, run.sequence + 1)), f"{run.run} has a gap in its events"
    assert [event.type for event in events.values()].count("run-delivered") == 1
    branches = run_git(run.repo, "for-each-ref", "--no-merged=HEAD", "--format=%(refname:short) %(objectname)")
    assert branches == f"{run.branch} {run.pull_request.commit}"
    assert run_git(run.repo, "rev-list", "--count", f"HEAD..{run.branch}") == str(len(run.milestones))


async def audit_turns(run, events, calls, bus):
    """A turn is asked of the model again only if it was lost. Returns how many were."""
    taken, lost = Counter(), Counter()
    for _, event in sorted(events.items()):
        if event.type == "work-finished" and event.work.kind == "take-turn":
            results = ObjectBucket(lambda: bus.jetstream, "results-specialist", 120, event.work.role)
            stored = Result.model_validate_json(await results.read(event.work.id)).outcome
            assert stored == event.outcome, f"{event.work.id} was stored, and yet given up for lost"
            if stored.type == "replied":
                taken[event.work.role] += 1
            else:
                assert stored.kind == "lost", stored
                lost[event.work.role, taken[event.work.role] + 1] += 1
    for (role, number, _), count in Counter((call.role, call.number, call.step) for call in calls).items():
        assert count <= 1 + lost[role, number], f"{run.run} asked for turn {number} of {role} again"
    return lost.total()


def audit_spending(run, calls):
    """The budget pays for every call, and beyond them only for single calls whose cost was lost, at their most."""
    billed, forfeits = sum(call.charged for call in calls), [each.forfeit for each in run.charges if each.forfeit]
    one_call = max(call.size + call.body.get("max_output_tokens", call.body.get("max_tokens", 0)) for call in calls)
    assert all(forfeit.tokens <= one_call for forfeit in forfeits), f"{run.run} forfeits more than a call: {forfeits}"
    assert run.usage.tokens <= billed, f"{run.run} counts a call twice"
    assert run.usage.tokens + sum(forfeit.tokens for forfeit in forfeits) >= billed, f"{run.run} misses a call"
    assert run.usage.calls + len(forfeits) >= len(calls), f"{run.run} misses a call"
    return {
        "calls": len(calls),
        "calls_charged": run.usage.calls + len(forfeits),
        "calls_charged_at_their_most": len(forfeits),
    }
