"""Copies the public events into a subscriber's own NATS account.

NATS cannot limit where a client has its replies and deliveries sent, other than to the client's account. So a
subscriber never shares one, with Rebut or with another subscriber, and all that it can harm is its own copy.
"""

import math
from functools import partial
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

CONSUMERS = 1000
"""How many a subscriber may have at once."""
IDLE_SECONDS = 10


async def relay(bus: ClusterBus, access: Access, keep_seconds: float, most_bytes: int) -> None:
    """Runs until it is cancelled. Replicas share the work, and the events keep their order."""
    stream = StreamConfig(
        name=EVENTS, subjects=["rebut.events.>"], max_age=keep_seconds, max_bytes=most_bytes, max_consumers=CONSUMERS
    )
    async with await nats.connect(**access.options(), max_reconnect_attempts=-1, error_cb=log_trouble) as client:
        copy = client.jetstream(timeout=STORE_SECONDS)
        while True:
            await retry_outages(partial(_copy_until_idle, bus, copy, stream, access.user), math.inf)


async def _copy_until_idle(bus: ClusterBus, copy: JetStreamContext, stream: StreamConfig, user: str) -> None:
    # Named after the copy, so that one that was lost is filled again from the start.
    name = f"{user}-{await _declare(copy, stream)}"
    consumer = ConsumerConfig(durable_name=name, max_ack_pending=1, ack_wait=IDLE_SECONDS, inactive_threshold=30 * DAY)
    await bus.jetstream.add_consumer(EVENTS, consumer)
    replies = f"{reply_prefix('orchestrator')}.".encode()
    source = await bus.jetstream.pull_subscribe_bind(name, EVENTS, inbox_prefix=replies)
    try:
        while True:
            try:
                (event,) = await source.fetch(timeout=IDLE_SECONDS)
            except TimeoutError:
                return
            await copy.publish(event.subject, event.data, headers=event.headers)
            await event.ack()
    finally:
        await source.unsubscribe()


async def _declare(copy: JetStreamContext, stream: StreamConfig) -> str:
    """Returns what tells this copy from any that was there before it."""
    try:
        found = (await copy.stream_info(EVENTS)).config
    except NotFoundError:
        found = (await copy.add_stream(stream.evolve(description=uuid4().hex))).config
    if (found.max_age, found.max_bytes) != (stream.max_age, stream.max_bytes):
        await copy.update_stream(stream.evolve(description=found.description))
    return found.description or ""
