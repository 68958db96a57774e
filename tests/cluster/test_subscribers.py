"""Each subscriber's copy of the events, on the chart's servers."""

import asyncio
import shutil
import signal

import nats
import pytest

from rebut_schemas import subjects
from rebut_schemas.base import Blob
from rebut_shared.bus.access import Access
from rebut_shared.bus.relay import relay
from rebut_shared.bus.retry import retry_outages
from tests.notifier.test_notifier import QUESTION, ended, event, publish
from tests.support.cli import eventually
from tests.support.cluster import Cluster, chart
from tests.support.receivers import SECRET, Receivers

pytestmark = pytest.mark.cluster

NAMES = ["dash-board", "careless"]


async def sizes(client, count, **options):
    """Of the first events in a subscriber's copy."""
    events = await retry_outages(lambda: client.jetstream().subscribe("rebut.events.>", **options), 60)
    return [Blob.model_validate_json((await events.next_msg(60)).data).size for _ in range(count)]


async def test_a_subscriber_can_harm_only_its_own_copy(tmp_path):
    containers = chart(tmp_path, events={"subscribers": NAMES})
    with Cluster(tmp_path, {name: containers[name] for name in ("nats-0", "events-0")}) as cluster:
        (server,), bus = cluster.servers("events"), cluster.bus("orchestrator")
        for name in NAMES * 2:  # as two replicas would
            access = Access(f"nats://{server.address}:4222", f"relay-{name}", cluster.password("relay"))
            bus.every(1, lambda access=access: relay(bus, access, 3600, 2**20))
        dashboard, careless = [await nats.connect(cluster.nats_url(name), reconnect_time_wait=0.1) for name in NAMES]
        async with bus, dashboard, careless:
            for size in range(20):
                await bus.send(subjects.event("r", "spec", "routed"), Blob(sha256="0" * 64, size=size), f"r.{size}")
            assert await sizes(dashboard, 20, durable="mine") == await sizes(careless, 20) == list(range(20))

            own = careless.jetstream()
            await own.add_consumer("rebut-events", durable_name="mine")
            for subject in (
                "rebut.inbox.gateway",
                "rebut.work.delivery",
                "$KV.rebut-cancelled.r",
                "rebut.events.r.a.b",
            ):
                await careless.publish("$JS.API.CONSUMER.MSG.NEXT.rebut-events.mine", b"1", reply=subject)
            await own.delete_consumer("rebut-events", "mine")

            theirs = dashboard.jetstream()
            assert (await theirs.consumer_info("rebut-events", "mine")).delivered.stream_seq == 20
            assert (await theirs.stream_info("rebut-events")).state.messages == 20
            held = {each.config.name: each.state.messages for each in await bus.jetstream.streams_info()}
            assert {name for name, count in held.items() if count} == {"rebut-events", "KV_rebut-leases"}
            assert held["rebut-events"] == 20

            server.stop()
            shutil.rmtree(server.path("/data"))
            await bus.send(subjects.event("r", "spec", "routed"), Blob(sha256="0" * 64, size=20), "r.20")
            await asyncio.to_thread(server.start().wait_until_ready)
            assert set(await sizes(dashboard, 21)) == set(range(21))

        url = cluster.nats_url("careless").replace(server.address, cluster.nats[0].address)
        with pytest.raises(nats.errors.Error, match="Authorization Violation"):
            await nats.connect(url, allow_reconnect=False, verbose=True)
        assert [each.varz()["jetstream"]["config"]["sync_always"] for each in cluster.servers()] == [True, True]


async def test_the_notifier_is_a_subscriber_that_misses_nothing_while_it_is_down(tmp_path):
    with Receivers(tmp_path) as receivers:
        secrets, config = {"addresses": receivers.variables("mail")}, {"gateway": {"url": "https://rebut.test"}}
        values = {"services": {"notifier": {"secret": "addresses"}}, "events": {"subscribers": []}}
        containers = chart(tmp_path, None, config, secrets, **values)
        with Cluster(tmp_path, {name: containers[name] for name in ("nats-0", "events-0", "notifier")}) as cluster:
            (server,), bus = cluster.servers("events"), cluster.bus("orchestrator")
            access = Access(f"nats://{server.address}:4222", "relay-notifier", cluster.password("relay"))
            bus.every(1, lambda: relay(bus, access, 3600, 2**20))
            [notifier] = cluster.start("notifier")
            async with bus:
                await asyncio.to_thread(notifier.wait_until_ready)
                await publish(bus, asked := event(1, QUESTION))
                await asyncio.to_thread(eventually, lambda: receivers.got["mail"])
                await asyncio.to_thread(notifier.stop, signal.SIGTERM)
                await publish(bus, asked, event(2, ended("failed", "failure")))
                notifier.start()
                await asyncio.to_thread(eventually, lambda: "Rebut failed" in receivers.got["mail"][-1])

    assert ["https://rebut.test/runs/r" in text for text in receivers.got["mail"]] == [True, True]
    assert SECRET not in notifier.log.read_text()
    assert "NATS_PASSWORD_NOTIFIER" not in containers["nats-0"].env
