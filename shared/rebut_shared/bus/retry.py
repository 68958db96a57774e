"""Riding out a restart of NATS, an election among its servers, or an outage of something else."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from nats.errors import ConnectionClosedError
from nats.errors import Error as NatsError

from rebut_shared.errors import Outage

log = structlog.get_logger()

T = TypeVar("T")


async def retry_outages(attempt: Callable[[], Awaitable[T]], seconds: float, longest_pause: float = 2) -> T:
    """Repeats `attempt` while an outage stops it. One that timed out may have worked, so it must be safe to repeat."""
    deadline, pause = time.monotonic() + seconds, 0.1
    while True:
        try:
            return await attempt()
        except (NatsError, Outage) as error:
            if isinstance(error, ConnectionClosedError) or time.monotonic() + pause > deadline:
                if isinstance(error, Outage):
                    raise
                raise Outage(f"NATS is not available ({error}).", "Check that it is up.") from error
            log.log(
                logging.WARNING if pause > 1 else logging.DEBUG,
                "waiting for an outage to pass",
                error=str(error) or repr(error),
            )
        await asyncio.sleep(pause)
        pause = min(2 * pause, longest_pause)
