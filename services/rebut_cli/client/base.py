"""What a program can ask of Rebut, whether it runs in this process or on a server."""

import asyncio
from collections.abc import AsyncIterator
from typing import Protocol

from rebut_schemas.api import NewRun
from rebut_schemas.base import Blob
from rebut_schemas.budget import Budget
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, FollowUp, ResumeRun
from rebut_schemas.events import CloudEvent
from rebut_schemas.prior import Prior
from rebut_schemas.queries import ForgetPriors, ListPriors, ListRuns, RunPage
from rebut_schemas.run import Run, RunSummary
from rebut_shared.errors import RebutError
from rebut_shared.steering import refusal

Steering = AnswerRun | ApproveRun | ResumeRun | FollowUp | CancelRun


class Client(Protocol):
    """Every refusal, such as of an unknown run or a command that does not fit, is a RebutError."""

    async def get(self, name: str) -> Run: ...

    async def page(self, query: ListRuns) -> RunPage: ...

    async def events(self, name: str, after: int) -> list[CloudEvent]: ...

    async def diff(self, run: Run) -> bytes: ...

    async def log(self, run: Run, blob: Blob) -> bytes: ...

    async def priors(self, query: ListPriors | ForgetPriors) -> list[Prior]: ...

    async def start(self, new: NewRun) -> Run: ...

    async def steer(self, run: Run, command: Steering) -> None:
        """Gives the run a command, and returns once the run has taken it. Each client extends this check."""
        if reason := refusal(run, command):
            raise RebutError(reason)

    async def is_driven(self, run: RunSummary) -> bool:
        """Whether some process works on the run. On a server, one always does."""
        return True

    async def drive(self, run: Run) -> None:
        """Makes sure that some process works on the run."""
        return

    async def pause(self, run: Run) -> None:
        """Waits a moment for news. Raises RebutError if none can come."""
        await asyncio.sleep(0.5)

    async def resume(self, run: Run, command: ResumeRun) -> None:
        """Goes on with a run that was interrupted or has stopped. With no more budget, any other is left as it is."""
        if not refusal(run, command) or command.more != Budget() or run.status == "cancelled":
            await self.steer(run, command)
        elif run.status == "running":
            await self.drive(run)

    async def follow(self, name: str, after: int = 0) -> AsyncIterator[tuple[Run, list[CloudEvent]]]:
        """Yields the run as it stands, and again with each batch of its later events, until it stops."""
        run = await self.get(name)
        yield run, []
        while run.status == "running" or after < run.sequence:
            if news := await self.events(name, after):
                after, run = news[-1].sequence, await self.get(name)
                yield run, news
            if run.status == "running" and after >= run.sequence:
                await self.pause(run)
