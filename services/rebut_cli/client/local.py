"""Rebut on this machine. Reading takes only the store; the services start when a run needs driving."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rebut_cli.client.base import Client, Steering
from rebut_cli.hosting.home import Home
from rebut_cli.hosting.run_locks import Driver
from rebut_cli.settings import Flags
from rebut_schemas.api import NewRun
from rebut_schemas.base import Blob
from rebut_schemas.commands import CancelRun, Command, FollowUp
from rebut_schemas.events import CloudEvent
from rebut_schemas.prior import Prior
from rebut_schemas.queries import ForgetPriors, ListPriors, ListRuns, RunPage
from rebut_schemas.run import Run, RunSummary
from rebut_shared.blobs import BlobLost
from rebut_shared.errors import Outage, RebutError
from rebut_shared.steering import refusal

if TYPE_CHECKING:
    from rebut_shared.bus import Bus

POLL_SECONDS = 0.05
RESEND_SECONDS = 2
PATIENCE_SECONDS = 30
"""For a command to be taken, and for a stopped run's errands."""


class LocalClient(Client):
    """Each run that it drives has a bus and services of its own, because each remembers its own flags."""

    def __init__(self, home: Home, flags: Flags, notifies: bool = True) -> None:
        self._home, self._log, self._locks, self._flags = home, home.log, home.locks, flags
        self._buses: dict[str, Bus] = {}
        self._may_drive: set[str] = set()
        self._notifies = notifies

    async def get(self, name: str) -> Run:
        if run := await self._log.get(name):
            return run
        raise RebutError(f"There is no run {name} in {self._home.path}.", "`rebut list` shows the runs.")

    async def page(self, query: ListRuns) -> RunPage:
        return await self._log.page(query)

    async def events(self, name: str, after: int) -> list[CloudEvent]:
        return (await self._log.events(name, after)).events

    async def diff(self, run: Run) -> bytes:
        try:
            return await self._home.blobs.get(run.diff) if run.diff else b""
        except BlobLost:
            next_step = f"The branch {run.branch} has the change." if run.branch else ""
            raise RebutError(f"The diff of run {run.run} has expired.", next_step) from None

    async def log(self, run: Run, blob: Blob) -> bytes:
        return await self._home.blobs.get(blob)

    async def priors(self, query: ListPriors | ForgetPriors) -> list[Prior]:
        from rebut_priors.memory import Memory

        memory = Memory(self._home.store("priors"))
        if isinstance(query, ForgetPriors):
            return await memory.forget(query.repo, query.id)
        return await memory.recall(query.repo)

    async def start(self, new: NewRun) -> Run:
        from rebut_cli.client.intake import start_command

        command = await start_command(new, self._home.blobs)
        await self.tell(command)
        return await self.get(command.run)

    async def steer(self, run: Run, command: Steering) -> None:
        await super().steer(run, command)
        if isinstance(command, FollowUp) and run.branch and not run.source.forge:
            from rebut_delivery.origin import Origin

            await Origin(Path(run.source.location)).tip_to_extend(run.branch)  # now, while the run stays delivered
        await self.tell(command)
        for refused in (await self.get(run.run)).refusals:
            if refused.command == command.id:  # another got there first
                raise RebutError(refused.reason)

    async def tell(self, command: Command) -> None:
        """Gives a command to the process that drives the run, which is this one if no other does."""
        self._may_drive.add(command.run)
        await self._send(command)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not await _within(RESEND_SECONDS, lambda: self._log.has_taken(command.run, command.id)):
            run = await self._log.get(command.run)
            reason = run and isinstance(command, FollowUp) and refusal(run, command)  # other refusals are stored
            if reason and not await self._log.has_taken(command.run, command.id):
                raise RebutError(reason)
            if time.monotonic() > deadline:
                next_step = f"See `rebut show {command.run}`, and try again."
                raise Outage(f"Run {command.run} did not take the command.", next_step)
            await self._send(command)

    async def is_driven(self, run: RunSummary) -> bool:
        return run.run in self._buses or self._locks.is_driven(run.run)

    async def drive(self, run: Run) -> None:
        self._may_drive.add(run.run)
        await self._take_over(run.run)

    async def pause(self, run: Run) -> None:
        async def needs_no_driver() -> bool:
            return await self.is_driven(run) or (await self.get(run.run)).status != "running"

        await asyncio.sleep(POLL_SECONDS)
        if await _within(1, needs_no_driver):  # `rebut up` claims a run just after its first step
            return
        if run.run not in self._may_drive:
            raise RebutError(f"No process is working on run {run.run}.", f"`rebut resume {run.run}` goes on with it.")
        await self.drive(run)

    async def _send(self, command: Command) -> None:
        from rebut_shared.bus import Bus

        await self._take_over(command.run, ending=isinstance(command, CancelRun))
        if bus := self._buses.get(command.run):
            await bus.tell("gateway", command)
        elif driver := self._locks.last_driver(command.run):
            with suppress(OSError, Outage):  # it has just gone, and the next try takes over
                async with asyncio.timeout(5), Bus(driver.url, self._home.bucket) as bus:
                    await bus.tell("gateway", command)

    async def _take_over(self, name: str, ending: bool = False) -> None:
        """Starts the run's bus and services, unless this process or another already drives it."""
        if name in self._buses:
            return
        if self._locks.is_driven(name):
            if self._flags:
                raise RebutError(f"Another process drives run {name}, with its models.", "Stop it, or give no flags.")
            return
        from rebut_cli.hosting.notifying import notifying
        from rebut_cli.hosting.single_process import ALL, BOOKKEEPING, host

        flags = self._locks.flags(name) | self._flags
        # A run that is to be cancelled is not swept, or its work would start again first.
        bus, url = await host(self._home, flags, lambda run: run == name and not ending, BOOKKEEPING if ending else ALL)
        if self._locks.claim(name, Driver(url=url), flags):
            await self._home.refile(name)
            self._home.push_async_callback(self._home.refile, name)
            await self._home.enter_async_context(notifying(bus, url) if self._notifies and not ending else bus)
            self._buses[name] = bus
            self._home.push_async_exit(lambda failure, *_: self._finish_errands(name, failure))

    async def _finish_errands(self, name: str, failure: object) -> None:
        async def are_done() -> bool:
            return not any(work.errand for work in (await self.get(name)).pending)

        if not failure:
            await _within(PATIENCE_SECONDS, are_done)


async def _within(seconds: float, probe: Callable[[], Awaitable[bool]]) -> bool:
    """Whether the probe comes true in time."""
    deadline = time.monotonic() + seconds
    while not (is_true := await probe()) and time.monotonic() < deadline:  # noqa: ASYNC110 (another process may write)
        await asyncio.sleep(0.01)
    return is_true
