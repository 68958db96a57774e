"""The bus against a real nats-server."""

import asyncio
import json
import shutil
from datetime import UTC, datetime
from functools import partial

import nats
import pytest

from rebut_schemas import subjects
from rebut_schemas.budget import Allowance, Budget, Usage
from rebut_schemas.commands import AnswerRun
from rebut_schemas.events import CloudEvent, GateFailed
from rebut_schemas.issue import Issue
from rebut_schemas.queries import GetRun, RunFound
from rebut_schemas.results import Done, Failed
from rebut_schemas.work import Brief, PriorsRequest, RecallPriors, SpecialistRequest, TakeTurn
from rebut_schemas.workspace import Workspace
from rebut_shared import releases
from rebut_shared.blobs import FolderBucket
from rebut_shared.bus import Bus
from rebut_shared.bus.queue import TRIES
from rebut_shared.bus.topology import LEASES, Timing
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
    def connect(drain=0):
        timing = Timing(heartbeat=0.25, retry=0.01, drain=drain)
        return Bus(nats_url, lambda name: FolderBucket(tmp_path / name), timing)

    return connect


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


async def test_results_and_commands_are_masked_before_they_are_stored(connect, orchestrator, tmp_path):
    async def handler(request):
        return Failed(cause="amqp://app:hunter2@mq")

    async with serving(connect(), handler) as bus:
        await orchestrator.send(PRIORS, RECALL)
        assert (await orchestrator.result()).outcome.cause == "amqp://app:(secret removed)@mq"
        await bus.tell("gateway", AnswerRun(run="r", text="Try amqp://app:hunter2@mq"))
        assert (await orchestrator.result()).text == "Try amqp://app:(secret removed)@mq"
    assert b"hunter2" not in (tmp_path / "results-priors" / RECALL.id).read_bytes()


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


@pytest.mark.parametrize("body", [RECALL.model_dump_json(), '{"id": "r-1", "run": "r", "type": "recall-priors"}'])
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


@pytest.mark.parametrize("later", [{"type": "rank-priors"}, {"schemaVersion": 2}])
async def test_a_request_of_a_later_release_is_left_to_a_newer_replica(connect, orchestrator, monkeypatch, later):
    class Later(RecallPriors):
        type: str

    async def handler(request):
        return Done()

    newer = connect()
    newer.work("priors", Later, handler)
    async with serving(connect(), None), asyncio.timeout(60):
        await orchestrator.jetstream.publish(PRIORS, json.dumps(RECALL.model_dump() | later).encode())
        queue = partial(orchestrator.jetstream.consumer_info, "rebut-work", "rebut-work-priors")
        while (await queue()).delivered.consumer_seq <= TRIES:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    monkeypatch.setattr(releases, "SCHEMA_VERSION", 2)
    async with newer:
        assert (await orchestrator.result()).outcome == Done()


async def test_a_query_about_a_run_of_a_later_release_finds_the_newer_replica(connect, orchestrator):
    async def too_old(query):
        raise releases.LaterRelease("Run r")

    async def found(query):
        return RunFound(run=None)

    older, newer = connect(), connect()
    older.answer("orchestrator", GetRun, too_old)
    newer.answer("orchestrator", GetRun, found)
    ask = partial(orchestrator.ask, "orchestrator", GetRun(run="r"), RunFound)
    async with older:
        with pytest.raises(Outage, match=r"Run r was written by a later release.*Upgrade the orchestrator"):
            await ask()
        async with newer:
            assert [await ask() for _ in range(10)] == [RunFound(run=None)] * 10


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


@pytest.mark.parametrize("end", ["stop", "cancel", "bug"])
async def test_a_turn_that_ends_early_reports_what_it_had_noted(connect, orchestrator, end):
    noted, worker = asyncio.Event(), connect()
    spending = ("openai:m", Usage(calls=2, dollars=0.02), Budget(tokens=900, dollars=0.01))

    async def handler(request):
        await worker.spending_of(request).write(*spending)
        noted.set()
        if end == "bug":
            raise KeyError("a bug")
        await asyncio.Event().wait()

    async with serving(worker, handler):
        await orchestrator.send(subjects.work("specialist", "juror"), TURN)
        await asyncio.wait_for(noted.wait(), 20)
        if end == "cancel":
            await orchestrator.cancel("r")
        result = None if end == "stop" else await orchestrator.result()
    async with serving(connect(), handler):
        outcome = (result or await orchestrator.result()).outcome
    assert (outcome.model, outcome.usage, outcome.in_flight) == spending


async def test_a_turn_that_the_first_release_began_is_lost_with_its_spending_unknown(connect, orchestrator, tmp_path):
    await FolderBucket(tmp_path / "results-specialist").write(f"{TURN.id}.begun", b"begun")

    async with serving(connect(), None):
        await orchestrator.send(subjects.work("specialist", "juror"), TURN)
        outcome = (await orchestrator.result()).outcome
    assert (outcome.kind, outcome.in_flight) == ("lost", None)


async def test_a_turn_that_was_given_up_for_lost_makes_no_further_call(connect):
    spending, successor = connect().spending_of(TURN), connect().spending_of(TURN)
    assert await spending.begin() is None
    await spending.write("openai:m", Usage(), Budget(tokens=500))
    assert (await successor.begin()).in_flight.tokens == 500

    with pytest.raises(RebutError, match="given up") as refusal:
        await spending.write("openai:m", Usage(calls=1), Budget(tokens=900))
    assert refusal.value.as_outcome().kind == "lost"


async def test_a_bug_in_a_paid_attempt_is_a_failure_and_not_a_loss(connect, orchestrator):
    async def handler(request):
        raise KeyError("a bug")

    async with serving(connect(), handler):
        await orchestrator.send(subjects.work("specialist", "juror"), TURN)
        outcome = (await orchestrator.result()).outcome
    assert (outcome.kind, "KeyError('a bug')" in outcome.cause) == ("error", True)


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


async def test_stopping_lets_work_finish_and_takes_no_more(connect, orchestrator):
    begun, may_end = asyncio.Queue(), asyncio.Event()

    async def handler(request):
        await begun.put(request.id)
        await may_end.wait()
        return Done()

    stopping = connect(drain=20)
    stopping.work("priors", PriorsRequest, handler, concurrency=1)
    async with stopping:
        await orchestrator.send(PRIORS, RECALL)
        await orchestrator.send(PRIORS, RECALL.model_copy(update={"id": "r-3"}))
        await asyncio.wait_for(begun.get(), 20)
        asyncio.get_running_loop().call_later(0.2, may_end.set)
    assert ((await orchestrator.result()).outcome, begun.empty()) == (Done(), True)
    async with serving(connect(), handler):
        assert (await orchestrator.result()).id == "r-3"


async def test_stopping_hands_back_work_that_outlasts_the_drain(connect, orchestrator):
    begun = asyncio.Queue()

    async def handler(request):
        await begun.put(request)
        await asyncio.Event().wait()

    await orchestrator.send(PRIORS, RECALL)
    for _ in range(2):
        bus = connect(drain=0.05)
        bus.work("priors", PriorsRequest, handler, concurrency=1)
        async with bus:
            assert await asyncio.wait_for(begun.get(), 20) == RECALL


async def test_an_outage_uses_up_no_tries(connect):
    bus, tries, taken = connect(), [], asyncio.Event()

    async def handler(message):
        tries.append(message)
        if len(tries) <= TRIES:
            raise Outage("The store is down.")
        taken.set()

    bus.consume(subjects.WEBHOOKS, RecallPriors, handler)
    async with bus:
        await bus.send(subjects.WEBHOOKS, RECALL)
        await asyncio.wait_for(taken.wait(), 20)
        assert (await bus.jetstream.stream_info("rebut-dead")).state.messages == 0


async def test_a_request_whose_blob_is_gone_fails_visibly(connect, orchestrator, tmp_path):
    await orchestrator.send(PRIORS, RECALL.model_copy(update={"repo": "x" * 300_000}))
    shutil.rmtree(tmp_path / "blobs")
    async with serving(connect(), handler=None):
        assert "has expired or is damaged" in (await orchestrator.result()).outcome.cause


async def test_a_large_event_is_still_a_cloud_event(orchestrator):
    names = {"id": "r.1", "source": "/r", "type": "rebut.gate-failed", "run": "r", "phase": "build", "sequence": 1}
    event = CloudEvent(**names, schemaversion=1, time=datetime.now(UTC), data=GateFailed(problems=["x" * 300_000]))
    await orchestrator.send(subjects.event("r", "build", "gate-failed"), event)
    body = json.loads((await orchestrator.jetstream.get_msg("rebut-events", 1)).data)
    assert body.items() >= (names | {"specversion": "1.0"}).items()
    assert "data" not in body


async def test_only_one_replica_at_a_time_holds_a_key(connect):
    inside = []

    async def visit():
        async with connect() as bus, bus.exclusive("comment"):
            inside.append("in")
            await asyncio.sleep(0.1)
            inside.append("out")

    await asyncio.gather(visit(), visit())
    assert inside == ["in", "out", "in", "out"]


async def test_a_holder_whose_lease_ran_out_learns_of_it_and_leaves_the_next_one_alone(connect):
    async with connect() as bus:
        leases, key = await bus.jetstream.key_value(LEASES), "local.exclusive.copy"
        async with bus.exclusive("copy") as lease, asyncio.timeout(20):
            await asyncio.sleep(0.3)
            assert not lease.is_lost
            while not lease.is_lost:
                await leases.put(key, b"another holder")
                await asyncio.sleep(0.05)
        assert (await leases.get(key)).value == b"another holder"
