"""What every bucket must do."""

import asyncio
import random

import nats
import pytest

from rebut_shared.blobs import Blobs, FolderBucket
from rebut_shared.bus import topology
from rebut_shared.bus.objects import CHUNK_BYTES, ObjectBucket
from rebut_shared.errors import Outage, RebutError


@pytest.fixture
async def jetstream(nats_url):
    async with await nats.connect(nats_url) as client:
        await topology.declare(client.jetstream(), topology.objects("things"))
        yield client.jetstream()


@pytest.fixture(params=["folder", "objects"])
def bucket(request, tmp_path, jetstream):
    return FolderBucket(tmp_path) if request.param == "folder" else ObjectBucket(lambda: jetstream, "things", 5)


async def test_bytes_come_back_unchanged(bucket):
    for size in (0, 1, CHUNK_BYTES, 10 * CHUNK_BYTES + 1):
        data = random.Random(size).randbytes(size)
        assert await bucket.read(f"r-{size}.begun") is None
        await bucket.write(f"r-{size}.begun", data)
        assert await bucket.read(f"r-{size}.begun") == data


async def test_a_document_can_be_rewritten_shorter(bucket):
    for document in (b'{"calls": 1000}', b"{}"):
        await bucket.rewrite("r-1.begun", document)
        assert (await bucket.read("r-1.begun")).rstrip() == document


async def test_a_reader_sees_one_whole_write_while_others_race(bucket):
    versions = [bytes([version]) * 3 * CHUNK_BYTES for version in range(4)]
    await bucket.write("name", versions[0])
    writes = asyncio.gather(*(bucket.write("name", version) for version in versions[1:]))
    while not writes.done():
        assert await bucket.read("name") in versions
    await writes
    assert await bucket.read("name") in versions[1:]


async def test_a_blob_that_was_tampered_with_is_refused(bucket):
    blob = await Blobs(bucket).put(b"evidence")
    await bucket.write(blob.sha256, b"forgery")
    with pytest.raises(RebutError, match="damaged"):
        await Blobs(bucket).get(blob)


async def test_an_object_is_stored_once_and_any_nats_client_can_read_it(jetstream):
    bucket, data = ObjectBucket(lambda: jetstream, "things", 5), b"x" * (CHUNK_BYTES + 1)
    await bucket.write("name", data)
    await bucket.write("name", data)
    assert (await jetstream.stream_info("OBJ_things")).state.messages == 3
    assert (await (await jetstream.object_store("things")).get("name")).data == data


async def test_a_missing_stream_is_not_taken_for_a_missing_object(jetstream):
    with pytest.raises(Outage):
        await ObjectBucket(lambda: jetstream, "absent", 0).read("name")
