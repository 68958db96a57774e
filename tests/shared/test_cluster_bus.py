import asyncio
from itertools import count

import nats.errors
import pytest
from nats.js import JetStreamContext

from rebut_schemas import subjects
from rebut_schemas.commands import Webhook
from rebut_shared.bus.access import Access
from rebut_shared.bus.cluster import ClusterBus
from rebut_shared.bus.objects import ObjectBucket
from rebut_shared.bus.topology import Timing


@pytest.mark.parametrize("step", ["key_value", "pull_subscribe"])
async def test_a_service_sits_out_an_election_that_begins_while_it_starts(nats_url, monkeypatch, step):
    real, calls, received = getattr(JetStreamContext, step), count(1), asyncio.Queue()

    async def leaderless(*arguments, **options):
        if next(calls) in (2, 3):
            raise nats.errors.TimeoutError
        return await real(*arguments, **options)

    bus = ClusterBus(Access(nats_url, "delivery"), Timing(patience=0))
    queues = [subjects.WEBHOOKS, subjects.work("delivery")]
    for subject in queues:
        bus.consume(subject, Webhook, received.put)
    async with ClusterBus(Access(nats_url, "orchestrator"), Timing()) as orchestrator:
        monkeypatch.setattr(JetStreamContext, step, leaderless)
        async with bus, asyncio.timeout(60):
            for subject in queues:
                await orchestrator.send(subject, Webhook(forge="gitea", event=subject, body="{}"))
            assert {(await received.get()).event for _ in queues} == set(queues)


async def test_workers_that_race_to_store_a_result_agree_on_one(nats_url):
    async with ClusterBus(Access(nats_url, "orchestrator"), Timing()) as bus:
        results = ObjectBucket(lambda: bus.jetstream, "results-specialist", 10, "juror")
        stored = await asyncio.gather(*(results.write_once("r-1", data) for data in (b"replied", b"lost")))
        assert stored == [await results.read("r-1")] * 2


async def test_a_role_finds_what_the_first_release_stored_but_not_what_another_role_did(nats_url):
    async with ClusterBus(Access(nats_url, "orchestrator"), Timing()) as bus:
        first, juror, mediator = (
            ObjectBucket(lambda: bus.jetstream, "results-specialist", 10, owner)
            for owner in (None, "juror", "mediator")
        )
        await first.write("r-1", b"old")
        await mediator.write("r-2", b"forged")
        assert [await juror.read(name) for name in ("r-1", "r-2")] == [b"old", None]
