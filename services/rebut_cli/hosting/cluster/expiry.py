"""Removes old events, blobs and stored results from NATS. The steps in the store stay, as the transcript."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import structlog
from nats.js import JetStreamContext
from nats.js.api import RawStreamMsg

from rebut_cli.hosting.retention import retained
from rebut_shared.bus import Bus, topology
from rebut_shared.bus.cluster import BUCKETS
from rebut_shared.bus.objects import NAME_HEADER
from rebut_shared.store import Store

log = structlog.get_logger()


async def expire(bus: Bus, runs: Store, keep: timedelta) -> None:
    jetstream, before = bus.jetstream, datetime.now(UTC) - keep
    kept = await retained(runs, bus.blobs.bucket, before)

    def is_needed(message: RawStreamMsg) -> bool:
        return (message.headers or {}).get(NAME_HEADER, "") in kept

    await _remove(jetstream, "rebut-events", before, lambda event: (event.subject or "").split(".")[2] in kept.runs)
    for bucket in BUCKETS:
        await _remove(jetstream, f"OBJ_{bucket}", before, is_needed)


async def _remove(
    jetstream: JetStreamContext, stream: str, before: datetime, spare: Callable[[RawStreamMsg], bool]
) -> None:
    sequence = removed = 0
    while message := await topology.found(jetstream.get_msg(stream, sequence + 1, ">", next=True)):
        assert message.seq
        assert message.time
        if message.time >= before:
            break
        sequence = message.seq
        if not spare(message):
            removed += await jetstream.delete_msg(stream, sequence)
    if removed:
        log.info("expired", stream=stream, messages=removed)
