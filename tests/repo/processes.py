"""Watches this machine's processes."""

import asyncio
from pathlib import Path


def is_running(marker):
    def holds(file):
        try:
            return marker.encode() in file.read_bytes()
        except OSError:
            return False

    return any(map(holds, Path("/proc").glob("[0-9]*/cmdline")))


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
