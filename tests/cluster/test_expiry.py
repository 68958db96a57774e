from datetime import UTC, datetime, timedelta

import pytest

from rebut_cli.hosting.cluster.expiry import expire
from rebut_schemas import subjects
from rebut_schemas.run import RunSummary
from rebut_shared.bus.access import Access
from rebut_shared.bus.cluster import ClusterBus
from rebut_shared.bus.objects import ObjectBucket
from rebut_shared.bus.topology import Timing
from rebut_shared.store import Card
from rebut_shared.store.sqlite import SqliteStore

STATUSES = ["running", "waiting", "delivered", "failed"]


@pytest.mark.parametrize(
    ("keep", "kept"),
    [(timedelta(0), ["running", "waiting", "followed-up"]), (timedelta(1), [*STATUSES, "followed-up"])],
)
async def test_only_what_is_old_and_belongs_to_no_live_run_expires(nats_url, tmp_path, keep, kept):
    store, now = SqliteStore(tmp_path / "runs.db"), datetime.now(UTC)
    runs = [(status, status, now) for status in STATUSES] + [("followed-up", "delivered", now + timedelta(hours=1))]
    async with ClusterBus(Access(nats_url, "orchestrator"), Timing()) as bus:
        results, blobs = ObjectBucket(lambda: bus.jetstream, "results-specialist", 5), {}
        shared = await bus.blobs.put(b"one snapshot for all")
        for run, status, updated in runs:
            summary = RunSummary(run=run, status=status, title="", repo="", started=now, updated=updated)
            blobs[run] = await bus.blobs.put(run.encode() * 50_000)
            step = f'[{blobs[run].model_dump_json()},{shared.model_dump_json()},{{"id":"{run}-1"}}]'
            await store.append(run, 1, step)
            await store.file(Card(run, 1, now, [status], summary.model_dump_json()))
            await results.write(f"{run}-1.begun", b"begun")
            await bus.send(subjects.event(run, "spec", "routed"), summary)

        await expire(bus, store, keep)

        events = (await bus.jetstream.stream_info("rebut-events", subjects_filter=">")).state.subjects
        assert sorted(subject.split(".")[2] for subject in events) == sorted(kept)
        assert [run for run in blobs if await bus.blobs.bucket.read(blobs[run].sha256)] == kept
        assert [run for run in blobs if await results.read(f"{run}-1.begun")] == kept
        assert await bus.blobs.get(shared)
        size = (await bus.jetstream.stream_info("OBJ_blobs")).state.bytes
        assert size == pytest.approx(sum(blobs[run].size for run in kept), abs=20_000)
    await store.close()
