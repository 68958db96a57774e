"""The ways of working that are compared, and one attempt at a task under each."""

import dataclasses
import time
from pathlib import Path
from typing import NamedTuple

from rebut_cli.client.local import LocalClient
from rebut_cli.evaluation.scores import Configuration, Score
from rebut_cli.evaluation.tasks import Task
from rebut_cli.hosting.home import Home
from rebut_cli.hosting.single_process import specialist_settings
from rebut_cli.settings import Flags
from rebut_cli.terminal.inputs import title_of
from rebut_orchestrator.settings import OrchestratorSettings
from rebut_repo.workspaces import Workspaces
from rebut_schemas.api import NewRun
from rebut_schemas.budget import Allowance, Budget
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

SOLOIST = Role(
    name="soloist",
    side="proposer",
    phase="build",
    writes="anything",
    body="You resolve the issue by yourself: understand it, make the change, add tests, and check your work. "
    "No other role and no verifier comes after you, so whatever you leave in the checkout is delivered.",
)
UNJUDGED = ("outage", "could-not-start")
"""Stops that are no fault of the attempt."""
SOLO_STEPS = 100
"""One agent does the work of all the Proposers, so it gets more steps than any of them."""


class Ending(NamedTuple):
    """An attempt before the hidden tests have their say: whatever it delivered counts as solved."""

    score: Score
    workspace: Workspace | None
    declarations: Declarations


async def attempt(
    task: Task, configuration: Configuration, repo: Path, folder: Path, flags: Flags, budget: Budget
) -> Ending:
    """Each has a home of its own, so that none learns from another. Raises RebutError if it could not be judged."""
    flags = flags | {"home": str(folder)}
    if configuration != "mixed":
        flags["challenger_model"] = flags["model"]
    async with Home(folder) as home:
        if configuration == "alone":
            return await _alone(task, repo, home.blobs, flags, budget)
        overrides = Overrides(debate=configuration != "verifier", approve_spec=False, budget=budget)
        new = NewRun(repo=str(repo), title=title_of(task.issue), text=task.issue, overrides=overrides)
        return _concluded(task, configuration, await _see_through(LocalClient(home, flags, notifies=False), new))


async def _see_through(client: LocalClient, new: NewRun) -> Run:
    if earlier := (await client.page(ListRuns())).runs:
        run = await client.get(earlier[0].run)
        if run.status == "running" or (run.stop and run.stop.kind in UNJUDGED):
            await client.resume(run, ResumeRun(run=run.run))
    else:
        run = await client.start(new)
    async for latest, _ in client.follow(run.run, run.sequence):
        run = latest
    return run


def _concluded(task: Task, configuration: Configuration, run: Run) -> Ending:
    stop = run.stop
    if stop and stop.kind in UNJUDGED:
        raise RebutError(stop.reason)
    asks = stop and stop.kind in ("question", "change-approval", "explored")
    score = Score(
        task=task.id,
        configuration=configuration,
        grade="solved" if run.status == "delivered" else "escalated" if asks else "failed",
        detail=stop.reason if stop else "",
        models=sorted({charge.model for charge in run.charges if charge.model}),
        usage=run.usage,
        seconds=round(sum(run.seconds.values()), 1),
    )
    return Ending(score, run.workspace, run.evidence.declarations if run.evidence else Declarations())


async def _alone(task: Task, repo: Path, blobs: Blobs, flags: Flags, budget: Budget) -> Ending:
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
        brief=Brief(phase="build", round=0, issue=issue, test_command=guide.project.test_command),
        allowance=Allowance(steps=SOLO_STEPS, **limits),
    )
    guide = dataclasses.replace(guide, team_roles={SOLOIST.name: SOLOIST})
    outcome = await take_turn(request, guide, workspaces, Engines(settings))
    if isinstance(outcome, Failed) and outcome.kind == "outage":
        raise Outage(outcome.cause, outcome.next_step)
    change, detail = (None, outcome.cause) if isinstance(outcome, Failed) else (outcome.workspace, "")
    spent = {"models": [outcome.model], "usage": outcome.usage, "seconds": round(time.monotonic() - start, 1)}
    score = Score(task=task.id, configuration="alone", grade="solved" if change else "failed", detail=detail, **spent)
    return Ending(score, change, Declarations())
