"""Work that will be needed later, such as a slow import, is done while the process only waits."""

import asyncio
import time
from collections.abc import Callable, Iterable

GLANCE_SECONDS = 0.01
BUSY_SHARE = 0.2

Step = Callable[[], object]


async def work_ahead(steps: Iterable[Step]) -> None:
    """Takes each step after a moment in which this process did next to nothing."""
    for step in steps:
        while await _is_busy():
            pass
        step()


async def _is_busy() -> bool:
    used = time.process_time()
    await asyncio.sleep(GLANCE_SECONDS)
    return time.process_time() - used > BUSY_SHARE * GLANCE_SECONDS
