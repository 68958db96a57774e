"""Files that several tasks and processes share."""

import os
import stat
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any
from uuid import uuid4


def locked(path: Path) -> AbstractAsyncContextManager[Any]:
    """A lock on `path`, held as `path`.lock. The system frees it if its holder dies."""
    from filelock import AsyncFileLock  # slow to import, and a verification with warm caches takes no lock

    return AsyncFileLock(f"{path}.lock", poll_interval=0.02, run_in_executor=False)


def make_private(folder: Path) -> bool:
    """Makes a folder, or closes the one that is there to other users. False if it is not ours alone to close."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = folder.stat()
        if found.st_uid != os.getuid() or found.st_mode & stat.S_ISVTX:  # as /tmp has
            return False
        if found.st_mode & 0o077:
            folder.chmod(0o700)
    except OSError:
        return False
    return True


def write_atomically(path: Path, data: bytes, mode: int = 0o666, *, sync: bool = False) -> None:
    """Replaces the file in one step, so that nobody reads half of it. Makes its folder if need be.

    With `sync`, it outlasts a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}")
    try:
        draft.touch(mode)
        draft.write_bytes(data)
        if sync:
            flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if sync:
        flush(path.parent)


def flush(path: Path) -> None:
    """Returns once the file, or the folder's list of names, is on the disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
