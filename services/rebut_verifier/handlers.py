"""The verifier's answer to each request."""

from functools import lru_cache
from typing import Any

from rebut_repo.project import Project
from rebut_repo.workspaces import Workspaces
from rebut_schemas.results import BaselineRan, Outcome, RecipeFailed, Restored
from rebut_schemas.work import RestoreChange, RunBaseline, VerifierRequest
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError
from rebut_verifier.execution.baseline import BaseTestsFail, take_baseline
from rebut_verifier.execution.executor import Executor
from rebut_verifier.execution.suites import choose_suites
from rebut_verifier.recipes import for_repair, has_no_tests, require_real_tests
from rebut_verifier.settings import VerifierSettings

REMEMBERED_RUNS = 8


class Verifier:
    def __init__(self, settings: VerifierSettings, blobs: Blobs) -> None:
        self.settings = settings
        self.blobs = blobs
        self.workspaces = Workspaces(settings.cache, blobs)

        @lru_cache(REMEMBERED_RUNS)
        def memory(run: str) -> dict[object, Any]:
            return {}

        self.memory = memory

    async def executor(self, request: VerifierRequest) -> Executor:
        memory, key = self.memory(request.run), (request.workspace.base, request.workspace.recipe)
        if key not in memory:
            memory[key] = await Project.load(self.workspaces, request.workspace, self.settings)
        return Executor(memory[key], self.workspaces, self.blobs, memory)

    async def handle(self, request: VerifierRequest) -> Outcome:
        if isinstance(request, RestoreChange):
            return Restored(workspace=await self.workspaces.republish(request.workspace))
        await self.workspaces.check(request.workspace)
        if isinstance(request, RunBaseline):
            return await self.baseline_or_failure(request)
        from rebut_verifier.judging import judge  # slow to import, and a run's first model call waits for the baseline

        return await judge(await self.executor(request), request, self.settings.verifier)

    async def baseline_or_failure(self, request: RunBaseline) -> BaselineRan | RecipeFailed:
        try:
            executor = await self.executor(request)
        except RebutError as error:
            return await for_repair(error, None, request.workspace)
        await executor.project.sandbox.check()
        try:
            return await self.baseline(executor, request.workspace)
        except RebutError as error:
            if isinstance(error.__cause__ or error, BaseTestsFail) and not request.workspace.recipe:
                raise
            base = await executor.base_tree(request.workspace)
            return await for_repair(error, executor.project, base.workspace)

    async def baseline(self, executor: Executor, workspace: Workspace) -> BaselineRan:
        if has_no_tests(executor.project) and not workspace.recipe:
            return BaselineRan(test_command="", detected="no test runner", passed=0, failed=0)
        executor = await choose_suites(executor, workspace)
        project = executor.project
        # A service that the tests reach may have gone since, and no model is to be paid before that is known.
        run = await take_baseline(
            executor, await executor.base_tree(workspace), fresh=project.sandbox.grants.reach_outside
        )
        if workspace.recipe:
            await require_real_tests(executor, await executor.base_tree(workspace))
        passed, failed = len(run.having("passed")), len(run.having("failed", "unloadable"))
        return BaselineRan(test_command=project.test_command, detected=project.detected, passed=passed, failed=failed)
