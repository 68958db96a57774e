"""Folders that untrusted commands write to, and that must go away whatever was left in them."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

ABANDONED_SECONDS = 60
UNUSED_SECONDS = 7 * 24 * 3600


@asynccontextmanager
async def scratch_folder(parent: Path) -> AsyncIterator[Path]:
    """A new private folder. It is locked while in use, so that one whose process was killed can be told and swept."""
    parent.mkdir(parents=True, exist_ok=True)
    await asyncio.to_thread(sweep, parent)
    folder = Path(tempfile.mkdtemp(dir=parent)).resolve()
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield folder
    finally:
        os.close(handle)
        await remove(folder)


def sweep(parent: Path) -> None:
    for folder in parent.iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > ABANDONED_SECONDS:
                handle = os.open(folder, os.O_RDONLY)
                try:
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove_now(folder)
                finally:
                    os.close(handle)


async def prune(parent: Path) -> None:
    """Removes the folders of a cache that nobody has touched for a week."""
    for folder in list(parent.iterdir()):
        with suppress(OSError):
            if folder.is_dir() and time.time() - folder.stat().st_mtime > UNUSED_SECONDS:
                # Renamed first, so that nobody finds half of it.
                await remove(folder.rename(folder.with_name(f"{folder.name}.old")))


async def remove(folder: Path) -> None:
    await asyncio.to_thread(remove_now, folder)


def remove_now(folder: Path) -> None:
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        # Go's module cache, for one, is read-only.
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True, check=False)
        subprocess.run(["rm", "-rf", folder], capture_output=True, check=False)


def is_direct(path: Path) -> bool:
    """Whether no link leads there. One that a command left could point anywhere on this machine."""
    return os.path.realpath(path) == str(path)


def is_plain(path: Path) -> bool:
    return is_direct(path) and path.is_file()
