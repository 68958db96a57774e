"""The store in one SQLite file, for local mode. Several processes may share it."""

import asyncio
import json
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from rebut_shared.disk import DiskFull, require_room
from rebut_shared.store.base import Card

TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
CREATE TABLE IF NOT EXISTS entries (log TEXT, sequence INTEGER, entry TEXT, PRIMARY KEY (log, sequence));
CREATE TABLE IF NOT EXISTS cards (log TEXT PRIMARY KEY, sequence INTEGER, created REAL, tags TEXT, body TEXT);
"""


class SqliteStore:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._path = path
        # Switching to WAL does not wait for other processes by itself.
        with self._outage_if_full(), FileLock(path.with_suffix(".lock")):
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            self._db.executescript(TABLES)

    async def append(self, log: str, sequence: int, entry: str) -> bool:
        try:
            await self._execute("INSERT INTO entries VALUES (?, ?, ?)", log, sequence, entry)
        except sqlite3.IntegrityError:
            return False
        return True

    async def read(self, log: str, after: int = 0) -> list[str]:
        rows = await self._execute("SELECT entry FROM entries WHERE log=? AND sequence>? ORDER BY sequence", log, after)
        return [entry for (entry,) in rows]

    async def file(self, card: Card) -> None:
        await self._execute(
            """INSERT INTO cards VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (log) DO UPDATE SET sequence = ?2, tags = ?4, body = ?5 WHERE sequence <= ?2""",
            *(card.log, card.sequence, card.created.timestamp(), json.dumps(card.tags), card.body),
        )

    async def cards(self, tag: str | None = None, offset: int = 0, limit: int | None = None) -> list[Card]:
        rows = await self._execute(
            """SELECT * FROM cards WHERE ?1 IS NULL OR ?1 IN (SELECT value FROM json_each(tags))
            ORDER BY created DESC, log LIMIT ?2 OFFSET ?3""",
            *(tag, -1 if limit is None else limit, offset),
        )
        return [
            Card(log, sequence, datetime.fromtimestamp(created, UTC), json.loads(tags), body)
            for log, sequence, created, tags, body in rows
        ]

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._db.close))
        self._thread.shutdown()

    async def _execute(self, statement: str, *values: object) -> list[Any]:
        with self._outage_if_full():
            return await asyncio.wrap_future(
                self._thread.submit(lambda: self._db.execute(statement, values).fetchall())
            )

    @contextmanager
    def _outage_if_full(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise DiskFull(self._path) from error
            require_room(self._path)  # where it cannot grow its index, SQLite reports only an I/O error
            raise
