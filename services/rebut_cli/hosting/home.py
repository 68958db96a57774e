"""REBUT_HOME: the stores, buckets and locks of local mode, all closed to other users."""

from contextlib import AsyncExitStack
from pathlib import Path

from rebut_cli.hosting.run_locks import RunLocks
from rebut_cli.settings import CliSettings
from rebut_orchestrator.log import RunLog
from rebut_shared.blobs import Blobs, FolderBucket
from rebut_shared.errors import RebutError
from rebut_shared.store import Store
from rebut_shared.store.sqlite import SqliteStore


class Home(AsyncExitStack):
    """A context that, as it ends, closes its stores, frees its locks and stops whatever was entered into it."""

    def __init__(self, path: Path | None = None) -> None:
        super().__init__()
        self.path = (path or CliSettings.load().home).expanduser().absolute()
        self._stores: dict[str, Store] = {}
        self.locks = RunLocks(self.folder("runs"))
        self.callback(lambda: self.locks.release(*self.locks.held))
        self.log, self.blobs = RunLog(self.store("runs")), Blobs(self.bucket("blobs"))

    def folder(self, name: str) -> Path:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path / name).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise RebutError(
                f"Cannot keep runs in {self.path}: {error.strerror}.", "Set REBUT_HOME to a folder that you can write."
            ) from error
        return self.path / name

    def bucket(self, name: str) -> FolderBucket:
        return FolderBucket(self.folder(name))

    def store(self, name: str) -> Store:
        if name not in self._stores:
            path = self.path / f"{name}.db"
            if not path.exists():  # opening it again would drop the locks that SQLite holds for this process
                path.touch(mode=0o600)
            self._stores[name] = SqliteStore(path)
            self.push_async_callback(self._stores[name].close)
        return self._stores[name]

    async def refile(self, run: str) -> None:
        """Mends a card that its process did not live to file. A disposable bus cannot bring that input back."""
        if state := (await self.log.load(run)).state:
            await self.log.file(state)
