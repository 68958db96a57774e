"""Removes old events, blobs and stored results from NATS. The steps in the store stay, as the transcript."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import structlog
from nats.js import JetStreamContext
from nats.js.api import RawStreamMsg

from rebut_schemas.run import RunSummary
from rebut_shared.bus import topology
from rebut_shared.bus.cluster import BUCKETS
from rebut_shared.bus.objects import NAME_HEADER, REUSE
from rebut_shared.store import Store

log = structlog.get_logger()

# Read from the text, so that a blob in a field that only a later release knows is kept too.
REFERENCE = re.compile(r'"(?:sha256|id)":"([a-z0-9-]+)"')


async def expire(jetstream: JetStreamContext, runs: Store, keep: timedelta) -> None:
    """Spares all that belongs to a run that is unfinished, or that did anything within `keep`."""
    before = datetime.now(UTC) - keep
    live, needed = set(), set()
    for card in await runs.cards():
        run = RunSummary.model_validate_json(card.body)
        if run.status in ("running", "waiting") or run.updated >= before:
            live.add(run.run)
            if run.started < before + 2 * REUSE:  # a younger run can refer to nothing that old
                needed |= {name for step in await runs.read(run.run) for name in REFERENCE.findall(step)}

    def is_needed(message: RawStreamMsg) -> bool:
        return (message.headers or {}).get(NAME_HEADER, "").partition(".")[0] in needed

    await _remove(jetstream, "rebut-events", before, lambda event: (event.subject or "").split(".")[2] in live)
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
