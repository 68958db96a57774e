"""Tries a project's suites on HEAD, and has a model repair the recipe if that is wanted."""

import time
from contextlib import suppress

from pydantic import Field

from rebut_cli.onboarding.local_project import LocalProject
from rebut_repo.project import Project, Suite
from rebut_repo.project.readiness import toolchain_versions
from rebut_schemas.base import Model
from rebut_schemas.budget import Allowance, Usage
from rebut_schemas.replies import RecipeDraft
from rebut_schemas.results import Failed, RecipeFailed
from rebut_schemas.work import TakeTurn
from rebut_shared import repair
from rebut_shared.errors import RebutError
from rebut_shared.progress import progress
from rebut_specialist.engines.choice import Engines
from rebut_specialist.repo_guide import RepoGuide
from rebut_specialist.turn.attempt import take_turn
from rebut_verifier.execution.baseline import take_baseline
from rebut_verifier.execution.executor import Executor
from rebut_verifier.execution.suite_result import FAILING
from rebut_verifier.recipes import for_repair, require_real_tests

NO_TESTS = "Name the commands in rebut.toml (docs/projects.md), or let a model find them: `rebut init --model SPEC`."


class SuiteTrial(Model):
    name: str
    directory: str
    setup: str
    test: str
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    seconds: float = 0
    """For the tests, without their set-up."""
    problem: str = ""
    """Why it cannot judge a change."""


class ProjectTrial(Model):
    suites: list[SuiteTrial] = []
    checks: dict[str, str] = {}
    toolchains: list[str] = []
    services: list[str] = []
    recipe: str = ""
    """Model-written."""
    usage: Usage = Field(default_factory=Usage)
    seconds: float = 0


async def try_project(local: LocalProject, engines: Engines | None, allowance: Allowance) -> ProjectTrial:
    """The last trial. Raises if no suite was found, or the machine lacks what no recipe can mend."""
    start, failures, usage = time.monotonic(), list[RecipeFailed](), Usage()
    while True:
        trial, project, errors = await _try_suites(local)
        if not errors:
            break
        if not engines or local.config.names_commands or len(failures) == repair.TRIES:
            if not trial.suites:
                raise errors[0]
            break
        failures.append(await for_repair(errors[0], project, local.head))
        local.head.recipe, spent = await _repair(local, failures, engines, allowance)
        usage += spent
    return trial.model_copy(update={"usage": usage, "seconds": round(time.monotonic() - start, 1)})


async def _try_suites(local: LocalProject) -> tuple[ProjectTrial, Project | None, list[RebutError]]:
    trial, errors = ProjectTrial(recipe=local.head.recipe), []
    try:
        project = await local.load()
    except RebutError as error:
        return trial, None, [error]
    await project.sandbox.check()
    if not all(suite.test for suite in project.suites):
        return trial, project, [RebutError("Rebut found no tests that it knows how to run.", NO_TESTS)]
    trial.checks, trial.services = {name: command for name, (command, _) in project.checks.items()}, project.services
    for suite in project.suites:
        trial.suites.append(
            row := SuiteTrial(name=suite.name, directory=suite.directory, setup=suite.setup, test=suite.test)
        )
        try:
            await _try_suite(local, project, suite, row)
        except RebutError as error:
            row.problem = str(error)
            errors.append(error)
        with suppress(RebutError):  # the suite's own failure tells of it
            versions = await toolchain_versions(project.narrowed([suite]), local.head)
            trial.toolchains = list(dict.fromkeys(trial.toolchains + versions))
    return trial, project, errors


async def _try_suite(local: LocalProject, project: Project, suite: Suite, row: SuiteTrial) -> None:
    executor = Executor(project.narrowed([suite]), local.workspaces, local.workspaces.blobs)
    tree = await executor.base_tree(local.head)
    if project.sandbox.isolates:  # so that set-up, which is then kept, is told and timed apart
        async with executor.session(tree.workspace):
            pass
    async with progress(f"Suite {suite.name}", suite.test):
        ran = await take_baseline(executor, tree, fresh=True)
        if local.head.recipe:
            await require_real_tests(executor, tree)
    row.passed, row.failed, row.skipped = (len(ran.having(*each)) for each in (("passed",), FAILING, ("skipped",)))
    row.seconds = round(ran.seconds, 1)


async def _repair(
    local: LocalProject, failures: list[RecipeFailed], engines: Engines, allowance: Allowance
) -> tuple[str, Usage]:
    """A new recipe, and what it cost."""
    turn = {"role": repair.ROLE, "side": "proposer", "task": "repair-recipe", "number": len(failures)}
    ids = {"id": f"init-{len(failures)}", "run": "init", "allowance": allowance}
    request = TakeTurn.model_validate({**ids, **turn, **repair.assignment(local.head, failures)})
    guide = await RepoGuide.read(local.workspaces, request.workspace, engines.settings, local.config)
    async with progress(
        f"Repair {len(failures)} of at most {repair.TRIES}", "a model reads the CI files and the error"
    ):
        outcome = await take_turn(request, guide, local.workspaces, engines)
        if isinstance(outcome, Failed):
            raise RebutError(f"{failures[-1].cause}\nNo model repaired that: {outcome.cause}")
    assert isinstance(outcome.reply, RecipeDraft)
    if not outcome.reply.recipe.strip():
        raise RebutError(f"{failures[-1].cause}\nThe {repair.ROLE} found no recipe: {outcome.reply.summary}")
    return outcome.reply.recipe.strip(), outcome.usage
