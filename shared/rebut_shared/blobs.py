"""Content that is too large for a message, addressed by its hash."""

import asyncio
import hashlib
from pathlib import Path
from typing import Protocol

from rebut_schemas.base import Blob
from rebut_schemas.issue import ISSUE_CHARS, Issue
from rebut_schemas.results import Failed
from rebut_shared.disk import outage_if_full
from rebut_shared.errors import RebutError
from rebut_shared.files import flush, write_atomically
from rebut_shared.masking import mask

PAGE_BYTES = 4096


class Bucket(Protocol):
    """Named bytes. A write is all or nothing."""

    async def write(self, name: str, data: bytes) -> None: ...

    async def write_once(self, name: str, data: bytes) -> bytes:
        """Leaves what another has written first, and returns whatever stands."""

    async def rewrite(self, name: str, data: bytes) -> None:
        """Writes a small JSON document that changes often. It may be read back with spaces after it."""

    async def read(self, name: str) -> bytes | None: ...


class FolderBucket:
    """A bucket for local mode. A write is on the disk before it returns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    async def write(self, name: str, data: bytes) -> None:
        with outage_if_full():
            await asyncio.to_thread(write_atomically, self.folder / name, data, sync=True)

    async def write_once(self, name: str, data: bytes) -> bytes:
        if (stored := await self.read(name)) is not None:  # one process drives a run, so nobody writes meanwhile
            return stored
        await self.write(name, data)
        return data

    async def rewrite(self, name: str, data: bytes) -> None:
        """Overwrites one page in place, which a kill cannot tear, and which is much quicker than replacing a file.

        It goes to the disk at once, while the caller goes on.
        """
        if not (path := self.folder / name).exists():
            await self.write(name, data.ljust(PAGE_BYTES))
            return
        with outage_if_full(), path.open("r+b") as file:
            file.write(data.ljust(PAGE_BYTES))
        asyncio.get_running_loop().run_in_executor(None, flush, path)

    async def read(self, name: str) -> bytes | None:
        path = self.folder / name
        try:
            return await asyncio.to_thread(path.read_bytes) if path.exists() else None  # asked before each model call
        except FileNotFoundError:
            return None


class BlobLost(RebutError):
    def __init__(self, blob: Blob) -> None:
        super().__init__(f"Blob {blob.sha256[:12]} has expired or is damaged.")
        self.blob = blob

    def as_outcome(self) -> Failed:
        next_step = "Check the disk that holds the blobs."
        return Failed(cause=self.cause, next_step=next_step, missing=self.blob)


class Blobs:
    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket

    async def put(self, data: bytes) -> Blob:
        blob = Blob(sha256=hashlib.sha256(data).hexdigest(), size=len(data))
        await self.bucket.write(blob.sha256, data)
        return blob

    async def get(self, blob: Blob) -> bytes:
        """Every service may write to the bucket, so what comes back is checked against its hash."""
        data = await self.bucket.read(blob.sha256)
        if data is None or hashlib.sha256(data).hexdigest() != blob.sha256:
            raise BlobLost(blob)
        return data

    async def issue(self, title: str, text: str, url: str | None = None) -> Issue:
        """Stores an issue of any length, and returns the form that fits a message and a prompt."""
        title, text = mask(title), mask(text)
        whole = await self.put(text.encode()) if len(text) > ISSUE_CHARS else None
        return Issue(title=title[:200], text=text[:ISSUE_CHARS], whole=whole, url=url)
