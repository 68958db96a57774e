"""Riding out a restart of NATS, an election among its servers, or an outage of something else."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from nats.errors import ConnectionClosedError
from nats.errors import Error as NatsError
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_before_delay, wait_exponential

from rebut_shared.errors import Outage

T = TypeVar("T")


async def retry_outages(attempt: Callable[[], Awaitable[T]], seconds: float, longest_pause: float = 2) -> T:
    """Repeats `attempt` while an outage stops it. One that timed out may have worked, so it must be safe to repeat."""
    retrying = AsyncRetrying(
        retry=retry_if_exception(_may_pass),
        wait=wait_exponential(0.1, longest_pause),
        stop=stop_before_delay(seconds),
        before_sleep=_log,
        reraise=True,
    )

    try:
        return await retrying(cancellable, attempt)
    except NatsError as error:
        raise Outage(f"NATS is not available ({error}).", "Check that it is up.") from error


async def cancellable(request: Callable[[], Awaitable[T]]) -> T:
    """Raises a cancellation that nats-py lost, as it does when the reply comes in the same instant."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        reply = await request()
    except Exception:
        if task.cancelling() <= before:
            raise
    if task.cancelling() > before:
        raise asyncio.CancelledError
    return reply


async def log_trouble(error: Exception) -> None:
    structlog.get_logger().warning("trouble with NATS", error=str(error) or repr(error))


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, NatsError | Outage) and not isinstance(error, ConnectionClosedError)


def _log(state: RetryCallState) -> None:
    level = logging.WARNING if state.upcoming_sleep > 1 else logging.DEBUG
    error = state.outcome and state.outcome.exception()
    structlog.get_logger().log(level, "waiting for an outage to pass", error=str(error) or repr(error))
