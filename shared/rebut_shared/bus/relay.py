"""Copies the public events into a subscriber's own NATS account.

NATS cannot limit where a client has its replies and deliveries sent, other than to the client's account. So a
subscriber never shares one, with Rebut or with another subscriber, and all that it can harm is its own copy.
"""

import asyncio
import math
from uuid import uuid4

import nats
from nats.js import JetStreamContext
from nats.js.api import ConsumerConfig, StreamConfig
from nats.js.errors import NotFoundError

from rebut_shared.bus.access import Access
from rebut_shared.bus.bus import STORE_SECONDS
from rebut_shared.bus.cluster import ClusterBus, reply_prefix
from rebut_shared.bus.retry import log_trouble, retry_outages
from rebut_shared.bus.topology import DAY, EVENTS
from rebut_shared.bus.worker import Lease

CONSUMERS = 1000
"""How many a subscriber may have at once."""
BATCH = 64
IDLE_SECONDS = 10


async def relay(bus: ClusterBus, access: Access, keep_seconds: float, most_bytes: int) -> None:
    """Runs until it is cancelled. One replica copies at a time, so that the events keep their order."""
    stream = StreamConfig(
        name=EVENTS, subjects=["rebut.events.>"], max_age=keep_seconds, max_bytes=most_bytes, max_consumers=CONSUMERS
    )

    async def take_a_turn() -> None:
        async with bus.exclusive(access.user) as lease:
            await _fill(bus.jetstream, client.jetstream(timeout=STORE_SECONDS), stream, access.user, lease)

    async with await nats.connect(**access.options(), max_reconnect_attempts=-1, error_cb=log_trouble) as client:
        while True:
            await retry_outages(take_a_turn, math.inf)


async def _fill(
    source: JetStreamContext, copy: JetStreamContext, stream: StreamConfig, user: str, lease: Lease
) -> None:
    """Returns if the lease or the copy was lost. The consumer is named after the copy, so a new one is filled whole."""
    mark = await _declare(copy, stream)
    name, replies = f"{user}-{mark}", f"{reply_prefix('orchestrator')}.".encode()
    consumer = ConsumerConfig(durable_name=name, ack_wait=IDLE_SECONDS, inactive_threshold=30 * DAY)
    await source.add_consumer(EVENTS, consumer)
    subscription, waiting = await source.pull_subscribe_bind(name, EVENTS, inbox_prefix=replies), 0
    try:
        while not lease.is_lost:
            try:
                events = await subscription.fetch(min(max(waiting, 1), BATCH), IDLE_SECONDS)
            except TimeoutError:
                if await _declare(copy, stream) != mark:
                    return
                waiting = 0
                continue
            await asyncio.gather(*(copy.publish(each.subject, each.data, headers=each.headers) for each in events))
            for event in events:
                await event.ack()
            waiting = events[-1].metadata.num_pending  # to ask for more than there are would wait for them
    finally:
        await subscription.unsubscribe()


async def _declare(copy: JetStreamContext, stream: StreamConfig) -> str:
    """Returns what tells this copy from any that was there before it."""
    try:
        found = (await copy.stream_info(EVENTS)).config
    except NotFoundError:
        found = (await copy.add_stream(stream.evolve(description=uuid4().hex))).config
    if (found.max_age, found.max_bytes) != (stream.max_age, stream.max_bytes):
        await copy.update_stream(stream.evolve(description=found.description))
    return found.description or ""
