"""Removes what is expired from the home and the cache of local mode."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from rebut_cli.hosting.home import Home
from rebut_cli.hosting.retention import Retained, retained
from rebut_cli.settings import CliSettings
from rebut_repo.cache import clean_cache

EVERY = timedelta(days=1)
CHECK_SECONDS = 1


async def clean_when_due(home: Home) -> None:
    stamp = home.path / "cleaned"
    if stamp.exists() and time.time() - stamp.stat().st_mtime < EVERY.total_seconds():
        return
    for name in list(home.locks.held):
        if not (run := await home.log.get(name)) or (run.status == "running" and not run.base):
            return  # it may be about to share an old snapshot
    stamp.touch()
    settings = CliSettings.load()
    keep = timedelta(days=settings.keep_days)
    await clean_home(home, keep, records=True)
    await asyncio.to_thread(clean_cache, settings.cache, keep.total_seconds())


async def clean_home(home: Home, keep: timedelta, records: bool = False) -> int:
    """Removes the blobs and stored results of runs that ended longer ago, and old logs. Returns the bytes freed.

    With `records`, nothing goes that a person could want to read.
    """
    before, blobs, driven = datetime.now(UTC) - keep, home.bucket("blobs"), home.locks.driven()
    kept = await retained(home.store("runs"), blobs, before, driven, records)
    results = list(home.path.glob("results-*/*"))
    for result in results:
        if result.name in kept:  # its process may have died before the run heard of it
            await kept.add_references(result.read_text(errors="replace"), blobs)
    # Work in flight has stored blobs that nothing names yet.
    before = min([before, *(kept.runs[run].started for run in driven if run in kept.runs)])
    files = [*blobs.folder.iterdir(), *results, *([] if records else home.path.glob("evidence/logs/*"))]
    return await asyncio.to_thread(_remove, files, kept, before)


def _remove(files: list[Path], kept: Retained, before: datetime) -> int:
    freed = 0
    for file in files:
        with suppress(FileNotFoundError):
            if file.name not in kept and (about := file.stat()).st_mtime < before.timestamp():
                file.unlink()
                freed += about.st_size
    return freed
