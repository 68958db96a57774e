"""A time limit that may become known only while the job is running."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


class TimeLimit:
    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds
        self.running: set[asyncio.Timeout] = set()

    def set(self, seconds: float) -> None:
        """Jobs that are under way get that long from now."""
        self.seconds = seconds
        for timeout in self.running:
            timeout.reschedule(asyncio.get_running_loop().time() + seconds)
        self.running.clear()

    async def keep(self, job: Awaitable[T]) -> T:
        """Raises TimeoutError if the limit is set while the job runs, and is then passed."""
        async with asyncio.timeout(None) as timeout:
            self.running.add(timeout)
            try:
                return await job
            finally:
                self.running.discard(timeout)
