"""Tells a person who is waiting how long work goes. Unless a command listens, nothing is told."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar

from rebut_shared.masking import mask

LISTENER = ContextVar[Callable[[str], None]]("listener", default=lambda _: None)
REMINDER_SECONDS = 20


@asynccontextmanager
async def progress(what: str, detail: str) -> AsyncIterator[None]:
    """Tells when the work starts, now and then that it goes on, and how it ended."""
    tell, start = LISTENER.get(), time.monotonic()

    async def remind() -> None:
        while True:
            await asyncio.sleep(REMINDER_SECONDS)
            tell(f"{what}: still at work after {time.monotonic() - start:.0f} s")

    tell(f"{what}: {mask(detail)}")
    reminders, ending = asyncio.create_task(remind()), "failed after"
    try:
        yield
        ending = "done in"
    finally:
        reminders.cancel()
        tell(f"{what}: {ending} {time.monotonic() - start:.1f} s")
