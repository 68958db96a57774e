"""A bucket in a NATS object store, for a cluster.

It keeps to the object store's format, so `nats object get` works, but not to nats-py's client. That one reads through
a consumer, which would need a right that lets a service aim stored bytes at any subject. It also purges chunks when a
write times out, even one that got through. Here nothing is removed but by expiry.
"""

import base64
import hashlib
import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from uuid import uuid4

from nats.js import JetStreamContext
from nats.js.api import Header, RawStreamMsg

from rebut_shared.bus.retry import retry_outages
from rebut_shared.bus.topology import found

CHUNK_BYTES = 128 * 1024
NAME_HEADER = "Rebut-Object"
"""On every message, so that expiry knows whose a chunk is even if the write never ended."""
REUSE = timedelta(days=1)
"""An older copy is written again, so that it cannot expire before the run that needs it has said so."""


def _base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode()


def _digest(data: bytes) -> str:
    return f"SHA-256={_base64(hashlib.sha256(data).digest())}"


class ObjectBucket:
    """An `owner` has subjects of its own within the bucket, which no other user may write."""

    def __init__(
        self, jetstream: Callable[[], JetStreamContext], bucket: str, patience: float, owner: str | None = None
    ) -> None:
        self._jetstream, self._bucket, self._patience, self._owner = jetstream, bucket, patience, owner
        self._stream = f"OBJ_{bucket}"

    async def write(self, name: str, data: bytes) -> None:
        await retry_outages(partial(self._write, name, data), self._patience)

    rewrite = write

    async def write_once(self, name: str, data: bytes) -> bytes:
        return await retry_outages(partial(self._write_once, name, data), self._patience)

    async def read(self, name: str) -> bytes | None:
        data = await retry_outages(partial(self._read, name), self._patience)
        if data is None and self._owner:  # what the first release stored has none
            return await ObjectBucket(self._jetstream, self._bucket, self._patience).read(name)
        return data

    async def _write(self, name: str, data: bytes) -> None:
        old = await self._meta(name)
        is_recent = old and old.time and datetime.now(UTC) - old.time < REUSE
        if not (old and is_recent and json.loads(old.data or "{}").get("digest") == _digest(data)):
            await self._put(name, data, {})

    async def _write_once(self, name: str, data: bytes) -> bytes:
        """If another writer wins, NATS refuses this one, whose next try finds the winner's."""
        old = await self._meta(name)
        if old and (stored := await self._read(name)) is not None:
            return stored
        await self._put(name, data, {Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(old.seq if old else 0)})
        return data

    async def _put(self, name: str, data: bytes, conditions: dict[str, str]) -> None:
        digest, now = _digest(data), datetime.now(UTC)
        nuid, starts = uuid4().hex, range(0, len(data), CHUNK_BYTES)
        for start in starts:
            chunk = data[start : start + CHUNK_BYTES]
            await self._jetstream().publish(self._subject("C", nuid), chunk, headers={NAME_HEADER: name})
        meta = {"name": name, "bucket": self._bucket, "nuid": nuid, "mtime": now.isoformat()}
        await self._jetstream().publish(
            self._subject("M", _base64(name.encode())),
            json.dumps(meta | {"size": len(data), "chunks": len(starts), "digest": digest}).encode(),
            headers={NAME_HEADER: name} | conditions,
        )

    async def _read(self, name: str) -> bytes | None:
        if not (message := await self._meta(name)):
            return None
        meta, chunks, after = json.loads(message.data or "{}"), [], 0
        subject = self._subject("C", meta["nuid"])
        for _ in range(meta["chunks"]):
            if not (chunk := await found(self._jetstream().get_msg(self._stream, after + 1, subject, next=True))):
                return None
            chunks.append(chunk.data or b"")
            after = chunk.seq or 0
        return b"".join(chunks)

    async def _meta(self, name: str) -> RawStreamMsg | None:
        return await found(self._jetstream().get_last_msg(self._stream, self._subject("M", _base64(name.encode()))))

    def _subject(self, kind: str, token: str) -> str:
        return ".".join(filter(None, ["$O", self._bucket, kind, self._owner, token]))
