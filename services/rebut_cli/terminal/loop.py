"""The event loop of a command, with its logs and signals."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import TypeVar

from rebut_cli.settings import CliSettings
from rebut_shared.telemetry.logs import configure_logging

T = TypeVar("T")
Resource = TypeVar("Resource")


def run_with(context: AbstractAsyncContextManager[Resource], use: Callable[[Resource], Awaitable[T]]) -> T:
    """Uses what the context opens, such as `connect()`, and closes it. SIGTERM counts as Ctrl-C."""

    async def main() -> T:
        if task := asyncio.current_task():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with context as resource:
            return await use(resource)

    configure_logging(level=CliSettings.load().log_level)
    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
