"""What each NATS user is refused, on the real server. That they have enough is shown by `test_example`."""

import asyncio

import nats
import pytest

from tests.support.cluster import Cluster, chart

pytestmark = pytest.mark.cluster

NOT_PUBLISH = {
    "implementer": [
        "rebut.inbox.juror",  # a ruling
        "rebut.inbox.specialist",
        "$O.results-specialist.M.juror.abc",
        "$O.results-specialist.M.abc",
        "$KV.rebut-leases.juror.r-1",
        "$JS.API.CONSUMER.MSG.NEXT.rebut-work.rebut-work-specialist-juror",
        "$JS.ACK.rebut-work.rebut-work-specialist-juror.1.1.1.1.0",
        "_REPLY.juror.abc",
        "rebut.inbox.verifier",  # evidence
        "rebut.inbox.gateway",  # an approval
        "rebut.work.delivery",  # a push
        "rebut.work.webhooks",
        "rebut.events.r.build.verdict-reached",
        "rebut.query.orchestrator",
        "$O.results-verifier.M.abc",
        "$KV.rebut-cancelled.r",
        "$KV.rebut-leases.verifier.r-1",
        "$JS.API.CONSUMER.MSG.NEXT.rebut-work.rebut-work-verifier",
        "$JS.API.CONSUMER.MSG.NEXT.rebut-work.rebut-work-webhooks",
        "$JS.ACK.rebut-work.rebut-work-delivery.1.1.1.1.0",
        "$JS.API.CONSUMER.CREATE.OBJ_blobs",
        "$JS.API.DIRECT.GET.OBJ_blobs",
        "$JS.API.STREAM.PURGE.OBJ_blobs",
        "$JS.API.STREAM.UPDATE.rebut-inbox",
        "_REPLY.verifier.abc",
    ],
    "team": ["rebut.inbox.juror", "$JS.API.CONSUMER.MSG.NEXT.rebut-work.rebut-work-specialist-mediator"],
    "verifier": ["rebut.work.delivery", "rebut.inbox.gateway", "$O.results-specialist.M.abc"],
    "priors": ["rebut.inbox.verifier", "rebut.work.delivery"],
    "context": ["rebut.inbox.verifier", "rebut.inbox.delivery"],
    "delivery": ["rebut.inbox.verifier", "rebut.work.specialist.juror"],
    "gateway": ["rebut.inbox.verifier", "rebut.work.delivery"],
    "orchestrator": ["rebut.inbox.verifier"],
    "subscriber": [
        "rebut.events.r.build.verdict-reached",
        "rebut.inbox.gateway",
        "rebut.work.delivery",
        "rebut.query.orchestrator",
        "$JS.API.STREAM.PURGE.rebut-events",
        "$JS.API.STREAM.MSG.DELETE.rebut-events",
        "$JS.API.STREAM.MSG.GET.OBJ_blobs",
        "$JS.API.CONSUMER.CREATE.rebut-work",
    ],
}
NOT_SUBSCRIBE = [">", "rebut.work.>", "rebut.inbox.>", "rebut.query.orchestrator", "_REPLY.juror.>", "$O.blobs.>"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("permissions")
    containers = chart(folder)
    with Cluster(folder, {name: containers[name] for name in ("nats-0", "events-0")}) as cluster:
        yield cluster


async def refusals(url, publish=(), subscribe=()):
    errors = asyncio.Queue()
    async with await nats.connect(url, error_cb=errors.put) as client:
        for subject in publish:
            await client.publish(subject, b"{}")
        for subject in subscribe:
            await client.subscribe(subject)
        await client.flush()
        await client.flush()  # the first ping may overtake what was buffered
    return [str(errors.get_nowait()).split('"')[1] for _ in range(errors.qsize())]


@pytest.mark.parametrize("user", NOT_PUBLISH)
async def test_a_user_cannot_speak_for_another(cluster, user):
    refused = await refusals(cluster.nats_url(user), publish=NOT_PUBLISH[user])
    assert refused == [subject.lower() for subject in NOT_PUBLISH[user]]


@pytest.mark.parametrize("user", ["implementer", "subscriber"])
async def test_a_user_cannot_listen_in(cluster, user):
    refused = await refusals(cluster.nats_url(user), subscribe=NOT_SUBSCRIBE)
    assert refused == [subject.lower() for subject in NOT_SUBSCRIBE]


async def test_a_role_may_speak_for_itself(cluster):
    assert await refusals(cluster.nats_url("juror"), publish=["rebut.inbox.juror"]) == []


async def test_nobody_gets_in_without_a_password(cluster):
    with pytest.raises(nats.errors.Error, match="Authorization Violation"):
        await nats.connect(f"nats://{cluster.nats[0].address}:4222", allow_reconnect=False, verbose=True)
