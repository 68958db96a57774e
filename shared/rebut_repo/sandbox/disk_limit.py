"""Holds a command to its share of the disk. A quota would take privileges, so the disk is watched."""

import asyncio
import shutil
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rebut_shared.disk import FULL_BYTES, MIB, SYMPTOMS, no_space

RECOUNT_SECONDS = 30
"""What others delete can hide what a command writes."""
TIGHT_BYTES = 1024 * MIB
"""With less left, a command that says that the disk is full is believed."""


class DiskLimit:
    """Counting a folder is slow, so that waits until the disk has lost as much room as the command has left."""

    def __init__(self, folder: Path, megabytes: int) -> None:
        total, _, free = shutil.disk_usage(folder)
        self._folder, self._limit = folder, min(megabytes * MIB, total // 2)
        self._reason = "sandbox_disk_mb" if self._limit == megabytes * MIB else "half of the disk"
        self._used, self._free_then, self._counted, self._lowest = 0, free, time.monotonic(), free
        self.overflow = ""

    async def excess(self, pids: Iterable[str] = ()) -> str:
        """Why the command must stop, if it must. Raises OSError if the disk fills while it is within its limit."""
        free = shutil.disk_usage(self._folder).free
        self._lowest = min(self._lowest, free)
        may_exceed = self._used + self._free_then - free > self._limit
        if may_exceed or free < FULL_BYTES or time.monotonic() - self._counted > RECOUNT_SECONDS:
            self._used = _unnamed_bytes(pids) + await _folder_bytes(self._folder)
            self._free_then, self._counted = free, time.monotonic()
            if self._used > self._limit:
                self.overflow = f"more than {self._limit // MIB} MB on disk ({self._reason})"
            elif free < FULL_BYTES:
                raise self._full()
        return self.overflow

    def excuse(self, output: bytes) -> None:
        """Raises OSError for a command that failed on a full disk, and tidied up before that was seen."""
        if self._lowest < TIGHT_BYTES and any(symptom.encode() in output for symptom in SYMPTOMS):
            raise self._full()

    def _full(self) -> OSError:
        share = f"A command held {self._used // MIB} MB of it, and may hold {self._limit // MIB} ({self._reason})."
        return no_space(self._folder.parent, share if self._used else "")


async def _folder_bytes(folder: Path) -> int:
    pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec("du", "-sk", folder, stdout=pipe, stderr=nowhere)
    output, _ = await process.communicate()
    return int(output.partition(b"\t")[0] or 0) * 1024


def _unnamed_bytes(pids: Iterable[str]) -> int:
    """What the processes hold in files that are open and deleted, as temporary ones are."""
    sizes = {}
    for pid in pids:
        with suppress(OSError):
            for handle in Path("/proc", pid, "fd").iterdir():
                if stat.S_ISREG((file := handle.stat()).st_mode) and not file.st_nlink:
                    sizes[file.st_dev, file.st_ino] = file.st_blocks * 512
    return sum(sizes.values())
