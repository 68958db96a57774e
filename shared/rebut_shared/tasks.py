"""Runs jobs at once, and leaves none behind. One that is starting a process as its loop closes would hang Python."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


async def side_by_side(*jobs: Awaitable[T]) -> list[T]:
    """Like `gather`, but when one job fails the others are stopped, and their sandboxes with them."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def both(one: Awaitable[T], other: Awaitable[U]) -> tuple[T, U]:
    """`side_by_side` for two results of different types."""
    first, second = asyncio.ensure_future(one), asyncio.ensure_future(other)
    await side_by_side(first, second)
    return first.result(), second.result()
