"""Folders that untrusted commands write to, and that must go away whatever was left in them."""

import asyncio
import fcntl
import os
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

ABANDONED_SECONDS = 60
UNUSED_SECONDS = 7 * 24 * 3600


@asynccontextmanager
async def scratch_folder(parent: Path) -> AsyncIterator[Path]:
    """A new private folder. It is locked while in use, so that one whose process was killed can be told and swept."""
    parent.mkdir(parents=True, exist_ok=True)
    await asyncio.to_thread(prune, parent, ABANDONED_SECONDS)
    folder = Path(tempfile.mkdtemp(dir=parent)).resolve()
    try:
        with held(folder, fcntl.LOCK_EX):
            yield folder
    finally:
        await asyncio.to_thread(remove, folder)


@contextmanager
def held(folder: Path, how: int) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, how)
        yield
    finally:
        os.close(handle)


def prune(parent: Path, seconds: float = UNUSED_SECONDS) -> int:
    """Removes what nobody holds, and nobody has touched for so long. Returns the bytes freed."""
    freed = 0
    for path in list(parent.glob("*")):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > seconds:
                with held(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    # Renamed first, so that nobody finds half of it.
                    old = path.rename(path.with_name(f"{path.name}.old"))
                    freed += _own_bytes(old)
                    remove(old)
    return freed


def _own_bytes(path: Path) -> int:
    """Of the files that no other name keeps on the disk."""
    size = 0
    with suppress(OSError, RecursionError):
        for file in path.rglob("*") if path.is_dir() else [path]:
            size += about.st_size if stat.S_ISREG((about := file.lstat()).st_mode) and about.st_nlink == 1 else 0
    return size


def remove(path: Path) -> None:
    """Removes a file, a link or a folder, if it is there."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        # Go's module cache, for one, is read-only.
        subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True, check=False)
        subprocess.run(["rm", "-rf", path], capture_output=True, check=False)


def is_direct(path: Path) -> bool:
    """Whether no link leads there. One that a command left could point anywhere on this machine."""
    return os.path.realpath(path) == str(path)


def is_plain(path: Path) -> bool:
    return is_direct(path) and path.is_file()
