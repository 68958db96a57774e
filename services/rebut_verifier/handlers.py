"""The verifier's answer to each request."""

from functools import lru_cache
from typing import Any

from rebut_repo.project import Project
from rebut_repo.workspaces import Workspaces
from rebut_schemas.evidence import Declarations
from rebut_schemas.results import BaselineRan, ChangeVerified, Outcome, ProofsChecked, RecipeFailed, RedRan, Restored
from rebut_schemas.work import CheckProofs, RestoreChange, RunBaseline, RunRed, VerifierRequest, VerifyChange
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError
from rebut_shared.presentation import is_only_presentation
from rebut_verifier import frozen_tests, proofs
from rebut_verifier.change.split import split
from rebut_verifier.execution.baseline import BaseTestsFail, take_baseline
from rebut_verifier.execution.executor import Executor
from rebut_verifier.execution.suite_result import FAILING
from rebut_verifier.execution.suites import choose_suites
from rebut_verifier.recipes import for_repair, has_no_tests, require_real_tests
from rebut_verifier.red import run_red
from rebut_verifier.settings import VerifierSettings
from rebut_verifier.verify import verify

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
        executor = await self.executor(request)
        match request:
            case RunRed():
                return await self.red(executor, request)
            case CheckProofs():
                return ProofsChecked(proofs=await proofs.check_all(executor, request.workspace, request.proofs))
            case VerifyChange():
                return await self.change(executor, request)

    async def red(self, executor: Executor, request: RunRed) -> RedRan:
        if executor.project.test_command:
            executor = await choose_suites(executor, request.workspace)
        workspace = await proofs.adopt(executor, request.workspace, request.adopt)
        red = await run_red(executor, workspace, request.source, request.validations, self.settings.verifier.reruns)
        if request.frozen:
            amendment = await split(executor.project, self.workspaces, workspace, request.frozen)
            red.altered = frozen_tests.altered(amendment.change)
        if request.delivered:
            tests = [each for each in request.validations if each.kind in ("test", "kept-test")]
            again = await run_red(executor, workspace, request.delivered, tests, self.settings.verifier.reruns)
            red.failures = again.failures
            red.failing_on_delivered = [each.target for each in again.validations if each.before in FAILING]
        return red

    async def change(self, executor: Executor, request: VerifyChange) -> ChangeVerified:
        workspace = await proofs.adopt(executor, request.workspace, request.adopt)
        declarations = await as_testable(executor, workspace, request.declarations)
        follow_up = (
            await split(executor.project, self.workspaces, workspace, request.delivered) if request.delivered else None
        )
        return ChangeVerified(
            workspace=workspace,
            evidence=await verify(
                executor, workspace, declarations, self.settings.verifier, hurry=True, interim=request.interim
            ),
            diff=await self.blobs.put(await self.workspaces.diff(workspace)),
            proofs=await proofs.check_all(executor, workspace, request.proofs),
            since_delivered=follow_up.files if follow_up else None,
        )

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


async def as_testable(executor: Executor, workspace: Workspace, declared: Declarations) -> Declarations:
    """Whatever a model calls it, a change to styles or prose alone is never delivered as preserved."""
    if declared.preserves_behaviour and not declared.claims:
        change = await split(executor.project, executor.workspaces, workspace, workspace.base)
        if is_only_presentation(change.files):
            return declared.model_copy(update={"preserves_behaviour": False, "untestable": True})
    return declared
