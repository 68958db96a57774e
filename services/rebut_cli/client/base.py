"""What commands need of Rebut, whether it runs in this process or on a server."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from rebut_cli.hosting.run_locks import Flags
from rebut_cli.settings import CliSettings
from rebut_schemas.api import NewRun
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, ResumeRun
from rebut_schemas.events import CloudEvent
from rebut_schemas.prior import Prior
from rebut_schemas.queries import ForgetPriors, ListPriors, ListRuns, RunPage
from rebut_schemas.run import Run, RunSummary
from rebut_shared.errors import RebutError
from rebut_shared.telemetry import configure_logging

T = TypeVar("T")

Steering = AnswerRun | ApproveRun | ResumeRun | CancelRun


class Client(Protocol):
    async def get(self, name: str) -> Run:
        """Raises RebutError if there is no such run."""

    async def page(self, query: ListRuns) -> RunPage: ...

    async def events(self, name: str, after: int) -> list[CloudEvent]: ...

    async def diff(self, run: Run) -> bytes: ...

    async def priors(self, query: ListPriors | ForgetPriors) -> list[Prior]: ...

    async def start(self, new: NewRun) -> Run: ...

    async def steer(self, run: Run, command: Steering) -> None:
        """Returns once the run has taken the command. Raises RebutError if it does not fit."""

    async def is_driven(self, run: RunSummary) -> bool: ...

    async def drive(self, run: Run) -> None:
        """Sees to it that some process works on the run."""

    async def pause(self, run: Run) -> None:
        """Waits a moment for news. Raises RebutError if none can come."""


@dataclass(frozen=True)
class Target:
    """The Rebut that a command speaks to."""

    server: str | None = None
    flags: Flags = field(default_factory=dict)
    local: bool = False
    """Whether to stay on this machine even if the settings name a server."""

    def call(self, use: Callable[[Client], Awaitable[T]]) -> T:
        settings = CliSettings.load(server=self.server)
        return until_stopped(settings, lambda stack: use(self._client(settings, stack)))

    def _client(self, settings: CliSettings, stack: AsyncExitStack) -> Client:
        if self.local or not settings.server:
            from rebut_cli.client.local import LocalClient

            return LocalClient(settings.home, self.flags, stack)
        if self.flags:
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in self.flags)
            raise RebutError(f"The server's operator chooses its models and sandbox, so {flags} cannot apply.")
        from rebut_cli.client.remote import RemoteClient

        return RemoteClient(settings.server, settings.token, stack)


def until_stopped(settings: CliSettings, work: Callable[[AsyncExitStack], Awaitable[T]]) -> T:
    """Whatever the work starts has stopped by the time that this returns. SIGTERM counts as Ctrl-C."""
    configure_logging(level=settings.log_level)

    async def main() -> T:
        if task := asyncio.current_task():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with AsyncExitStack() as stack:
            return await work(stack)

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
