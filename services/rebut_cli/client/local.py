"""Rebut on this machine. Reading takes only the store; the services start when a run needs driving."""

import asyncio
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rebut_cli.client.base import Steering
from rebut_cli.hosting.home import Home
from rebut_cli.hosting.run_locks import Driver, Flags
from rebut_schemas.api import NewRun
from rebut_schemas.commands import CancelRun, Command
from rebut_schemas.events import CloudEvent
from rebut_schemas.prior import Prior
from rebut_schemas.queries import ForgetPriors, ListPriors, ListRuns, RunPage
from rebut_schemas.run import Run, RunSummary
from rebut_shared.blobs import Blobs
from rebut_shared.errors import Outage, RebutError
from rebut_shared.steering import refusal

if TYPE_CHECKING:
    from rebut_shared.bus import Bus

POLL_SECONDS = 0.05
PATIENCE_SECONDS = 30
"""For a command to be taken, and for a stopped run's errands."""


class LocalClient:
    def __init__(self, home: Path, flags: Flags, stack: AsyncExitStack) -> None:
        self._home, self._flags, self._stack = Home(home, stack), flags, stack
        self._log, self._claims = self._home.log, self._home.claims
        self._blobs = Blobs(self._home.bucket("blobs"))
        self._bus: Bus | None = None
        self._may_drive = False

    async def get(self, name: str) -> Run:
        if run := await self._log.get(name):
            return run
        raise RebutError(f"There is no run {name} in {self._home.path}.", "`rebut list` shows the runs.")

    async def page(self, query: ListRuns) -> RunPage:
        return await self._log.page(query)

    async def events(self, name: str, after: int) -> list[CloudEvent]:
        return (await self._log.events(name, after)).events

    async def diff(self, run: Run) -> bytes:
        return await self._blobs.get(run.diff) if run.diff else b""

    async def priors(self, query: ListPriors | ForgetPriors) -> list[Prior]:
        from rebut_priors.memory import Memory

        memory = Memory(self._home.store("priors"))
        return await (
            memory.forget(query.repo, query.id) if isinstance(query, ForgetPriors) else memory.recall(query.repo)
        )

    async def start(self, new: NewRun) -> Run:
        from rebut_cli.client.intake import start_command

        command = await start_command(new, self._blobs)
        await self.tell(command)
        return await self.get(command.run)

    async def steer(self, run: Run, command: Steering) -> None:
        if reason := refusal(run, command):
            raise RebutError(reason)
        await self.tell(command)

    async def tell(self, command: Command) -> None:
        """Gives a command to the process that drives the run, which is this one if no other does."""
        self._may_drive = True
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as patience:
                while not await self._has_taken(command):
                    await self._send(command)
                    patience.reschedule(patience.when() or asyncio.get_running_loop().time() + PATIENCE_SECONDS)
                    await self._await_step(command)
                return
        raise Outage(f"Run {command.run} did not take the command.", f"See `rebut show {command.run}`, and try again.")

    async def is_driven(self, run: RunSummary) -> bool:
        return self._claims.is_driven(run.run)

    async def drive(self, run: Run) -> None:
        self._may_drive = True
        await self._take_over(run.run)

    async def pause(self, run: Run) -> None:
        await asyncio.sleep(POLL_SECONDS)
        if self._bus or self._claims.is_driven(run.run) or (await self.get(run.run)).status != "running":
            return
        if self._may_drive:
            await self._take_over(run.run)
        elif await self._is_abandoned(run):
            raise RebutError(f"No process is working on run {run.run}.", f"`rebut resume {run.run}` goes on with it.")

    async def _has_taken(self, command: Command) -> bool:
        return command.id in (await self._log.load(command.run)).inputs

    async def _is_abandoned(self, run: Run) -> bool:
        await asyncio.sleep(1)  # `rebut up` claims a run just after its first step
        return not self._claims.is_driven(run.run) and (await self.get(run.run)).status == "running"

    async def _send(self, command: Command) -> None:
        if bus := await self._take_over(command.run, ending=isinstance(command, CancelRun)):
            return await bus.tell("gateway", command)
        from rebut_shared.bus import Bus

        if driver := self._claims.last_driver(command.run):
            with suppress(OSError, Outage):  # it has just gone, and the next try takes over
                async with asyncio.timeout(5), Bus(driver.url, self._home.bucket) as bus:
                    await bus.tell("gateway", command)
        return None

    async def _await_step(self, command: Command) -> None:
        for _ in range(200):
            if await self._has_taken(command):
                return
            await asyncio.sleep(0.01)
        run = await self._log.get(command.run)
        if (reason := run and refusal(run, command)) and not await self._has_taken(command):
            raise RebutError(reason)

    async def _take_over(self, name: str, ending: bool = False) -> "Bus | None":
        """This process's bus, with the services on it. None if another process drives the run."""
        if self._bus or self._claims.is_driven(name):
            if self._flags and not self._bus:
                raise RebutError(
                    f"Another process drives run {name}, with its own models.", "Stop it, or give no flags."
                )
            return self._bus
        from rebut_cli.hosting.single_process import ALL, BOOKKEEPING, host

        flags = self._claims.flags(name) | self._flags
        # A run that is to be cancelled is not swept, or its work would start again first.
        bus, url = await host(
            self._stack, self._home, flags, lambda run: run == name and not ending, BOOKKEEPING if ending else ALL
        )
        if not self._claims.claim(name, Driver(url=url)):
            return None
        self._claims.remember(name, flags)
        await self._home.refile(name)
        self._stack.push_async_callback(self._home.refile, name)
        self._bus = await self._stack.enter_async_context(bus)
        self._stack.push_async_exit(lambda failure, *_: self._finish_errands(None if failure else name))
        return self._bus

    async def _finish_errands(self, name: str | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                while name and any(work.errand for work in (await self.get(name)).pending):  # noqa: ASYNC110
                    await asyncio.sleep(0.01)
