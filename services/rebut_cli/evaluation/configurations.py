"""The ways of working that are compared, and one attempt at a task under each."""

import asyncio
import dataclasses
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rebut_cli.client.local import LocalClient
from rebut_cli.evaluation.tasks import Task
from rebut_cli.hosting.home import Home
from rebut_cli.hosting.run_locks import Flags
from rebut_cli.hosting.single_process import specialist_settings
from rebut_cli.terminal.inputs import title_of
from rebut_orchestrator.settings import OrchestratorSettings
from rebut_repo.workspaces import Workspaces
from rebut_schemas.api import NewRun
from rebut_schemas.budget import Allowance, Budget, Usage
from rebut_schemas.commands import Overrides, ResumeRun
from rebut_schemas.evidence import Declarations
from rebut_schemas.queries import ListRuns
from rebut_schemas.results import Failed
from rebut_schemas.run import Run
from rebut_schemas.work import Brief, TakeTurn
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs import Blobs
from rebut_shared.errors import Outage, RebutError
from rebut_specialist.engines.choice import Engines
from rebut_specialist.repo_guide import RepoGuide
from rebut_specialist.roles import Role
from rebut_specialist.turn.attempt import take_turn

Configuration = Literal["alone", "verifier", "debate", "mixed"]

SOLOIST = Role(
    name="soloist",
    side="proposer",
    phase="build",
    writes="anything",
    body="You resolve the issue by yourself: understand it, make the change, add tests, and check your work. "
    "No other role and no verifier comes after you, so whatever you leave in the checkout is delivered.",
)
SOLO_STEPS = 100
"""One agent does the work of all the Proposers, so it gets more steps than any of them."""


@dataclass(frozen=True)
class Attempt:
    """How an attempt ended, before the hidden tests have their say."""

    ending: Literal["delivered", "escalated", "failed"]
    workspace: Workspace | None
    usage: Usage
    seconds: float
    models: list[str]
    detail: str = ""
    declarations: Declarations = dataclasses.field(default_factory=Declarations)


async def attempt(
    task: Task, configuration: Configuration, repo: Path, home: Path, flags: Flags, budget: Budget
) -> Attempt:
    """Each has a home of its own, so that none learns from another. Raises RebutError if it could not be judged."""
    flags = flags | {"home": str(home)}
    if configuration != "mixed":
        flags["challenger_model"] = flags["model"]
    async with AsyncExitStack() as stack:
        if configuration == "alone":
            return await _alone(task, repo, Blobs(Home(home, stack).bucket("blobs")), flags, budget)
        overrides = Overrides(debate=configuration != "verifier", approve_spec=False, budget=budget)
        new = NewRun(repo=str(repo), title=title_of(task.issue), text=task.issue, overrides=overrides)
        return _concluded(await _see_through(LocalClient(home, flags, stack), new))


async def _see_through(client: LocalClient, new: NewRun) -> Run:
    if earlier := (await client.page(ListRuns())).runs:
        run = await client.get(earlier[0].run)
        if run.stop and run.stop.kind in ("outage", "could-not-start"):
            await client.steer(run, ResumeRun(run=run.run))
        elif run.status == "running":
            await client.drive(run)
    else:
        run = await client.start(new)
    while (run := await client.get(run.run)).status == "running":  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    return run


def _concluded(run: Run) -> Attempt:
    stop = run.stop
    if stop and stop.kind in ("outage", "could-not-start"):
        raise RebutError(stop.reason)
    asks = stop and stop.kind in ("question", "change-approval", "explored")
    return Attempt(
        ending="delivered" if run.status == "delivered" else "escalated" if asks else "failed",
        workspace=run.workspace,
        usage=run.usage,
        seconds=sum(run.seconds.values()),
        models=sorted({charge.model for charge in run.charges if charge.model}),
        detail=stop.reason if stop else "",
        declarations=run.evidence.declarations if run.evidence else Declarations(),
    )


async def _alone(task: Task, repo: Path, blobs: Blobs, flags: Flags, budget: Budget) -> Attempt:
    """The same tools, sandbox and budget as a run, with no spec, no Challenger and no verifier."""
    start, settings = time.monotonic(), specialist_settings(flags).only(flags["model"])
    workspaces = Workspaces(settings.cache, blobs)
    workspace = await workspaces.snapshot(repo, "HEAD")
    guide = await RepoGuide.read(workspaces, workspace, settings)
    guide.project.require_tests()
    budget = OrchestratorSettings.load().run.budget.model_copy(
        update=budget.model_dump(exclude_none=True, by_alias=False)
    )
    limits = dict(budget) | {"unpriced_tokens": budget.limit("unpriced_tokens")}
    issue = await blobs.issue(title_of(task.issue), task.issue)
    request = TakeTurn(
        id="alone-1",
        run="alone",
        role=SOLOIST.name,
        side="proposer",
        task="implement",
        number=1,
        workspace=workspace,
        brief=Brief(phase="build", round=0, issue=issue, test_command=guide.project.test),
        allowance=Allowance(steps=SOLO_STEPS, **limits),
    )
    guide = dataclasses.replace(guide, team_roles={SOLOIST.name: SOLOIST})
    outcome = await take_turn(request, guide, workspaces, Engines(settings))
    spent = outcome.usage, time.monotonic() - start, [outcome.model]
    if not isinstance(outcome, Failed):
        return Attempt("delivered" if outcome.workspace else "failed", outcome.workspace, *spent)
    if outcome.kind == "outage":
        raise Outage(outcome.cause, outcome.next_step)
    return Attempt("failed", None, *spent, detail=outcome.cause)
