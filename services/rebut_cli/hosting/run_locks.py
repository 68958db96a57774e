"""Which process drives a local run. It holds the run's lock, and which the system frees if it dies."""

import json
from pathlib import Path

from filelock import FileLock, Timeout

from rebut_cli.settings import Flags
from rebut_schemas.base import Document
from rebut_shared.files import write_atomically


class Driver(Document):
    url: str
    """Its bus, token included. It means nothing once the lock is free."""
    up: bool = False
    """Whether it is `rebut up`, which comes back to its runs after a restart."""


class RunLocks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.held: dict[str, FileLock] = {}

    def claim(self, run: str, driver: Driver, flags: Flags) -> bool:
        """Takes the run's lock, and notes the flags for whoever drives it next. False if another process has it."""
        if run not in self.held:
            lock = self._lock(run)
            try:
                lock.acquire(timeout=0.1)  # long enough to outlast another's `is_driven`
            except Timeout:
                return False
            self.held[run] = lock
            write_atomically(self._folder / run / "address.json", driver.model_dump_json().encode(), 0o600)
            write_atomically(self._folder / run / "flags.json", json.dumps(flags).encode(), 0o600)
        return True

    def release(self, *runs: str) -> None:
        for run in runs:
            self.held.pop(run).release()

    def is_driven(self, run: str) -> bool:
        if not (self._folder / run).exists():
            return False
        try:
            with self._lock(run).acquire(timeout=0):
                return False
        except Timeout:
            return True

    def driven(self) -> list[str]:
        return [lock.parent.name for lock in self._folder.glob("*/lock") if self.is_driven(lock.parent.name)]

    def last_driver(self, run: str) -> Driver | None:
        path = self._folder / run / "address.json"
        return Driver.model_validate_json(path.read_bytes()) if path.exists() else None

    def flags(self, run: str) -> Flags:
        path = self._folder / run / "flags.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    def _lock(self, run: str) -> FileLock:
        (self._folder / run).mkdir(mode=0o700, exist_ok=True)
        return FileLock(self._folder / run / "lock", mode=0o600)
