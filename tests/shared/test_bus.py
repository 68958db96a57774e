"""The bus against a real nats-server."""

import asyncio

import nats
import pytest

from rebut_schemas import subjects
from rebut_schemas.budget import Allowance
from rebut_schemas.issue import Issue
from rebut_schemas.queries import GetRun, RunFound
from rebut_schemas.results import Done, Failed
from rebut_schemas.work import Brief, PriorsRequest, RecallPriors, SpecialistRequest, TakeTurn
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs.folder import FolderBucket
from rebut_shared.bus import Bus
from rebut_shared.bus.topology import Timing
from rebut_shared.errors import Outage, RebutError

PRIORS = subjects.work("priors")
RECALL = RecallPriors(id="r-1", run="r", repo="repo")
TURN = TakeTurn(
    id="r-2",
    run="r",
    role="juror",
    side="orchestrator",
    task="judge",
    number=1,
    workspace=Workspace(commit="a" * 40, base="a" * 40, snapshot=[]),
    brief=Brief(phase="delivery", round=1, issue=Issue(title="t", text="t")),
    allowance=Allowance(),
)


@pytest.fixture
def connect(nats_url, tmp_path):
    return lambda: Bus(nats_url, lambda name: FolderBucket(tmp_path / name), Timing(heartbeat=0.25, retry=0.01))


@pytest.fixture
async def orchestrator(connect):
    """A bus whose `result()` is the next thing in the inbox."""
    bus, inputs = connect(), asyncio.Queue()
    bus.inbox(lambda sender, result: inputs.put(result))
    bus.result = lambda: asyncio.wait_for(inputs.get(), 20)
    async with bus:
        yield bus


def serving(bus, handler):
    bus.work("priors", PriorsRequest, handler)
    bus.work("specialist", SpecialistRequest, handler, role="juror", paid=True)
    return bus


async def test_a_repeated_request_is_answered_from_its_stored_result(connect, orchestrator):
    calls = []

    async def handler(request):
        calls.append(request)
        return Done()

    for _ in range(2):
        async with serving(connect(), handler):
            await orchestrator.send(PRIORS, RECALL)
            assert (await orchestrator.result()).outcome == Done()
    assert calls == [RECALL]


async def test_slow_work_stays_with_one_replica(connect, orchestrator):
    calls = []

    async def handler(request):
        calls.append(request)
        await asyncio.sleep(2)  # twice the silence after which a worker counts as dead
        return Done()

    async with serving(connect(), handler), serving(connect(), handler):
        await orchestrator.send(PRIORS, RECALL)
        await orchestrator.send(PRIORS, RECALL)
        await orchestrator.result()
    assert len(calls) == 1


async def test_a_clear_failure_is_not_retried(connect, orchestrator):
    async def handler(request):
        raise RebutError("No such branch.", "Name another.")

    async with serving(connect(), handler):
        await orchestrator.send(PRIORS, RECALL)
        assert (await orchestrator.result()).outcome == Failed(cause="No such branch.", next_step="Name another.")


@pytest.mark.parametrize("body", [RECALL.model_dump_json(), '{"id": "r-1", "run": "r", "type": "nonsense"}'])
async def test_poison_becomes_a_dead_letter_and_fails_its_request(connect, orchestrator, nats_url, body):
    async def handler(request):
        raise KeyError("a bug")

    client = await nats.connect(nats_url)
    async with serving(connect(), handler):
        await client.jetstream().publish(PRIORS, body.encode())
        result = await orchestrator.result()
    assert (result.id, result.outcome.type) == ("r-1", "failed")
    assert (await client.jetstream().get_last_msg("rebut-dead", "rebut.dead.priors")).data == body.encode()
    await client.close()


async def test_a_paid_attempt_that_was_cut_short_comes_back_as_lost(connect, orchestrator):
    begun = asyncio.Queue()

    async def handler(request):
        await begun.put(request)
        await asyncio.Event().wait()

    async with serving(connect(), handler):
        await orchestrator.send(subjects.work("specialist", "juror"), TURN)
        await asyncio.wait_for(begun.get(), 20)
    async with serving(connect(), handler):
        assert (await orchestrator.result()).outcome.kind == "lost"
    assert begun.empty()


async def test_cancelling_stops_work_in_flight(connect, orchestrator):
    begun = asyncio.Event()

    async def handler(request):
        begun.set()
        await asyncio.Event().wait()

    async with serving(connect(), handler):
        await orchestrator.send(PRIORS, RECALL)
        await asyncio.wait_for(begun.wait(), 20)
        await orchestrator.cancel("r")
        assert "cancelled" in (await orchestrator.result()).outcome.cause


async def test_a_message_too_large_for_the_server_travels_as_a_blob(connect, orchestrator):
    async def handler(request):
        return Failed(cause=request.repo)

    async with serving(connect(), handler):
        await orchestrator.send(PRIORS, RECALL.model_copy(update={"repo": "x" * 2_000_000}))
        assert (await orchestrator.result()).outcome.cause == "x" * 2_000_000


async def test_a_query_is_answered_or_names_the_service_that_is_down(connect, orchestrator):
    async def handler(query):
        return RunFound(run=None)

    with pytest.raises(Outage, match="orchestrator service does not answer"):
        await orchestrator.ask("orchestrator", GetRun(run="r"), RunFound)
    bus = connect()
    bus.answer("orchestrator", GetRun, handler)
    async with bus:
        assert await bus.ask("orchestrator", GetRun(run="r"), RunFound) == RunFound(run=None)
