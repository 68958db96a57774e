"""A full disk is an outage: no new work starts, and what has been paid for is still stored."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from rebut_shared.errors import Outage

MIB = 2**20
FULL_BYTES = 4 * MIB
"""With less left, a disk counts as full."""
RESERVE_BYTES = 12 * MIB
LEAST_BYTES = FULL_BYTES + RESERVE_BYTES
"""What must be left for work to start."""
WATCH_SECONDS = 0.2
ERRORS = (errno.ENOSPC, errno.EDQUOT)
SYMPTOMS = tuple(map(os.strerror, ERRORS))


class DiskFull(Outage):
    def __init__(self, place: object = None, detail: str = "") -> None:
        cause = f"The disk that holds {place or 'the home or cache of Rebut'} is full. {detail}".strip()
        super().__init__(cause, "Make room: `rebut clean` removes what is expired.")


def no_space(place: object, detail: str = "") -> OSError:
    """Not yet a DiskFull, which code that blames a RebutError on the project would catch."""
    error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(place))
    error.add_note(detail)
    return error


def is_no_space(error: OSError) -> bool:
    """By its text, which is all that `shutil` keeps of the errors of a copy."""
    return error.errno in ERRORS if error.errno else any(symptom in str(error) for symptom in SYMPTOMS)


@contextmanager
def outage_if_full() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not is_no_space(error):
            raise
        raise DiskFull(error.filename, " ".join(getattr(error, "__notes__", []))) from error


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(_nearest(folder)).free


def require_room(*folders: Path) -> None:
    for folder in folders:
        if free_bytes(folder) < LEAST_BYTES:
            raise DiskFull(folder)


class Reserve:
    """Room that is set aside on each disk while work goes on, and given up as soon as that disk fills.

    Its files have no name, so they go with the process however it ends.
    """

    def __init__(self) -> None:
        self.folders: list[Path] = []
        self._files: dict[int, IO[bytes]] = {}

    def take(self) -> None:
        """Before work starts. Raises DiskFull."""
        self.give_up_if_needed()
        for folder in map(_nearest, self.folders):
            if (device := folder.stat().st_dev) not in self._files:
                require_room(folder)
                with suppress(OSError):  # work that must write there will say why it cannot
                    self._files[device] = _filled(folder)

    def give_up_if_needed(self) -> None:
        for device, file in list(self._files.items()):
            disk = os.fstatvfs(file.fileno())
            if disk.f_bavail * disk.f_frsize < FULL_BYTES:
                self._files.pop(device).close()

    async def watch(self) -> None:
        self.give_up_if_needed()

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()


def _filled(folder: Path) -> IO[bytes]:
    file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115 (it is held until the disk fills)
    if sys.platform == "linux":
        os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)
    else:
        file.write(bytes(RESERVE_BYTES))
    return file


def _nearest(folder: Path) -> Path:
    return next(each for each in (folder, *folder.parents) if each.exists())
